"""What a callee takes, and the ways in which a call can fail to fit it."""

from __future__ import annotations

import ast
from collections.abc import Collection, Sequence
from typing import NamedTuple

from kcheck.engine.arguments import Call
from kcheck.engine.closures import Class, Function
from kcheck.engine.facts import Misfit, Mismatch
from kcheck.semantic.syntax import last_name


class Shift(NamedTuple):
    """A positional argument that has the name of a later parameter than the one that gets it."""

    argument: ast.expr
    parameter: str
    defaulted: str
    """The parameter whose default makes up for the argument that is missing."""


class Signature(NamedTuple):
    positional: Sequence[str]
    keywords: Collection[str]
    required: Sequence[str]
    takes_more_positional: bool = False
    takes_more_keywords: bool = False

    @classmethod
    def of(cls, function: Function) -> Signature:
        outline, supplied = function.outline, function.supplied
        return cls(
            outline.positional,
            outline.keywords.union(supplied),
            [name for name in outline.required if name not in supplied],
            bool(outline.vararg),
            bool(outline.kwarg),
        )

    @classmethod
    def of_record(cls, record: Class) -> Signature | None:
        """That of a generated `__init__`, with its receiver. None if a field has options."""
        fields = record.fields
        if any(not base.startswith(("typing.", "abc.")) for base in record.foreign):
            return None
        required = []
        for name, (owner, node) in fields.items():
            options = {k.arg for d in owner.node.decorator_list for k in getattr(d, "keywords", ())}
            has_default = any(name in each.bindings for each in owner.mro)
            if type(node.value) is ast.Call and last_name(node.value.func) == "field":
                options |= {keyword.arg for keyword in node.value.keywords}
                has_default = not options.isdisjoint(("default", "default_factory"))
            if not options.isdisjoint(("init", "kw_only", None)):
                return None
            if last_name(node.annotation) == "KW_ONLY" or type(node.annotation) is ast.Constant:
                return None
            if record.dataclass and "dataclasses.dataclass" not in owner.decorators:
                return None
            required += [] if has_default else [name]
        return cls(["", *fields], set(fields), required)

    def without(self, names: Collection[str]) -> Signature:
        return self._replace(
            positional=[name for name in self.positional if name not in names],
            keywords={name for name in self.keywords if name not in names},
            required=[name for name in self.required if name not in names],
        )

    def mismatch(self, call: Call) -> Mismatch | None:
        given = set(self.positional[: len(call.args)])
        if (surplus := len(call.args) - len(given)) and not self.takes_more_positional:
            return Mismatch(Misfit.SURPLUS, surplus=surplus)
        unknown = tuple(name for name in call.kwargs if name not in self.keywords)
        if unknown and not self.takes_more_keywords:
            return Mismatch(Misfit.UNKNOWN_KEYWORD, unknown)
        named = [name for name in call.kwargs if name in self.keywords]
        if repeated := tuple(name for name in named if name in given):
            return Mismatch(Misfit.REPEATED, repeated)
        missing = tuple(name for name in self.required if name not in given and name not in named)
        return Mismatch(Misfit.MISSING, missing) if missing and not call.open else None

    def shift(self, call: Call, written: Sequence[ast.expr]) -> Shift | None:
        """The sign that a call which fits has left an argument out. `written` are the expressions
        of its last positional arguments.

        From some argument on, each that is named like a parameter lies the same distance before it,
        and that many parameters fall back on their defaults.
        """
        parameters, count = self.positional, len(call.args)
        if call.open or count >= len(parameters) or len(written) > count:
            return None
        places = {_plain(name): place for place, name in enumerate(parameters)}
        run: list[tuple[int, ast.expr]] = []
        distance = 0
        for place, argument in reversed([*enumerate(written, count - len(written))]):
            own = places.get(_plain(last_name(argument) or "?"))
            if own is None:
                continue
            if own <= place or distance not in (0, own - place):
                break
            distance = own - place
            run.append((place, argument))
        left = parameters[count : count + distance]
        if not run or len(left) < distance or any(name in call.kwargs for name in left):
            return None
        place, argument = run[-1]
        # One name alone tells only if its own parameter gets nothing.
        if len(run) == 1 and place + distance < count:
            return None
        return Shift(argument, parameters[place], left[-1])


def _plain(name: str) -> str:
    return name.strip("_")
