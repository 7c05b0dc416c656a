"""What goes into the analysis of one file, and what comes out."""

from typing import NamedTuple

from kcheck.diagnostics.model import Diagnostic, Span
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
    architecture: str | None = None
    """The GPU that kernels run on where the code names none, such as `sm_90`."""
    limits: Limits = Limits()


class Variant(NamedTuple):
    """One way in which a fault comes about."""

    diagnostic: Diagnostic
    """As it stands while nothing is known of the callers."""
    condition: str = ""
    """A `host.callers.formula.Formula`, as text. Empty if no caller bears on it."""
    flags: int = 0
    """How many values it takes to bring it about, once its place is reached."""
    produced: Diagnostic | None = None
    """What it becomes if a call produces those, if that differs."""
    breaks: tuple[str, int, int] | None = None
    """The path, line and column of the function, if no call of it compiles."""
    needs_call: bool = False
    """To be `produced`, it is not enough that a public function lets the flags through."""


class Fault(NamedTuple):
    """A finding on which the callers have yet to be heard. Its gravest variant is reported."""

    dialect: str
    reported: Diagnostic
    variants: tuple[Variant, ...]


class Cause(NamedTuple):
    """What the reports of one fault share, whichever entry point has met it."""

    text: str
    places: tuple[Span, ...] = ()


class Found(NamedTuple):
    cause: Cause
    variant: Variant
    releases: tuple[str, ...] | None = None
    """Those that have it, unless all do."""


class Footprint(NamedTuple):
    """Something that an entry point has met, and that bears on the others."""

    kind: str
    """A `dialects.trail.Met`."""
    at: Span
    name: str = ""
    """Of a function that later entry points are told of."""


class Traced(NamedTuple):
    """All that one entry point has given."""

    name: str
    """It stands for the function and for how it was run."""
    releases: tuple[str, ...]
    """Those that the run has stood for to the end."""
    found: tuple[Found, ...]
    remarks: tuple[Diagnostic, ...]
    """Where the analysis gave up, or failed."""
    footprints: tuple[Footprint, ...]
    depends_on: tuple[str, ...] = ()


class Outcome(NamedTuple):
    """The result of following every entry point that one file defines."""

    diagnostics: tuple[Diagnostic, ...] = ()
    """May lie in any file that the entry points reach."""
    functions: int = 0
    incomplete: int = 0
    dialects: tuple[str, ...] = ()
    """The DSLs that the file uses."""
    depends_on: tuple[str, ...] = ()
    """What was read or looked for, as keys of `semantic.reads`. The result holds while it stays."""
    faults: tuple[Fault, ...] = ()
    """Each stands for one of the `diagnostics`, which the second phase replaces."""
    searches: tuple[tuple[str, tuple[str, ...]], ...] = ()
    """In the second phase: each word that was looked for, with the files that hold it."""
    traced: tuple[Traced, ...] = ()
