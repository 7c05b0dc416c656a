"""An abstract interpreter for Python that runs every specialisation at once. It knows no DSL."""
