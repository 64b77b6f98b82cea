"""A seeded slice of the chaos campaign, and the tool's own commands."""
