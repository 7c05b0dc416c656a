"""Host code that compiles kernels and keeps them under a key."""
