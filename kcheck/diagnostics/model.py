"""What the analyzer, the guard and the gate report. Needs only the standard library."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

Severity = Literal["error", "warning", "note"]

GAVE_UP = "analysis-limit"
"""The rule of the notes that say where a limit kept something from being analysed."""


class Span(NamedTuple):
    """A range of source. Lines and columns start at 1, count characters, and the end is exclusive.

    `path` is absolute. In a notebook, `cell` counts all cells from 1 and lines restart in each.
    """

    path: str
    line: int
    column: int
    end_line: int
    end_column: int
    cell: int | None = None


class Label(NamedTuple):
    span: Span
    message: str


class Edit(NamedTuple):
    """One step of a fix, carried out on the syntax tree by `kcheck.fixes`.

    | action          | `span` is                | effect                                        |
    |-----------------|--------------------------|-----------------------------------------------|
    | `replace`       | an expression or keyword | becomes `code`                                |
    | `insert-before` | within a statement       | statement `code` goes above the innermost one |
    | `insert-after`  | within a statement       | statement `code` goes below the innermost one |
    | `decorate`      | within a `def` header    | `code` becomes its innermost decorator        |
    | `sink`          | a decorator's expression | that decorator becomes the innermost          |
    | `reimport`      | a name that is imported  | it is bound to the dotted `code`, or dropped  |

    In `code`, `$0` stands for the text being replaced, and `${cutlass.const_expr}` for that
    library name as the file's imports spell it (an import is added if there is none).
    """

    action: Literal["replace", "insert-before", "insert-after", "decorate", "sink", "reimport"]
    span: Span
    code: str = ""


class Fix(NamedTuple):
    """Edits to one file that remove a fault. A fix that may change behaviour is not `safe`."""

    title: str
    edits: tuple[Edit, ...]
    safe: bool = True


@dataclass(frozen=True)
class Diagnostic:
    """One finding. Text between backticks in any message is code."""

    rule: str
    severity: Severity
    message: str
    span: Span
    label: str = ""
    """What the excerpt says at `span`."""
    labels: tuple[Label, ...] = ()
    """Secondary locations, from cause to effect."""
    help: str | None = None
    notes: tuple[str, ...] = ()
    """Further facts, such as the failing specialisation or a diff. A note may have many lines."""
    code: str | None = None
    """The compiler's own error code."""
    fix: Fix | None = None
    function: str | None = None
    """The qualified name of the function that holds `span`."""

    @property
    def path(self) -> str:
        return self.span.path

    @property
    def line(self) -> int:
        return self.span.line

    @property
    def column(self) -> int:
        return self.span.column

    @property
    def end_line(self) -> int:
        return self.span.end_line

    @property
    def end_column(self) -> int:
        return self.span.end_column


@dataclass(frozen=True)
class Summary:
    files: int = 0
    functions: int = 0
    """DSL functions analysed."""
    incomplete: int = 0
    """DSL functions that were not analysed to the end."""
    targets: tuple[str, ...] = ()
    """Each release checked against and why, such as `cute==4.9.0 (newest known)`."""
    gave_up: int = 0
    """The places where a limit kept something from being analysed."""
    gave_up_in: tuple[str, ...] = ()
    """The files that hold those places, the one with most first."""
    releases: tuple[str, ...] = ()
    """For each DSL, those that were checked against, such as `CuTe DSL 4.8.0 to 4.9.0`."""
    folders: tuple[tuple[str, ...], ...] = ()
    """For each of the `targets`, where it applies. Of two folders, the inner one decides."""
