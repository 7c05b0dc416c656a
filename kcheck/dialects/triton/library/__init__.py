"""Models of `triton.language`."""
