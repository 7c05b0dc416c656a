"""The source of the traced functions, with their staging under each line."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator

from kcheck.diagnostics.model import Span
from kcheck.diagnostics.render.report import shown_path
from kcheck.diagnostics.render.terminal import FRAME, Row, width, wrapped
from kcheck.reveal import wording
from kcheck.reveal.model import Block, Function, Name, Staging
from kcheck.reveal.wording import Item
from kcheck.source.files import Source

_STYLES = {"static": "green", "runtime": "magenta", "unknown": "yellow", "varies": "cyan"}
_HEADING = re.compile(r"((?:`[^`]*`|[^;])*)(.*)", re.DOTALL)
_TAB = " " * 4


class Listing:
    def __init__(self, staging: Staging, source: Source, columns: int | None) -> None:
        self._staging = staging
        self._source = source
        self._columns = columns
        self._gutter = len(str(len(source.lines)))
        self._names = defaultdict[int, list[Name]](list)
        self._blocks = defaultdict[int, list[Block]](list)
        for name in staging.names:
            self._names[source.line_of(name.span)].append(name)
        for block in staging.blocks:
            self._blocks[source.line_of(block.span)].append(block)

    def whole(self) -> Iterator[Row]:
        """A name is explained where it is bound, and wherever it is not what it last was."""
        end = 0
        for function in self._staging.functions:
            lines = self._lines(function)
            if lines.start < end:
                continue
            yield from [[]] * bool(end)
            yield from self._title(function, function.span.line)
            end = lines.stop
            latest: dict[str, str] = {}
            for number in lines:
                news = []
                for name in sorted(self._names[number], key=lambda name: name.binds):
                    label = wording.label(name.readings)
                    if name.text != "_" and (name.binds or latest.get(name.text) != label):
                        news.append(name)
                    latest[name.text] = label
                yield from self._line(number, function, news, brief=True)

    def at(self, number: int) -> Iterator[Row]:
        """Every name on one line, with the whole of its history."""
        function = self.function_at(number)
        assert function
        yield from self._title(function, number)
        names: dict[object, Name] = {}
        for name in self._names[number]:
            names.setdefault((name.text, wording.label(name.readings)), name)
        yield from self._line(number, function, names.values(), brief=False)
        if not names and not self._blocks[number]:
            yield from self._note(0, Item(0, "no variable on this line is traced"))

    def function_at(self, number: int) -> Function | None:
        around = [f for f in self._staging.functions if number in self._lines(f)]
        return around[-1] if around else None

    def _lines(self, function: Function) -> range:
        first = self._source.line_of(function.span)
        return range(first, first + function.span.end_line - function.span.line + 1)

    def _title(self, function: Function, line: int) -> Iterator[Row]:
        cell = f":cell {function.span.cell}" if function.span.cell else ""
        place = f"{shown_path(self._staging.path)}{cell}:{line}"
        yield [(place, FRAME), (" in ", ""), (function.name, "bold")]
        if not function.complete:
            yield from self._note(0, Item(0, "the analysis gave up partway through this function"))

    def _locate(self, span: Span) -> str:
        cell = f"cell {span.cell}:" if span.cell else ""
        if span.path != self._staging.path:
            return f"{shown_path(span.path)}:{cell}{span.line}"
        return f"{cell}{span.line}" if cell else f"line {span.line}"

    def _line(
        self, number: int, function: Function, names: Iterable[Name], brief: bool
    ) -> Iterator[Row]:
        text = self._source.lines[number - 1]
        shown = number - self._lines(function).start + function.span.line
        row, done = [(f"{shown:>{self._gutter}} | ", FRAME)], 0
        for name in self._names[number]:
            start, end = name.span.column - 1, name.span.end_column - 1
            if start >= done:
                style = _STYLES[wording.stage_of(name.readings)]
                row += [(text[done:start], ""), (text[start:end], style)]
                done = end
        yield [(part.replace("\t", _TAB), style) for part, style in (*row, (text[done:], ""))]
        items = [
            i for b in self._blocks[number] for i in wording.about_block(b, self._locate, brief)
        ]
        items += [i for name in names for i in wording.about_name(name, self._locate, brief)]
        margin = width(text[: len(text) - len(text.lstrip())].replace("\t", _TAB))
        for item in items:
            yield from self._note(margin, item)

    def _note(self, margin: int, item: Item) -> Iterator[Row]:
        lead = " " * margin + ("  " * item.depth + "- " if item.depth else "^ ")
        room = self._columns and max(self._columns - self._gutter - 3 - len(lead), 40)
        for count, line in enumerate(wrapped(item.text, room)):
            match = _HEADING.fullmatch(line)
            assert match
            heading, rest = match.groups() if item.stage and not count else ("", line)
            yield [
                (f"{'':>{self._gutter}} : ", FRAME),
                (" " * len(lead) if count else lead, "dim"),
                (heading, _STYLES.get(item.stage, "")),
                (rest, "dim"),
            ]
