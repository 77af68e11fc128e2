"""Changes that cure a proved fault, each checked by solving the changed model."""
