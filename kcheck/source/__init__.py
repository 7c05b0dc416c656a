"""Reads files and notebooks, and parses them. Nothing is imported or run."""
