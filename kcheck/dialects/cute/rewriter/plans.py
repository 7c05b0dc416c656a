"""A function's regions and what each carries, for every release.

Where releases differ, an entry has a `Needs`.
"""

import ast
from enum import auto
from typing import NamedTuple

from kcheck.logic.tags import Tag
from kcheck.semantic import syntax

Needs = tuple[tuple[str, bool], ...]
"""Capabilities, each with whether the release must have it. Empty for any release."""
FOLDS = "quack-folds"


def having(capability: str) -> Needs:
    return ((capability, True),)


def lacking(capability: str) -> Needs:
    return ((capability, False),)


class Folding(Tag):
    """Whether the rewriter makes `if const_expr(a) and b` into nested statements."""

    NEVER = auto()
    ALWAYS = auto()
    BY_RELEASE = auto()
    """On those of the releases at hand that have `FOLDS`."""


class Construct(Tag):
    """Python that the compiler refuses."""

    EXIT = auto()
    LOOP_ELSE = auto()
    UNDERSCORE = auto()
    GLOBAL = auto()
    NONLOCAL = auto()
    EVAL = auto()
    TENSOR_LOOP = auto()
    IN_DICT = auto()
    IN_SET = auto()
    ABS = auto()
    WIDE_LOOP = auto()
    AND_NONE = auto()
    TUPLE_TERNARY = auto()
    BOOLEAN_OPERAND = auto()
    WALRUS = auto()
    CAPTURED = auto()


class Flow(Tag):
    """Who runs a statement that holds others."""

    RUNTIME_IF = auto()
    RUNTIME_LOOP = auto()
    STATIC_LOOP = auto()
    """A loop that is marked to be unrolled."""
    PYTHON_LOOP = auto()
    """A loop over anything but a call that is spelled as a range."""


class How(Tag):
    ASSIGNED = auto()
    STORED = auto()
    """Through an attribute or a subscript."""
    CALLED = auto()
    INVOKED = auto()
    """A method is called on it."""


class Touch(NamedTuple):
    """A mention that makes a region carry a name."""

    name: str
    how: How
    node: ast.AST
    needs: Needs = ()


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

    what: Construct
    node: ast.AST
    region: ast.AST | None = None
    needs: Needs = ()


class Plan:
    def __init__(self) -> None:
        self.regions: dict[ast.AST, RegionPlan] = {}
        self.python_ifs: dict[ast.AST, ast.stmt] = {}
        """Plain `if`s that are no regions, because this statement in them leaves a Python loop."""
        self.folded: dict[ast.AST, ast.If] = {}
        self.may_fold: dict[ast.AST, ast.expr] = {}
        """For an `if` that only some releases fold, the static part of its test."""
        self.locals: dict[ast.AST, frozenset[str]] = {}
        """For the function and each nested one, the names that it binds outside regions."""
        self.bound: dict[ast.AST, dict[str, ast.AST]] = {}
        """Likewise those that it binds anywhere."""
        self.tested: dict[ast.AST, set[str]] = {}
        """Likewise those that alone decide a runtime `if` or `while`."""
        self.refusals: list[Refusal] = []
        self.folds: Folding | None = None
        """The answer that it was made with, if the question of folding came up."""

    def include(self, other: "Plan") -> None:
        self.regions.update(other.regions)
        self.python_ifs.update(other.python_ifs)
        self.folded.update(other.folded)
        self.may_fold.update(other.may_fold)
        self.locals.update(other.locals)
        self.bound.update(other.bound)
        self.tested.update(other.tested)


def is_const_expr(node: ast.expr) -> bool:
    return type(node) is ast.Call and syntax.last_name(node.func) == "const_expr"


def loop_kind(node: ast.For | ast.While) -> Flow:
    if isinstance(node, ast.While):
        return Flow.STATIC_LOOP if is_const_expr(node.test) else Flow.RUNTIME_LOOP
    name = syntax.last_name(node.iter.func) if type(node.iter) is ast.Call else None
    if name == "range_constexpr":
        return Flow.STATIC_LOOP
    return Flow.RUNTIME_LOOP if name in ("range", "range_dynamic") else Flow.PYTHON_LOOP
