"""The sentences about a name or a block, as an outline for the listing and for a hover."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from kcheck.diagnostics.model import Span
from kcheck.reveal.model import Block, Mode, Name, Reading, Step

Locator = Callable[[Span], str]
"""How a place is referred to, such as `line 7`."""

_ARMS = {"body": "its body", "else": "its `else`"}


class Item(NamedTuple):
    depth: int
    text: str
    stage: str = ""
    """If it is a heading: the stage that it speaks of."""


def label(readings: Sequence[Reading]) -> str:
    return " | ".join(reading.label for reading in readings)


def stage_of(readings: Sequence[Reading]) -> str:
    """`varies` if the readings disagree."""
    stages = {reading.stage for reading in readings}
    return stages.pop() if len(stages) == 1 else "varies"


def block_label(block: Block) -> str:
    text = " | ".join(dict.fromkeys(mode.label for mode in block.modes))
    if block.carried:
        return f"{text}, carries {', '.join(carried.name for carried in block.carried)}"
    return text


def told(step: Step, locate: Locator) -> str:
    return f"`{step.code}` ({locate(step.span)}): {step.message}" if step.span else step.message


def about_name(name: Name, locate: Locator, brief: bool = False) -> Iterator[Item]:
    """When `brief`, each reading takes one line, with only the step that decided it."""
    readings, depth, subject = name.readings, 0, f"`{name.text}`: "
    if len(readings) > 1:
        yield Item(0, f"{subject}differs between {_what_differs(readings)}", stage_of(readings))
        depth, subject = 1, ""
    for reading in readings:
        heading = subject + reading.label + _circumstance(reading, readings, locate)
        why = reading.why
        if brief and why:
            step = why[-1] if reading.stage == "runtime" else why[0]
            here = step.span and step.span[:2] == name.span[:2] and step.span.cell == name.span.cell
            heading, why = f"{heading}; {step.message if here else told(step, locate)}", ()
        yield Item(depth, heading, reading.stage)
        yield from (Item(depth + 1, told(step, locate)) for step in why)


def about_block(block: Block, locate: Locator, brief: bool = False) -> Iterator[Item]:
    for mode in block.modes:
        caller = _caller(mode, block.modes, locate)
        stage = "runtime" if mode.runtime else "static"
        yield Item(0, f"`{block.keyword}`: {mode.label}{caller}; {mode.reason}", stage)
        yield from (Item(1, told(step, locate)) for step in mode.why if not brief)
    for name, why, readings in block.carried:
        yield Item(1, f"carries `{name}` as {label(readings)}; {told(why, locate)}")
    if block.confined:
        yield Item(
            1, f"binds but does not carry {', '.join(f'`{name}`' for name in block.confined)}"
        )
    for arm in block.untraced:
        yield Item(1, f"{_ARMS[arm]} is not traced in any specialisation that kcheck saw")


def _what_differs(readings: Sequence[Reading]) -> str:
    flags = any(reading.when for reading in readings)
    callers = len({reading.calls for reading in readings if not reading.when}) > 1
    found = ["specialisations"] * flags + ["callers"] * callers
    return " and ".join(found) or "the times that it is traced"


def _circumstance(reading: Reading, all_of: Sequence[Reading], locate: Locator) -> str:
    if reading.when and len(all_of) > 1:
        return f" when {reading.when}"
    return _caller(reading, all_of, locate)


def _caller(one: Reading | Mode, all_of: Sequence[Reading | Mode], locate: Locator) -> str:
    """The innermost call that tells `one` from the others."""
    others = [other.calls for other in all_of if other.calls != one.calls]
    for depth, call in enumerate(one.calls if others else ()):
        if call.span and all(calls[: depth + 1] != one.calls[: depth + 1] for calls in others):
            return f", called from {locate(call.span)}"
    return ""
