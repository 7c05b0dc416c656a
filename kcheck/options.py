"""What goes into the analysis of one file, and what comes out."""

from typing import NamedTuple

from kcheck.diagnostics.model import Diagnostic
from kcheck.releases import PACKAGES, Target


class Options(NamedTuple):
    cute: Target = Target.newest("cute")
    tilelang: Target = Target.newest("tilelang")
    source_roots: tuple[str, ...] = ()
    """Absolute folders searched for imports, before those implied by the file's place."""
    jit_decorators: tuple[str, ...] = ()
    """Dotted names of the project's own decorators that act as `cute.jit`."""
    kernel_decorators: tuple[str, ...] = ()
    capabilities: tuple[tuple[str, bool], ...] = ()
    """Overrides of what the target release and the imports imply."""

    @property
    def telltales(self) -> list[str]:
        """Words that show a file to be worth analysing."""
        own = (name.rpartition(".")[2] for name in (*self.jit_decorators, *self.kernel_decorators))
        return [*PACKAGES.values(), *(f"{dialect}." for dialect in PACKAGES), *own]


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
