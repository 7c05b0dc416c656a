"""The second phase: whether any call in the project produces the flags of a fault."""
