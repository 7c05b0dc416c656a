"""The command line. Nothing below it imports it."""


def main() -> None:
    from kcheck.cli.app import app

    app(prog_name="kcheck")
