"""Plumbing that several layers need, once each. It imports only the standard library."""
