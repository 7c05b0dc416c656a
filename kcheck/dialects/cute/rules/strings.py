"""The compiler reads annotations, so it matters when they are strings."""

import ast

from kcheck.dialects.cute.postponed import HiddenConstexpr, StringField, UnresolvedAnnotation
from kcheck.dialects.cute.rules.registry import CHECKS, describe
from kcheck.rules.finding import Finding, Mark
from kcheck.semantic.modules import Module
from kcheck.semantic.syntax import quoted

POSTPONED = describe(
    "postponed-annotation",
    "The compiler needs an annotation that is postponed or quoted",
    """
    Under `from __future__ import annotations` every annotation is a string, as a quoted one is.

    `cute.struct` refuses a string as a field's type, unless the struct is declared inside a
    traced function. From 4.5 the annotations of a kernel or entry point are evaluated among the
    module's globals, so they cannot use a local name or one imported under `TYPE_CHECKING`.

    Older releases ignore the string, so that a `Constexpr` becomes a runtime value: a parameter
    before 4.5, and a field of a dataclass before 4.6.
    """,
    """
    from __future__ import annotations

    @cute.struct
    class Storage:
        row: cute.struct.MemRange[Float32, 32]
    """,
    """
    @cute.struct
    class Storage:
        row: cute.struct.MemRange[Float32, 32]
    """,
)


def _reason(module: Module, annotation: ast.AST) -> tuple[list[Mark], str]:
    """What makes an annotation a string, and how to undo that."""
    if isinstance(annotation, ast.Constant):
        return [], "remove the quotes"
    mark = Mark(module, module.postponed, "this makes every annotation a string")
    return [mark], "remove `from __future__ import annotations`"


@CHECKS.on(StringField)
def _field(fact: StringField) -> Finding:
    marks, remedy = _reason(fact.frame.module, fact.node)
    return Finding(
        POSTPONED,
        f"`cute.struct` needs the field types of `{fact.struct.name}`, but gets strings",
        "a string to the compiler",
        marks,
        remedy,
        "TypeError",
    )


@CHECKS.on(UnresolvedAnnotation)
def _unresolved(fact: UnresolvedAnnotation) -> Finding:
    module = fact.frame.module
    marks, remedy = _reason(module, fact.node)
    where = "bound inside a function" if fact.is_local else "imported only for type checkers"
    return Finding(
        POSTPONED,
        f"the compiler evaluates {quoted(fact.node)} among the module's globals,"
        " where a name in it is not defined",
        f"evaluated when `{fact.function.name}` is compiled",
        [*marks, Mark(module, fact.bound_at, where)],
        remedy if fact.is_local else "import it outside `if TYPE_CHECKING`",
    )


@CHECKS.on(HiddenConstexpr)
def _hidden(fact: HiddenConstexpr) -> Finding:
    marks, remedy = _reason(fact.module, fact.annotation)
    return Finding(
        POSTPONED,
        f"`{fact.name}` is not taken as `Constexpr`, because its annotation is a string",
        "this needs it to be one",
        [*marks, Mark(fact.module, fact.annotation, "the compiler ignores this")],
        f"{remedy}, or use CuTe DSL {'4.6' if fact.is_field else '4.5'} or later",
        cause=fact.annotation,
    )
