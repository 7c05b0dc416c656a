"""What happens on the host: launches, and the values that they pass."""
