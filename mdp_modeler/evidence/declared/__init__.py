"""What follows from a spec's own statements, by plain arithmetic and without NumPy."""
