"""What the benchmarks share: timing, tables, model families and peers."""
