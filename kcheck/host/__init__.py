"""The host code around kernels: who calls them, and with what. It knows no DSL."""
