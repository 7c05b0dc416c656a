"""The interpreter, and the meaning of each construct of Python. Its modules call one another."""
