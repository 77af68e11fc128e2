"""Pure functions on arrays: evaluation, optimisation and graph analysis of finite models."""
