"""The lines that end a report for people: what was found, in what, and against which releases."""

from collections import Counter
from collections.abc import Iterator

from kcheck.diagnostics.model import GAVE_UP
from kcheck.diagnostics.render.report import Report, fix_flags
from kcheck.diagnostics.render.terminal import SEVERITY, Row, prose


def summary_rows(report: Report) -> Iterator[Row]:
    summary = report.summary
    if summary is None:
        return
    counts = Counter[str](found.severity for found in report.diagnostics)
    present = [severity for severity in SEVERITY if counts[severity]]
    row: Row = [("Found " if present else "No problems found", "")]
    for severity in present:
        if severity != present[0]:
            row.append((" and " if severity == present[-1] else ", ", ""))
        row.append((_count(counts[severity], severity), SEVERITY[severity]))
    if summary.files:
        functions = _count(summary.functions, "DSL function")
        row.append((f" in {_count(summary.files, 'file')} ({functions})", ""))
    yield [*row, (".", "")]

    if summary.incomplete:
        yield [(f"{_count(summary.incomplete, 'function')} could not be analysed to the end.", "")]
    if summary.gave_up:
        places = _count(summary.gave_up, "place")
        yield prose(f"Limits cut the analysis short at {places} (`--extend-select {GAVE_UP}`).")
    fixes = Counter(found.fix.safe for found in report.diagnostics if found.fix)
    offers = [f"{fixes[True]} fixable with `--fix`"] if fixes[True] else []
    if fixes[False]:
        offers.append(f"{fixes[False]} {'more' if offers else 'fixable'} with `{fix_flags(False)}`")
    if offers:
        yield prose(f"{', '.join(offers)}.")
    if summary.targets:
        title = "Target" if len(summary.targets) == 1 else "Targets"
        yield [(f"{title}: {'; '.join(summary.targets)}", "")]


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
