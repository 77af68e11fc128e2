"""Whether what the agent sees, alone or in a frame stack, is enough to act on."""
