"""The format of the tables in which a dialect says what its library's operations do to memory."""

from collections.abc import Mapping
from typing import NamedTuple

from kcheck.engine.arguments import Call
from kcheck.engine.values import NoneValue, Value


class Operands(NamedTuple):
    reads: list[Value]
    writes: list[Value]
    """The accumulator is among them."""
    accumulator: Value | None
    is_masked: bool
    others: list[Value]


class Effect(NamedTuple):
    """Operands go by the names of their parameters."""

    reads: tuple[str, ...] = ()
    writes: tuple[str, ...] = ()
    accumulates: str = ""
    """An operand that is read and then written."""
    unless: str = ""
    """The flag that makes that a plain write."""
    default: bool = False
    """That flag's value when it is left out."""
    masks: tuple[str, ...] = ()
    """Predicates that may keep elements from being touched."""
    in_place: str = ""
    """What is written when the call leaves its destination out."""
    is_sum: bool = False
    """Zero is the right start for its accumulator."""
    is_tile: bool = True
    """It works on whole views, and not on single elements."""
    parameters: tuple[str, ...] = ()
    """In order, unless the dialect takes positions from the release's signatures."""

    def named(self, call: Call) -> dict[str, Value]:
        return dict(zip(self.parameters, call.args, strict=False)) | call.kwargs

    def operands(self, arguments: Mapping[str, Value]) -> Operands:
        given = {name: value for name, value in arguments.items() if type(value) is not NoneValue}
        writes = [name for name in self.writes if name in given] or [self.in_place]
        listed = {*self.reads, *writes, self.accumulates}
        return Operands(
            [arguments[name] for name in self.reads if name in arguments],
            [given[name] for name in (*writes, self.accumulates) if name in given],
            given.get(self.accumulates),
            any(name in given for name in self.masks),
            [value for name, value in given.items() if name not in listed],
        )
