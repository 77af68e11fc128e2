"""Findings in each of the formats that `lint` offers."""
