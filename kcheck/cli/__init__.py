"""The command line. Nothing below it imports it."""

import gc
import sys


def main() -> None:
    try:
        if sys.argv[1:2] == ["check"]:
            _check_without_typer(sys.argv[2:])
        from kcheck.cli.app import app

        app(prog_name="kcheck")
    except KeyboardInterrupt:
        sys.exit(130)


def _check_without_typer(words: list[str]) -> None:
    gc.disable()  # A check collects only between files.
    gc.unfreeze()  # Python 3.12 starts with frozen objects, which would pass for a user's.
    from kcheck.cli.arguments import read_plain

    if arguments := read_plain(words):
        from kcheck.cli.checking import execute

        status = execute(arguments)
        gc.freeze()  # Or the interpreter would take every syntax tree apart on its way out.
        sys.exit(status)
