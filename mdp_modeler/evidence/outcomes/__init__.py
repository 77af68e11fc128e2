"""Whether the reward buys the outcome, proved on a finite model."""
