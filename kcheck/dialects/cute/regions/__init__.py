"""Runtime control flow: which statements become regions, and what those carry."""
