"""Names that exist nowhere in the project: variables, attributes and modules."""
