"""How much work the analysis of one entry point may take."""

from typing import NamedTuple


class Limits(NamedTuple):
    """Work is counted in the statements that are run, and starts anew for each entry point."""

    traced_statements: int = 30_000
    """A call in a trace is followed only if its function fits in what is left of these."""
    plain_statements: int = 700
    """Likewise outside a trace; and for each constant or constructor that a trace needs."""
    call_site_statements: int = 300
    """Likewise for tracing with one call's arguments what has a run of its own in any case."""
    call_depth: int = 30
    exact_statements: int = 300
    """Until this many have been run, so is every call. Then a summary may answer one."""
    cheap_call: int = 8
    """A call of up to this many statements is run again unless a summary tells its result."""
    long_call: int = 40
    """A call of more is run once for each pattern of arguments, and a shorter one twice."""
    unrolled_passes: int = 16
    """Of a loop and those around it together. A longer loop is run once, for any pass."""
    unrolled_range: int = 32
    """Likewise the statements of all the passes over a range."""
    unrolled_items: int = 128
    """And those over items, which differ more than numbers do."""
    listed_items: int = 16
    """Of a range, a repeated sequence or a product. Of a longer one, a typical item is kept."""
    sequence_size: int = 1024
    """Likewise of any sequence, counting the items of the sequences within it."""
    alternatives: int = 6
    """The values that one variable is told to have in different specialisations."""
    host_alternatives: int = 16
    """Likewise where host code chooses what to compile."""
    imported_files: int = 200
    """The files that are searched for a patch to the compiler."""
    callers: int = 120
    """The functions that are run for the callers of one fault. A long one counts as several."""
    caller_files: int = 40
    """The files that are read for them."""
    callers_of_note: int = 4
    """Both, for a fault that is a note unless one does."""
    caller_of_note_statements: int = 100
    """A longer caller is not run for such a fault."""
