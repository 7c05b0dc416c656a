"""The integer domain: how scalars were computed, and what they come to."""
