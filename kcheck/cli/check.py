"""`kcheck check`."""

import os
import sys
from pathlib import Path
from typing import Annotated

import typer


def check(
    paths: Annotated[list[str] | None, typer.Argument()] = None,
    target: Annotated[list[str] | None, typer.Option()] = None,
    output_format: str = "full",
    isolated: Annotated[bool, typer.Option("--isolated")] = False,
    no_cache: Annotated[bool, typer.Option("--no-cache")] = False,
) -> None:
    """Check kernels without running them."""
    from kcheck.analysis.analyzer import Analyzer
    from kcheck.analysis.options import Options
    from kcheck.diagnostics.model import Diagnostic, Summary
    from kcheck.diagnostics.render import emit
    from kcheck.project.source import SourceError, Sources
    from kcheck.settings.targets import newest, parse_targets

    chosen = {name: newest(name) for name in ("cute", "tilelang")}
    chosen |= parse_targets(target or (), "--target")
    options = Options(chosen["cute"].target, chosen["tilelang"].target)
    roots = [Path(os.path.abspath(path)) for path in paths or ["."]]
    files = [
        file for root in roots for file in (sorted(root.rglob("*.py")) if root.is_dir() else [root])
    ]
    analyzer = Analyzer(Sources())
    found = {}
    functions = incomplete = 0
    for file in files:
        try:
            outcome = analyzer.analyse(str(file), options)
        except SourceError as error:
            found[error.span, error.rule] = Diagnostic(
                error.rule, "error", error.message, error.span
            )
            continue
        functions += outcome.functions
        incomplete += outcome.incomplete
        found |= {(d.span, d.rule): d for d in outcome.diagnostics if d.severity != "note"}
        analyzer.trim()
    diagnostics = [found[key] for key in sorted(found)]
    emit(diagnostics, Summary(len(files), functions, incomplete), output_format, sys.stdout)
    raise typer.Exit(
        2 if any(d.rule == "internal-error" for d in diagnostics) else int(bool(found))
    )
