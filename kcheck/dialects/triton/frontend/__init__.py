"""Python as the compiler reads it inside a jit function."""
