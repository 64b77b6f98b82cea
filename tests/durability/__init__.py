"""What a kill, a power cut or a full disk does at each step of a statement."""
