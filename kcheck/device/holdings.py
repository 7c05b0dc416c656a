"""Finds the DSL's objects that code which is not followed can reach from its arguments."""

from collections.abc import Iterable, Iterator

from kcheck.engine.closures import Class, Function, Instance, Member
from kcheck.engine.python import names
from kcheck.engine.types import Scalar
from kcheck.engine.values import (
    Choice,
    Const,
    External,
    Map,
    NoneValue,
    Partial,
    Phi,
    Seq,
    Staged,
    Sym,
    Value,
)
from kcheck.semantic import syntax

_HOLD_NOTHING = {Const, NoneValue, External, Class, Member}


class Holdings:
    def __init__(self) -> None:
        self._fields: dict[Instance, tuple[int, list[Value]]] = {}
        """The fields of each object that may hold something, with its `version` then."""

    def of(self, values: Iterable[Value]) -> Iterator[Value]:
        """Each `Staged`, `Sym` and `Instance` once."""
        pending, seen = list(values), set[Value]()
        for value in pending:
            if type(value) not in _HOLD_NOTHING and value not in seen:
                seen.add(value)
                if isinstance(value, (Staged, Sym, Instance)):
                    yield value
                pending += self._held_by(value)

    def _held_by(self, value: Value) -> Iterable[Value]:
        if type(value) is Instance:
            version, fields = self._fields.get(value, (-1, []))
            if version != value.version or not fields:
                fields = [field for field in value.fields.values() if _may_hold(field)]
                self._fields[value] = value.version, fields
            return fields
        if type(value) is Phi:
            return value.then, value.otherwise
        if type(value) is Choice:
            return [arm for _, arm in value.arms]
        if isinstance(value, (Seq, Map)):
            return value.items if isinstance(value, Seq) else value.items.values()
        if type(value) is Partial:
            return value.callee, *value.args, *value.kwargs.values()
        if type(value) is Function and value.scope.frame:
            scopes = (
                (name, names.defining_scope(value.scope, name))
                for name in syntax.free_names(value.module, value.node)
            )
            captured = (scope.env.get(name) for name, scope in scopes if scope)
            return *filter(None, captured), *value.defaults.values()
        return ()


def _may_hold(value: Value) -> bool:
    if type(value) is Sym:
        return bool(value.stage) and not value.kind
    return type(value) not in _HOLD_NOTHING and not isinstance(value.type, Scalar)
