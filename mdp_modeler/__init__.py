"""A linter and modelling assistant for Markov Decision Processes."""
