"""The keeper's shell and the import from ZooKeeper."""
