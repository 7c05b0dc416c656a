"""What names refer to: modules, their imports and their scopes."""
