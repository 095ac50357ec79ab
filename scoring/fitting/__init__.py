"""Statistics and model fitting. Needs the `research` extra."""
