"""Models of the builtins and of the standard library. Each module registers its own."""

from kcheck.engine.stdlib import introspection, standard
from kcheck.engine.stdlib.models import MODELS

__all__ = ["MODELS", "introspection", "standard"]
