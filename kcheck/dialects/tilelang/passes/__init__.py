"""Checks that read the program which a trace has emitted."""
