"""Putting changed Python back into a notebook. Only the changed cells' `source` is rewritten."""

import json
import re
from collections.abc import Iterator
from difflib import SequenceMatcher
from typing import NamedTuple

from kcheck.fixes.lines import differences
from kcheck.source.files import Source
from kcheck.source.notebook import Cell
from kcheck.support import json_places


class _Line(NamedTuple):
    cell: Cell
    saved: str
    margin: str
    python: str

    @property
    def is_magic(self) -> bool:
        return self.saved != self.margin + self.python


def encode_notebook(source: Source, new_text: str) -> bytes:
    encoding = json.detect_encoding(source.data)
    text = source.data.decode(encoding, "surrogatepass")
    cells = list(
        json_places.items(
            text, json_places.member(text, len(text) - len(text.lstrip()), "cells").start
        )
    )
    escaped = text.isascii() and bool(re.search(r"\\u(?!00[0-7])", text))
    for cell, lines in reversed(_cell_lines(source, new_text).items()):
        if tuple(lines) != cell.lines:
            where = json_places.member(text, cells[cell.number - 1].start, "source")
            text = text[: where.start] + _dumped(lines, text[where], escaped) + text[where.stop :]
    return text.encode(encoding, "surrogatepass")


def _cell_lines(source: Source, new_text: str) -> dict[Cell, list[str]]:
    """Deal the new lines out to the cells, with the magics back in place of their masks."""
    old = [
        _Line(cell, *forms)
        for cell in source.cells
        for forms in zip(cell.lines, cell.margins, cell.python, strict=True)
    ]
    new = new_text.removesuffix("\n").split("\n")
    dealt: list[tuple[Cell, str]] = []
    for tag, start, end, new_start, new_end in differences([line.python for line in old], new):
        if tag == "equal":
            dealt += [(line.cell, line.saved) for line in old[start:end]]
        else:
            dealt += _deal(old, start, end, new[new_start:new_end])
    result: dict[Cell, list[str]] = {cell: [] for cell in source.cells}
    for cell, text in dealt:
        result[cell].append(text)
    for cell, lines in result.items():
        # A cell magic works only at the top.
        magic = next((line for line in cell.lines if line.strip()), "")
        if magic.lstrip().startswith("%%") and magic in lines:
            lines.insert(cell.lines.index(magic), lines.pop(lines.index(magic)))
    return result


def _deal(old: list[_Line], start: int, end: int, new: list[str]) -> Iterator[tuple[Cell, str]]:
    """New lines that replace `old[start:end]`, which may cross from one cell into the next."""
    position = start
    for index, text in enumerate(new):
        above, below = old[max(position - 1, 0)], old[min(position, len(old) - 1)]
        surplus = len(new) - index > end - position
        if position < end and not (surplus and _is_inserted(text, new[index + 1 :], below.python)):
            position += 1
            yield below.cell, below.saved if below.is_magic else below.margin + text
        else:
            continues = text[:1].isspace() or text.startswith("import ")
            cell = (above if continues else below).cell
            yield cell, max(cell.margins, key=len) + text
    yield from ((line.cell, line.saved) for line in old[position:end] if line.is_magic)


def _is_inserted(text: str, later: list[str], old: str) -> bool:
    """Whether `text` is not what became of `old`, because a later line is more like it."""
    likeness = [SequenceMatcher(None, old, line).ratio() for line in (text, *later[:10])]
    return text.startswith("import ") or max(likeness) > likeness[0]


def _dumped(lines: list[str], before: str, escaped: bool) -> str:
    """`lines` as JSON, laid out as `before` was."""
    previous = json.loads(before)
    newline = "\r\n" if "\r\n" in "".join(previous) else "\n"
    if isinstance(previous, str):
        return json.dumps(newline.join(lines), ensure_ascii=escaped)
    places = list(json_places.items(before, 0)) or [slice(1, 1)]
    opening, closing = before[: places[0].start], before[places[-1].stop :]
    comma = before[places[0].stop : places[1].start] if places[1:] else f",{opening[1:]}"
    spelled = {line: before[place] for line, place in zip(previous, places, strict=False)}
    items = filter(None, [*(line + newline for line in lines[:-1]), *lines[-1:]])
    dumped = (spelled.get(item) or json.dumps(item, ensure_ascii=escaped) for item in items)
    return opening + comma.join(dumped) + closing
