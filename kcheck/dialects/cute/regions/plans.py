"""A function's regions and what each carries, for every release.

Where releases differ, an entry has a `Needs`.
"""

import ast
from typing import NamedTuple

from kcheck.semantic import syntax

Needs = tuple[str, bool] | None
"""A capability and whether the release must have it; None for any release."""


class Touch(NamedTuple):
    """A mention that makes a region carry a name."""

    name: str
    how: str
    """`invoked`, `assigned`, `stored` (through an attribute or subscript), or `called`."""
    node: ast.AST
    needs: Needs = None


class RegionPlan(NamedTuple):
    carried: dict[str, tuple[Needs, list[Touch]]]
    locals: list[dict[str, ast.AST]]
    """For each body, the names that it binds outside any inner region."""
    bound: dict[str, ast.AST]
    """The names bound at any depth."""
    closures: list[Touch]
    """Calls, by name, of functions that were defined before the region."""
    exits: list[ast.stmt]
    """For a loop that only its value shows to be a region: what would leave it."""


class Refusal(NamedTuple):
    """Something that the compiler refuses without tracing it."""

    what: str
    node: ast.AST
    region: ast.AST | None = None
    needs: Needs = None


class Plan:
    def __init__(self) -> None:
        self.regions: dict[ast.AST, RegionPlan] = {}
        self.python_ifs: dict[ast.AST, ast.stmt] = {}
        """Plain `if`s that are no regions, because this statement in them leaves a Python loop."""
        self.folded: dict[ast.AST, ast.If] = {}
        self.locals: dict[ast.AST, frozenset[str]] = {}
        """For the function and each nested one, the names that it binds outside regions."""
        self.bound: dict[ast.AST, dict[str, ast.AST]] = {}
        """Likewise those that it binds anywhere."""
        self.tested: dict[ast.AST, set[str]] = {}
        """Likewise those that alone decide a runtime `if` or `while`."""
        self.refusals: list[Refusal] = []
        self.folds: bool | None = None
        """The answer that it was made with, if the question of folding came up."""


def is_const_expr(node: ast.expr) -> bool:
    return type(node) is ast.Call and syntax.last_name(node.func) == "const_expr"


def loop_kind(node: ast.For | ast.While) -> str:
    """`runtime`, `static`, or `python` for a loop over anything but a call spelled as a range."""
    if isinstance(node, ast.While):
        return "static" if is_const_expr(node.test) else "runtime"
    name = syntax.last_name(node.iter.func) if type(node.iter) is ast.Call else None
    if name == "range_constexpr":
        return "static"
    return "runtime" if name in ("range", "range_dynamic") else "python"
