"""Triton. Its compiler walks the syntax tree of a function, and never runs the body."""
