"""How much work the analysis of one entry point may take."""

from typing import NamedTuple


class Limits(NamedTuple):
    """Work is counted in the statements that are run, and starts anew for each entry point."""

    traced_statements: int = 30_000
    """After this many, calls in a trace are no longer followed."""
    plain_statements: int = 700
    """Likewise outside a trace; and for each constant or constructor that a trace needs."""
    exact_statements: int = 1000
    """Until this many, every call is run. Then a summary may answer one."""
    call_depth: int = 30
