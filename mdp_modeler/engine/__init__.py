"""Settings, finding spec files, running the rules and applying waivers."""
