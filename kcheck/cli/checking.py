"""`kcheck check`: what it does with a request, what it prints, and its exit status."""

import json
import os
import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import TextIO

from kcheck.cli.arguments import Arguments
from kcheck.cli.console import counted, failures_exit_2, progress_bar, reader_may_leave, say
from kcheck.diagnostics.render import FORMATS, emit
from kcheck.diagnostics.render.report import place, shown_path
from kcheck.diagnostics.rule import Rule
from kcheck.runner.pool import default_jobs
from kcheck.runner.run import Report, Request, default_cache_folder, run
from kcheck.settings.errors import UsageError, unknown
from kcheck.settings.resolver import Flags
from kcheck.settings.selection import Selection


def execute(arguments: Arguments) -> int:
    with failures_exit_2():
        _validate(arguments)
        request = _request(arguments)
        if arguments.fix or arguments.diff or arguments.add_ignore:
            return _rewrite(request, arguments)
        with progress_bar() as progress:
            report = run(request, progress)
        if arguments.write_baseline is not None:
            return _write_baseline(report, arguments.write_baseline, arguments)
        return _show(report, arguments, sys.stdout)


def _validate(arguments: Arguments) -> None:
    if arguments.output_format not in FORMATS:
        raise unknown("output format", arguments.output_format, FORMATS)
    if arguments.statistics and arguments.output_format in ("sarif", "github"):
        raise UsageError(f"--statistics has no {arguments.output_format} form")
    actions = {
        "--diff" if arguments.diff else "--fix": arguments.fix or arguments.diff,
        "--add-ignore": arguments.add_ignore,
        "--write-baseline": arguments.write_baseline is not None,
    }
    if len(given := [flag for flag, wanted in actions.items() if wanted]) > 1:
        raise UsageError(f"{given[0]} and {given[1]} cannot be used together")


def _request(arguments: Arguments) -> Request:
    selection = Selection(
        _selectors(arguments.select) if arguments.select else None,
        _selectors(arguments.extend_select),
        _selectors(arguments.ignore),
    )
    overlays = _standard_input(arguments.paths, arguments.stdin_filename)
    folder = os.path.abspath(arguments.cache_dir) if arguments.cache_dir else default_cache_folder()
    return Request(
        paths=tuple(overlays or arguments.paths or ["."]),
        flags=Flags(
            tuple(arguments.target),
            selection,
            tuple(arguments.exclude),
            arguments.config,
            arguments.isolated,
        ),
        overlays=overlays,
        jobs=arguments.jobs or default_jobs(),
        cache_folder=None if arguments.no_cache else folder,
        baseline=arguments.baseline,
        use_baseline=arguments.write_baseline is None,
    )


def _selectors(values: Sequence[str]) -> frozenset[str]:
    return frozenset(",".join(values).replace(",", " ").split())


def _standard_input(paths: Sequence[str], name: str | None) -> dict[str, bytes]:
    """Standard input as an overlay, if it is what was asked for."""
    if name is None and "-" not in paths:
        return {}
    path = os.path.abspath(name or "-")
    if any(given != "-" and os.path.abspath(given) != path for given in paths):
        raise UsageError("standard input and other paths cannot be checked together")
    if os.path.isdir(path):
        raise UsageError(f"--stdin-filename names a folder: {name}")
    return {path: sys.stdin.buffer.read()}


def _write_baseline(report: Report, path: str, arguments: Arguments) -> int:
    from kcheck.runner import baseline

    left = baseline.write(path, report.diagnostics, report.coverage, report.sources.lines)
    say(f"Recorded {counted(len(report.diagnostics) - len(left), 'finding')} in {path}.")
    return _show(report._replace(diagnostics=left), arguments, sys.stdout) if left else 0


def _rewrite(request: Request, arguments: Arguments) -> int:
    from kcheck.runner import rewriting

    editor = rewriting.ignorer if arguments.add_ignore else rewriting.fixer(arguments.unsafe_fixes)
    with progress_bar() as progress:
        report, changes, withheld = rewriting.rewrite(request, editor, progress)
    for one in withheld:
        say(f"warning: {place(one.span)}: the fix for {one.rule} would bring another error")
    if arguments.diff:
        with reader_may_leave():
            _write_patch(b"".join(map(rewriting.diff, changes)))
        say(f"Would fix {counted(sum(len(change.findings) for change in changes), 'finding')}.")
        if report.diagnostics:
            say(f"{counted(len(report.diagnostics), 'finding')} would remain.")
        return 2 if _crashed(report) else int(bool(changes) and not arguments.exit_zero)

    failed = False
    if request.overlays:
        with reader_may_leave():
            sys.stdout.buffer.write(report.sources.data(request.paths[0]) or b"")
    else:
        for change in list(changes):
            if reason := rewriting.save(change):
                say(f"warning: {shown_path(change.before.path)} was left alone: {reason}")
                changes.remove(change)
                failed = True
    if changes:
        findings = counted(sum(len(change.findings) for change in changes), "finding")
        verb = "Suppressed" if arguments.add_ignore else "Fixed"
        say(f"{verb} {findings} in {counted(len(changes), 'file')}.")
    return _show(
        run(request) if failed else report,
        arguments,
        sys.stderr if request.overlays else sys.stdout,
    )


def _write_patch(patch: bytes) -> None:
    if sys.stdout.isatty():
        from kcheck.diagnostics.render.terminal import draw

        styles = {"+": "green", "-": "red", "@": "cyan"}
        lines = [line.decode(errors="replace").expandtabs(4) for line in patch.splitlines()]
        draw(([(line, styles.get(line[:1], ""))] for line in lines), sys.stdout)
    else:
        sys.stdout.buffer.write(patch)


def _show(report: Report, arguments: Arguments, file: TextIO) -> int:
    if not report.coverage.checked:
        say("warning: no Python file was checked: none was found, or all are excluded")
    with reader_may_leave():
        if arguments.statistics:
            _write_statistics(report, arguments.output_format, file)
        else:
            found, lines = report.diagnostics, report.sources.lines
            emit(found, report.summary, arguments.output_format, file, lines=lines, rules=_rules())
        if report.baselined and arguments.output_format in ("full", "concise"):
            print(f"The baseline hides {counted(report.baselined, 'finding')}.", file=file)
    if _crashed(report):
        return 2
    return int(
        any(one.severity != "note" for one in report.diagnostics) and not arguments.exit_zero
    )


def _crashed(report: Report) -> bool:
    return any(one.rule == "internal-error" for one in report.diagnostics)


def _rules() -> Iterator[Rule]:
    """Loaded only by a format that reads them."""
    from kcheck.catalog import RULES

    yield from RULES


def _write_statistics(report: Report, output_format: str, file: TextIO) -> None:
    counts = Counter((one.rule, one.severity) for one in report.diagnostics)
    fixable = Counter((one.rule, one.severity) for one in report.diagnostics if one.fix)
    keys = sorted(counts, key=lambda key: (-counts[key], key))
    if output_format == "json":
        rows = [
            {"rule": key[0], "severity": key[1], "count": counts[key], "fixable": fixable[key]}
            for key in keys
        ]
        print(json.dumps({"version": 1, "statistics": rows}, indent=2), file=file)
        return
    for key in keys:
        fixes = f" ({fixable[key]} fixable)" if fixable[key] else ""
        print(f"{counts[key]:>5}  {key[1]:<7}  {key[0]}{fixes}", file=file)
    if not keys:
        emit([], report.summary, "concise", file)
