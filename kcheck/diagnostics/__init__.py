"""The one diagnostic model, the description of a rule, and the renderers."""
