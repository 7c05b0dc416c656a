"""Gathers what many runs saw at each place of one file."""

import ast
import re
from collections import Counter
from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field
from typing import Generic, TypeVar

from kcheck.diagnostics.model import Span
from kcheck.reveal.model import Block, Carried, Function, Mode, Name, Reading, Staging, Step

Place = tuple[int, int, int | None, int | None]
"""A node's position. A file may be parsed again between runs, so its nodes are no keys."""
Root = Place | None
"""The function of this file that a run began in with made-up arguments, if it did."""

_MAX_VALUES = 3
_STAGE_ORDER = ("runtime", "static", "unknown")
_VAGUE_TYPES = {
    "": "(?!None$).+",
    "Numeric": r"Boolean|\w*(Int|Uint|Float)\w*",
    "Float": r"\w*Float\d\w*",
    **{name: rf"{name}\[.*" for name in ("Tensor", "TensorSSA", "Layout", "Pointer")},
}
"""Each with the types that it may stand for."""
_Seen = TypeVar("_Seen")


def place_of(node: ast.expr | ast.stmt | ast.arg) -> Place:
    return node.lineno, node.col_offset, node.end_lineno, node.end_col_offset


class ByRoot(Generic[_Seen]):
    """What was seen at one place, apart for each root."""

    def __init__(self) -> None:
        self.seen: dict[tuple[Root, Hashable], _Seen] = {}

    def trusted(self, called: set[Place]) -> list[_Seen]:
        """Made-up arguments count only where no real caller reaches."""
        real = [seen for (root, _), seen in self.seen.items() if root not in called]
        return real or list(self.seen.values())


def with_value(reading: Reading, values: Iterable[str]) -> Reading:
    """`reading`, widened to cover another sighting with these constants, or with none known."""
    values = tuple(values)
    if not reading.values or (values and set(values) <= set(reading.values)):
        return reading
    merged = tuple(dict.fromkeys((*reading.values, *values)))
    known = values and len(merged) <= _MAX_VALUES and reading.type != "bool"
    return reading._replace(values=merged if known else ())


def _without_many_layouts(readings: list[Reading]) -> list[Reading]:
    """A helper may be called with any number of them. Past a few, only the class is shown."""
    variants = Counter(text.partition("[")[0] for text in {reading.type for reading in readings})
    return [
        reading._replace(type=name) if variants[name] > _MAX_VALUES else reading
        for reading in readings
        for name in [reading.type.partition("[")[0]]
    ]


def _is_within(exact: str, vague: str) -> bool:
    return bool(re.fullmatch(_VAGUE_TYPES[vague], exact))


@dataclass
class NameSightings:
    span: Span
    text: str
    binds: bool
    readings: ByRoot[Reading] = field(default_factory=ByRoot)


@dataclass
class BlockSightings:
    span: Span
    keyword: str
    header: Span
    modes: ByRoot[Mode] = field(default_factory=ByRoot)
    carried: dict[str, tuple[Step, ByRoot[Reading]]] = field(default_factory=dict)
    confined: dict[str, None] = field(default_factory=dict)
    arms: dict[str, bool] = field(default_factory=dict)
    """Whether `body` and `else` were ever traced."""


class Sightings:
    def __init__(self, path: str) -> None:
        self.path = path
        self.functions: dict[Place, Function] = {}
        self.names: dict[Place, NameSightings] = {}
        self.blocks: dict[Place, BlockSightings] = {}
        self.called: set[Place] = set()
        """The functions that a call in the project was followed into."""

    def staging(self) -> Staging:
        names = [
            Name(seen.span, seen.text, seen.binds, readings)
            for seen in self.names.values()
            if (readings := self._readings(seen.readings))
        ]
        return Staging(
            self.path,
            tuple(function for _, function in sorted(self.functions.items())),
            tuple(sorted(names, key=lambda name: (name.span.cell or 0, name.span))),
            tuple(self._block(self.blocks[place]) for place in sorted(self.blocks)),
        )

    def _readings(self, sightings: ByRoot[Reading]) -> tuple[Reading, ...]:
        merged: dict[tuple[str, str], Reading] = {}
        for reading in _without_many_layouts(sightings.trusted(self.called)):
            key = reading.stage, reading.type
            merged[key] = with_value(merged.get(key, reading), reading.values)
        for stage, vague in [key for key in merged if key[1] in _VAGUE_TYPES]:
            if exact := [key for key in merged if key[0] == stage and _is_within(key[1], vague)]:
                del merged[stage, vague]
                merged[exact[0]] = merged[exact[0]]._replace(values=(), partly_typed=True)
        return tuple(sorted(merged.values(), key=lambda r: _STAGE_ORDER.index(r.stage)))

    def _block(self, seen: BlockSightings) -> Block:
        modes: dict[str, Mode] = {}
        for mode in seen.modes.trusted(self.called):
            modes.setdefault(mode.reason, mode)
        return Block(
            seen.span,
            seen.keyword,
            seen.header,
            tuple(modes.values()),
            tuple(Carried(n, why, self._readings(r)) for n, (why, r) in seen.carried.items()),
            tuple(name for name in seen.confined if name not in seen.carried),
            tuple(arm for arm, traced in seen.arms.items() if not traced),
        )
