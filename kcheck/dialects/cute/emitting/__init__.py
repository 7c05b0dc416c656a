"""Turns what a trace does into the device program."""
