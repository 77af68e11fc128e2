"""What `simulate` and `learn` print."""
