"""`kcheck server`."""

import os
from typing import Annotated

import typer

from kcheck.cli.arguments import CACHE_VARIABLE
from kcheck.cli.console import failures_exit_2
from kcheck.settings.errors import UsageError

_MISSING = (
    "`kcheck server` needs pygls 2 or later: install kcheck with its `lsp` extra, "
    "or run `pip install 'pygls>=2'` in its environment"
)


def server(
    stdio: Annotated[
        bool, typer.Option("--stdio", hidden=True, help="Some editors pass it.")
    ] = False,
) -> None:
    """Run the language server on standard input and output."""
    with failures_exit_2():
        try:
            from kcheck.server.app import serve
        except ImportError as error:
            if (error.name or "").partition(".")[0] not in ("pygls", "lsprotocol"):
                raise
            raise UsageError(_MISSING) from None
        folder = os.environ.get(CACHE_VARIABLE)
        status = serve(os.path.abspath(folder) if folder else None)
    raise typer.Exit(status)
