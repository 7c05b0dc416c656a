"""What the compiler decides from a function's syntax alone, before it traces anything."""
