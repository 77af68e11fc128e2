"""Rules that need a running environment."""
