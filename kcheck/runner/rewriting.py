"""`--fix`, `--diff` and `--add-ignore`: edit in memory and check again until nothing changes."""

import difflib
import gc
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import NamedTuple

from kcheck.diagnostics.model import Diagnostic
from kcheck.diagnostics.render.report import shown_path
from kcheck.fixes import add_ignores, apply_fixes, write_back
from kcheck.fixes.apply import in_text
from kcheck.fixes.save import encode
from kcheck.runner.run import Progress, Report, Request, run
from kcheck.settings.selection import OPT_IN, UNCHECKED_CODE
from kcheck.source.files import Source
from kcheck.source.notebook import Cell

_MOST_ROUNDS = 20

Editor = Callable[[Source, list[Diagnostic]], tuple[str, list[Diagnostic]]]
"""From a file and the findings that concern it to its new text and those dealt with."""


class Change(NamedTuple):
    before: Source
    after: Source
    findings: list[Diagnostic]


class Rewritten(NamedTuple):
    report: Report
    """On the changed code."""
    changes: list[Change]
    """Not yet saved."""
    withheld: list[Diagnostic]
    """The findings whose fix would have brought another error."""


class _Kind(NamedTuple):
    """What an edit leaves unchanged of a finding."""

    path: str
    function: str | None
    rule: str


def _kind(found: Diagnostic) -> _Kind:
    return _Kind(found.path, found.function, found.rule)


def fixer(unsafe: bool) -> Editor:
    def edit(source: Source, found: list[Diagnostic]) -> tuple[str, list[Diagnostic]]:
        fixes = {
            in_text(source, one.fix): one
            for one in found
            if one.fix and (unsafe or one.fix.safe) and _fixed_path(one) == source.path
        }
        if not fixes:
            return source.text, []
        text, applied = apply_fixes(source.text, fixes)
        return text, [fixes[fix] for fix in applied]

    return edit


def ignorer(source: Source, found: list[Diagnostic]) -> tuple[str, list[Diagnostic]]:
    own = [one for one in found if one.path == source.path and one.rule not in OPT_IN]
    rules = defaultdict[int, set[str]](set)
    for one in own:
        rules[source.line_of(one.span)].add(one.rule)
    return add_ignores(source.text, rules), own


def _fixed_path(found: Diagnostic) -> str:
    return found.fix.edits[0].span.path if found.fix and found.fix.edits else found.path


def rewrite(request: Request, editor: Editor, progress: Progress | None = None) -> Rewritten:
    """If the edits bring a new error, start again without the fixes that are nearest to it."""
    original = run(request, progress)
    errors = _errors(original)
    withheld: set[_Kind] = set()
    while True:
        report, changes = _until_settled(request, original, editor, withheld, progress)
        made = {_kind(one) for change in changes for one in change.findings}
        blamed = {kind for new in _errors(report) - errors for kind in _nearest(made, new)}
        if blamed <= withheld:
            break
        withheld |= blamed
    left = [one for one in original.diagnostics if one.fix and _kind(one) in withheld]
    return Rewritten(report._replace(diagnostics=_unfixable(report, withheld)), changes, left)


def _errors(report: Report) -> Counter[_Kind]:
    """Also those that are not selected: the compiler would still reject them."""
    found = report.coverage.found
    places = {(_kind(one), one.span) for one in found if one.severity == "error"}
    return Counter(kind for kind, _ in places)


def _nearest(made: set[_Kind], error: _Kind) -> set[_Kind]:
    in_file = {kind for kind in made if kind.path == error.path}
    return {kind for kind in in_file if kind.function == error.function} or in_file or made


def _unfixable(report: Report, withheld: set[_Kind]) -> list[Diagnostic]:
    return [replace(one, fix=None) if _kind(one) in withheld else one for one in report.diagnostics]


def _until_settled(
    request: Request,
    report: Report,
    editor: Editor,
    withheld: set[_Kind],
    progress: Progress | None,
) -> tuple[Report, list[Change]]:
    changes: dict[str, Change] = {}
    for _ in range(_MOST_ROUNDS):
        report = report._replace(diagnostics=_unfixable(report, withheld))
        made = list(_one_round(report, editor))
        if not made:
            break
        for change in made:
            if earlier := changes.get(change.before.path):
                change = Change(earlier.before, change.after, earlier.findings + change.findings)
            changes[change.before.path] = change
        edited = {path: change.after.data for path, change in changes.items()}
        gc.collect()  # the trees of the last run
        report = run(request._replace(overlays={**request.overlays, **edited}), progress)
    return report, [c for _, c in sorted(changes.items()) if c.before.data != c.after.data]


def _one_round(report: Report, editor: Editor) -> Iterator[Change]:
    by_path = defaultdict[str, list[Diagnostic]](list)
    for one in report.diagnostics:
        if one.rule not in UNCHECKED_CODE:
            for path in {one.path, _fixed_path(one)} & report.coverage.checked:
                by_path[path].append(one)
    for path, found in by_path.items():
        if source := report.sources.read(path):
            sound = source.without_broken_cells()
            text, dealt_with = editor(sound, found)
            if text != sound.text:
                yield Change(source, Source(path, encode(sound, text)), dealt_with)


def save(change: Change) -> str | None:
    """Write one change, or say why it was not written."""
    try:
        if write_back(change.before, change.after.data):
            return None
        return "it changed while it was being checked"
    except OSError as error:
        return str(error.strerror).lower()


def diff(change: Change) -> bytes:
    """A patch for the file's bytes. A notebook's is cell by cell, and only for reading."""
    name = shown_path(change.before.path)
    parts = [(name, change.before.data, change.after.data)]
    if change.before.is_notebook:
        parts = [
            (f"{name}:cell {old.number}", _cell_bytes(old), _cell_bytes(new))
            for old, new in zip(change.before.cells, change.after.cells, strict=True)
        ]
    patch = []
    for title, old, new in parts:
        label = title.encode(errors="surrogateescape")
        sides = old.splitlines(keepends=True), new.splitlines(keepends=True)
        for line in difflib.diff_bytes(difflib.unified_diff, *sides, label, label):
            whole = line.endswith((b"\n", b"\r"))
            patch.append(line if whole else line + b"\n\\ No newline at end of file\n")
    return b"".join(patch)


def _cell_bytes(cell: Cell) -> bytes:
    return "".join(f"{line}\n" for line in cell.lines).encode()
