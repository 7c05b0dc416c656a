"""The lines that end a report for people: what was found, in what, and against which releases."""

from collections import Counter
from collections.abc import Iterator, Sequence

from kcheck.diagnostics.model import GAVE_UP, Summary
from kcheck.diagnostics.render.report import Report, fix_flags, shown_folder, shown_path
from kcheck.diagnostics.render.terminal import SEVERITY, Row, prose

_MAX_NAMED = 3


def summary_rows(report: Report) -> Iterator[Row]:
    summary = report.summary
    if summary is None:
        return
    counts = Counter[str](found.severity for found in report.diagnostics)
    present = [severity for severity in SEVERITY if counts[severity]]
    row: Row = [("Found " if present else "No findings", "")]
    for severity in present:
        if severity != present[0]:
            row.append((" and " if severity == present[-1] else ", ", ""))
        row.append((_count(counts[severity], severity), SEVERITY[severity]))
    yield [*row, (_extent(summary, is_clean=not present), "")]

    if summary.incomplete:
        yield [(f"{_count(summary.incomplete, 'function')} could not be analysed to the end.", "")]
    if summary.gave_up_in:
        files = _some(list(map(shown_path, summary.gave_up_in)), "file")
        yield prose(f"Gave up in {files}: `--extend-select {GAVE_UP}` shows each place.")
    fixes = Counter(found.fix.safe for found in report.diagnostics if found.fix)
    offers = [f"{fixes[True]} fixable with `--fix`"] if fixes[True] else []
    if fixes[False]:
        offers.append(f"{fixes[False]} {'more' if offers else 'fixable'} with `{fix_flags(False)}`")
    if offers:
        yield prose(f"{', '.join(offers)}.")
    yield from ([(line, "")] for line in _targets(summary))


def _extent(summary: Summary, is_clean: bool) -> str:
    """The rest of the first line, which must not read as a promise that the code compiles."""
    text = ""
    if summary.files:
        text += f" in {_count(summary.files, 'file')} ({_count(summary.functions, 'DSL function')})"
    if summary.releases:
        text += f" for {' and '.join(summary.releases)}"
    if summary.gave_up:
        text += f"; gave up at {_count(summary.gave_up, 'place')}"
    return text + (". Nothing was compiled." if is_clean and summary.releases else ".")


def _targets(summary: Summary) -> Iterator[str]:
    if len(summary.targets) == 1:
        yield f"Target: {summary.targets[0]}"
    elif summary.targets:
        yield "Targets:"
        for target, folders in zip(summary.targets, summary.folders, strict=True):
            yield f"  {target} for {_some(list(map(shown_folder, folders)), 'folder')}"


def _some(names: Sequence[str], noun: str) -> str:
    if len(names) > _MAX_NAMED + 1:
        names = [*names[:_MAX_NAMED], _count(len(names) - _MAX_NAMED, f"more {noun}")]
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
