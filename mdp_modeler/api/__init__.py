"""The public functions, a file for each. The package's top level re-exports them."""
