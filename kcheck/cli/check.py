"""`kcheck check`: its help. The flags are the fields of `Arguments`."""

from typing import Annotated

import typer
from typer import Argument, Option

from kcheck.cli.arguments import CACHE_VARIABLE, Arguments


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
        Option(metavar="FOLDER", envvar=CACHE_VARIABLE, help="Keep the cache here."),
    ] = None,
) -> None:
    """Check kernels without importing or running them."""
    given = {name: value for name, value in locals().items() if value is not None}
    from kcheck.cli.checking import execute

    raise typer.Exit(execute(Arguments(**given)))
