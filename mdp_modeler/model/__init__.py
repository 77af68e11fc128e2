"""A spec made to run: one vectorised step, and the sparse arrays that it enumerates to."""
