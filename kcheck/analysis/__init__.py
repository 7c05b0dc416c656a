"""Runs the DSL drivers over a file and turns their facts into diagnostics."""
