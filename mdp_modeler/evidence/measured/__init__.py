"""What seeded samples show, whether they come from the spec or from an environment."""
