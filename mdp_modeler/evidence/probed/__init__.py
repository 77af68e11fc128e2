"""What a running environment shows of a spec."""
