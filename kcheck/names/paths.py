"""Whether a place is run, and whether the code around it expects it to fail."""

import ast
import enum

from kcheck.api.exits import catches
from kcheck.semantic.nodes import Comprehension, Function, Try
from kcheck.semantic.resolver import Resolver
from kcheck.semantic.scopes import Site
from kcheck.semantic.syntax import last_name

_STATIC_TESTS = ("const_expr", "constexpr")
_EXPECTING = ("raises", "assertRaises", "assertRaisesRegex", "suppress")
_MAX_ALIASES = 4


class Reach(enum.IntEnum):
    """How often a place is run when its function is."""

    NEVER = 0
    """Or the error is handled."""
    SWITCHED_OFF = 1
    """It is behind a flag that the project sets to one constant."""
    SOMETIMES = 2
    ALWAYS = 3


def reach(site: Site, resolver: Resolver, error: str) -> Reach:
    found, is_deferred, is_header = Reach.ALWAYS, False, True
    for outer, inner in site.steps():
        node = outer.node
        if is_header and _is_unevaluated(outer, inner):
            return Reach.NEVER
        is_header &= not isinstance(node, ast.stmt)
        is_deferred |= isinstance(node, Function) and isinstance(inner, ast.stmt)
        if not is_deferred and _expects(node, inner, error):
            return Reach.NEVER
        if isinstance(node, ast.If | ast.IfExp | ast.While) and inner is not node.test:
            taken = inner is node.body if isinstance(node, ast.IfExp) else inner in node.body
            if _is_for_type_checkers(node.test, taken):
                return Reach.NEVER
            is_off = _truth(outer.child(node.test), resolver) == (not taken)
            found = min(found, Reach.SWITCHED_OFF if is_off else Reach.SOMETIMES)
        elif _may_skip(node, inner):
            found = min(found, Reach.SOMETIMES)
    return found


def _may_skip(node: ast.AST, inner: ast.AST) -> bool:
    match node:
        case ast.BoolOp(_, [first, *_]) | ast.Assert(first):
            return inner is not first
    return isinstance(node, ast.ExceptHandler | ast.match_case | ast.Lambda | Comprehension)


def _is_unevaluated(outer: Site, inner: ast.AST) -> bool:
    node, is_postponed = outer.node, outer.module.postponed is not None
    if isinstance(node, ast.AnnAssign) and inner is node.annotation:
        # A DSL that rewrites a function may evaluate these, but Python does not.
        return is_postponed or isinstance(outer.scope.node, Function)
    if isinstance(node, ast.arg) or (isinstance(node, Function) and inner is node.returns):
        return is_postponed
    return type(node).__name__ == "TypeAlias"


def _expects(node: ast.AST, inner: ast.AST, error: str) -> bool:
    if isinstance(node, Try) and inner in node.body:
        return any(_names(handler.type, error) for handler in node.handlers)
    if isinstance(node, ast.With) and inner in node.body:
        return any(
            last_name(call.func) in _EXPECTING
            for item in node.items
            if isinstance(call := item.context_expr, ast.Call)
        )
    return False


def _names(caught: ast.expr | None, error: str) -> bool:
    """A handler of every exception allows for a failed import, but only hides a misspelling."""
    if error in ("ImportError", "ModuleNotFoundError"):
        return catches(caught, error)
    return caught is not None and error in map(last_name, ast.walk(caught))


def _is_for_type_checkers(test: ast.expr, taken: bool) -> bool:
    if isinstance(test, ast.UnaryOp) and isinstance(test.op, ast.Not):
        return _is_for_type_checkers(test.operand, not taken)
    return taken and last_name(test) == "TYPE_CHECKING"


def _truth(site: Site, resolver: Resolver, depth: int = 0) -> bool | None:
    """That of a test which is a constant, or a name that is only ever given one."""
    match site.node:
        case ast.Constant(value):
            return bool(value)
        case ast.Call(callee, [test]) if last_name(callee) in _STATIC_TESTS:
            return _truth(site.child(test), resolver, depth)
        case ast.UnaryOp(ast.Not(), operand):
            truth = _truth(site.child(operand), resolver, depth)
            return None if truth is None else not truth
        case ast.BoolOp(operator, operands):
            truths = {_truth(site.child(operand), resolver, depth) for operand in operands}
            deciding = isinstance(operator, ast.Or)
            return deciding if deciding in truths else None if None in truths else not deciding
        case ast.Name() | ast.Attribute() if depth < _MAX_ALIASES:
            # What a class body assigns is a default, which a constructor or a subclass replaces.
            truths = {
                _truth(bound.value, resolver, depth + 1)
                if bound.value and not isinstance(bound.scope.node, ast.ClassDef)
                else None
                for bound in resolver.definitions(site)
            }
            return truths.pop() if len(truths) == 1 else None
    return None
