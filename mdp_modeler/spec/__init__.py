"""From text to a checked `Spec`: the YAML reader, the models and the checks between their parts."""
