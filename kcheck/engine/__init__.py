"""An abstract interpreter for Python that runs every specialisation at once.

It knows no DSL. A driver subclasses `evaluator.Evaluator` and overrides its hooks.
"""
