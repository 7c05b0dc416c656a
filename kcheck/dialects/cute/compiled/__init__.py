"""From `cute.compile` to each call of what it returns."""
