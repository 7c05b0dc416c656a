"""The command line. Nothing below it imports it."""

import gc
import sys


def main() -> None:
    is_check = sys.argv[1:2] == ["check"]
    if is_check:
        gc.disable()  # A check collects only between files.
        gc.unfreeze()  # Python 3.12 starts with frozen objects, which would pass for a user's.
    try:
        from kcheck.cli.app import app

        app(prog_name="kcheck")
    except KeyboardInterrupt:
        sys.exit(130)
    finally:
        if is_check:
            gc.freeze()  # Or the interpreter would take every syntax tree apart on its way out.
