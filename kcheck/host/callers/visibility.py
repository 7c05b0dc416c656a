"""Which functions and classes the users of a project may call with any arguments."""

import ast
import os

from kcheck.host.callers.references import References
from kcheck.semantic.scopes import Scope


def is_public(function: Scope, references: References) -> bool:
    """Its name is not private, and its package offers it: by an `__init__.py`, in a module at its
    top, or by having no use for it itself. Every such function of a script is public."""
    *inner, outermost, _ = function.outward()
    names = [getattr(scope.node, "name", "_") for scope in (*inner, outermost)]
    if any(map(_is_private, names)) or len(inner) > isinstance(outermost.node, ast.ClassDef):
        return False
    uses, path = references.of(outermost), function.module.path
    if any(not any(map(_is_private, _dotted(other, references))) for other in uses.exporters):
        return True
    dotted = _dotted(path, references)
    if any(map(_is_private, dotted)):
        return False
    if "__all__" in function.module.bindings and not function.module.exports(names[-1]):
        return False
    top = path.rsplit(os.sep, len(dotted) - 1)[0] + os.sep
    return len(dotted) <= 2 or not any(site.module.path.startswith(top) for site in uses.sites)


def is_exported(definition: Scope, references: References) -> bool:
    """Whether a module with no private part in its name lists it, or an `__init__.py` has it."""
    module, name = definition.module, getattr(definition.node, "name", "_")
    offering = set(references.of(definition).exporters)
    if "__all__" in module.bindings and module.exports(name):
        offering.add(module.path)
    names = ([name, *_dotted(path, references)] for path in sorted(offering))
    return any(not any(map(_is_private, parts)) for parts in names)


def _is_private(name: str) -> bool:
    return name.startswith("_") and not name.endswith("__")


def _dotted(path: str, references: References) -> list[str]:
    """The parts of a module's name. Folders with no `__init__.py` count if one above has it."""
    parts, found = os.path.splitext(path)[0].split(os.sep), 1
    for length in range(2, len(parts)):
        if references.project.exists(os.sep.join([*parts[: 1 - length], "__init__.py"])):
            found = length
    return parts[-found:]
