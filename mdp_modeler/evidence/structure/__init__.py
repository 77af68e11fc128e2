"""Facts of a finite model that need no yardstick for the outcome: its reach, scale and claims."""
