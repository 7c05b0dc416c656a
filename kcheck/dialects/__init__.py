"""One folder for each DSL."""
