"""The analysis of one real call, from the objects of the running program."""
