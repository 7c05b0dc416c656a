"""Where the models of the library's functions and methods are listed."""

from collections.abc import Callable
from functools import partial
from typing import TypeVar

from kcheck.dialects.cute.state import CuteInterpreter
from kcheck.engine.arguments import Call
from kcheck.engine.python import choices
from kcheck.engine.types import Atom
from kcheck.engine.values import UNKNOWN, Choice, NoneValue, Seq, Staged, Value

Model = Callable[[CuteInterpreter, str, Call], Value | None]
"""Gives the result of a function, or None to leave that to the function's signature."""
Method = Callable[[CuteInterpreter, Value, str, Call], Value | None]
"""Likewise, for a method that its name tells, whatever is known of the receiver."""
AtomModel = Callable[[CuteInterpreter, str, Call], Atom | None]
"""Tells more of the atom or the instruction that the signature says a function gives."""
Check = Callable[[CuteInterpreter, str, Call], None]

MODELS: dict[str, Model] = {}
METHODS: dict[str, Method] = {}
ATOM_MODELS: dict[str, AtomModel] = {}
CHECKS: dict[str, Check] = {}

_Function = TypeVar("_Function")


def full_name(name: str) -> str:
    is_whole = name.startswith(("cutlass.", "builtins.", "numpy.", "torch."))
    return name if is_whole else f"cutlass.cute.{name}"


def _listing(table: dict[str, _Function], names: list[str]) -> Callable[[_Function], _Function]:
    def register(function: _Function) -> _Function:
        table.update(dict.fromkeys(names, function))
        return function

    return register


def models(*names: str) -> Callable[[Model], Model]:
    return _listing(MODELS, [full_name(name) for name in names])


def methods(*names: str) -> Callable[[Method], Method]:
    return _listing(METHODS, [*names])


def atom_models(*names: str) -> Callable[[AtomModel], AtomModel]:
    return _listing(ATOM_MODELS, [full_name(name) for name in names])


def checks(*names: str) -> Callable[[Check], Check]:
    return _listing(CHECKS, [full_name(name) for name in names])


def _is_worth_splitting(value: Value) -> bool:
    return type(value) is Choice and any(
        isinstance(arm, (Seq, NoneValue)) or (isinstance(arm, Staged) and arm.type.name)
        for _, arm in value.arms
    )


def for_each_case(
    ev: CuteInterpreter, call: Call, action: Callable[[Call], Value | None], splits: int = 3
) -> Value | None:
    """Apply `action` to each combination of what the arguments can be, under its condition.

    Past `splits` such arguments, the rest stay choices, of which an action knows nothing.
    """
    split = next(filter(_is_worth_splitting, call.values), None) if splits else None
    if split is None:
        return action(call)

    def for_arm(arm: Value) -> Value | None:
        args = [arm if value is split else value for value in call.args]
        kwargs = {name: arm if value is split else value for name, value in call.kwargs.items()}
        return for_each_case(ev, Call(call.node, args, kwargs), action, splits - 1)

    return choices.each(ev, split, call.node, for_arm)


def in_each_case(model: Model) -> Model:
    """For a model whose result follows the flags that decide its operands."""

    def answer(ev: CuteInterpreter, name: str, given: Call, call: Call) -> Value | None:
        found = model(ev, name, call)
        if found is not None or call is given:
            return found
        if call.args and type(call.args[0]) is NoneValue:
            return None
        return ev.symbols.term(name, call.values, call.node, None, UNKNOWN)

    return lambda ev, name, call: for_each_case(ev, call, partial(answer, ev, name, call))
