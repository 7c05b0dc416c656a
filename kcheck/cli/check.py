"""`kcheck check`: its flags."""

import os
import re
from typing import Annotated

import typer
from typer import Argument, Option

from kcheck.cli.console import failures_exit_2


def check(
    paths: Annotated[
        list[str] | None,
        Argument(metavar="PATH", help="Files and folders; `-` is standard input. [default: .]"),
    ] = None,
    target: Annotated[
        list[str] | None,
        Option(metavar="DSL==VERSION", help="A release or a range, such as `tilelang>=0.1.9`."),
    ] = None,
    select: Annotated[
        list[str] | None, Option(metavar="RULES", help="Report only these rules, or ALL.")
    ] = None,
    extend_select: Annotated[
        list[str] | None, Option(metavar="RULES", help="Report these rules as well.")
    ] = None,
    ignore: Annotated[
        list[str] | None, Option(metavar="RULES", help="Do not report these rules.")
    ] = None,
    exclude: Annotated[
        list[str] | None, Option(metavar="PATTERN", help="Leave out these files as well.")
    ] = None,
    config: Annotated[
        str | None, Option(metavar="FILE", help="Use this configuration for every file.")
    ] = None,
    isolated: Annotated[
        bool, Option("--isolated", help="Ignore configuration files and the project's pins.")
    ] = False,
    output_format: Annotated[
        str, Option(metavar="FORMAT", help="full, concise, json, sarif or github.")
    ] = "full",
    statistics: Annotated[
        bool, Option("--statistics", help="Count the findings by rule instead of listing them.")
    ] = False,
    exit_zero: Annotated[
        bool, Option("--exit-zero", help="Exit with 0 even if there are findings.")
    ] = False,
    fix: Annotated[bool, Option("--fix", help="Make the safe fixes.")] = False,
    diff: Annotated[
        bool, Option("--diff", help="Show the fixes as a patch; write nothing.")
    ] = False,
    unsafe_fixes: Annotated[
        bool, Option("--unsafe-fixes", help="Include fixes that may change behaviour.")
    ] = False,
    add_ignore: Annotated[
        bool, Option("--add-ignore", help="Add a suppression comment for each finding.")
    ] = False,
    baseline: Annotated[
        str | None, Option(metavar="FILE", help="Report only findings that this file lacks.")
    ] = None,
    write_baseline: Annotated[
        str | None, Option(metavar="FILE", help="Record the present findings as accepted.")
    ] = None,
    stdin_filename: Annotated[
        str | None, Option(metavar="PATH", help="Check standard input as if it were this file.")
    ] = None,
    jobs: Annotated[
        int | None,
        Option(
            "--jobs", "-j", min=1, metavar="N", help="Processes. [default: one a core, up to 8]"
        ),
    ] = None,
    no_cache: Annotated[
        bool, Option("--no-cache", help="Neither read nor write the cache.")
    ] = False,
    cache_dir: Annotated[
        str | None,
        Option(metavar="FOLDER", envvar="KCHECK_CACHE_DIR", help="Keep the cache here."),
    ] = None,
) -> None:
    """Check kernels without importing or running them."""
    with failures_exit_2():
        from kcheck.cli.checking import Mode, perform, standard_input
        from kcheck.runner.pool import default_jobs
        from kcheck.runner.run import Request, default_cache_folder
        from kcheck.settings.resolver import Flags
        from kcheck.settings.selection import Selection

        mode = Mode(
            output_format,
            statistics,
            exit_zero,
            fix,
            diff,
            unsafe_fixes,
            add_ignore,
            write_baseline,
        )
        mode.validate()
        selection = Selection(
            _rules(select) if select else None, _rules(extend_select), _rules(ignore)
        )
        overlays = standard_input(paths or [], stdin_filename)
        folder = os.path.abspath(cache_dir) if cache_dir else default_cache_folder()
        request = Request(
            paths=tuple(overlays or paths or ["."]),
            flags=Flags(tuple(target or ()), selection, tuple(exclude or ()), config, isolated),
            overlays=overlays,
            jobs=jobs or default_jobs(),
            cache_folder=None if no_cache else folder,
            baseline=baseline,
            use_baseline=write_baseline is None,
        )
        status = perform(request, mode)
    raise typer.Exit(status)


def _rules(values: list[str] | None) -> frozenset[str]:
    return frozenset(re.findall(r"[^\s,]+", ",".join(values or ())))
