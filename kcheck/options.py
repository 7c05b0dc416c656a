"""What goes into the analysis of one file, and what comes out."""

from typing import NamedTuple

from kcheck.diagnostics.model import Diagnostic
from kcheck.limits import Limits
from kcheck.releases import Target


class Options(NamedTuple):
    targets: tuple[Target, ...] = ()
    """For a DSL that has none, the newest known release is assumed."""
    source_roots: tuple[str, ...] = ()
    """Absolute folders searched for imports, before those implied by the file's place."""
    jit_decorators: tuple[str, ...] = ()
    """Dotted names of the project's own decorators that act as a DSL's `jit`."""
    kernel_decorators: tuple[str, ...] = ()
    capabilities: tuple[tuple[str, bool], ...] = ()
    """Overrides of what the target release and the imports imply."""
    limits: Limits = Limits()


class Outcome(NamedTuple):
    """The result of following every entry point that one file defines."""

    diagnostics: tuple[Diagnostic, ...] = ()
    """May lie in any file that the entry points reach."""
    functions: int = 0
    incomplete: int = 0
    dialects: tuple[str, ...] = ()
    """The DSLs that the file uses."""
    depends_on: tuple[str, ...] = ()
    """Every path that was read or looked for. The result holds while they stay as they are."""
