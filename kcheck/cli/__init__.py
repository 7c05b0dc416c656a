"""The command line. Nothing below it imports it."""

import gc
import sys


def main() -> None:
    # A check collects garbage only between files, and leaves its syntax trees to the system.
    checking = sys.argv[1:2] == ["check"]
    if checking:
        gc.disable()
    try:
        from kcheck.cli.app import app

        app(prog_name="kcheck")
    except KeyboardInterrupt:
        sys.exit(130)
    finally:
        if checking:
            gc.freeze()
