"""The `kcheck` command and its subcommands.

Every run imports each command's module, so those import what they need inside the command.
"""

from typing import Annotated

import typer

from kcheck.cli import unconverted
from kcheck.cli.check import check
from kcheck.cli.compile import compile_entry
from kcheck.cli.explain import explain
from kcheck.cli.reveal import reveal
from kcheck.cli.run import CONTEXT, run
from kcheck.cli.server import server
from kcheck.version import __version__

app = typer.Typer(
    cls=unconverted.Group,
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"kcheck {__version__}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool,
        typer.Option(
            "--version", "-V", callback=_show_version, is_eager=True, help="Show the version."
        ),
    ] = False,
) -> None:
    """A linter and source-integrity guard for CuTe DSL, TileLang and Triton kernels."""


app.command("check", cls=unconverted.Command)(check)
app.command("explain")(explain)
app.command("reveal")(reveal)
app.command("server")(server)
app.command("compile")(compile_entry)
app.command("run", context_settings=CONTEXT)(run)
