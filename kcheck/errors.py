"""The exceptions of the guard and the gate."""

from collections.abc import Callable, Iterable
from typing import Any

from kcheck.diagnostics.model import Diagnostic


class CheckError(Exception):
    """A kernel was not compiled, for the reasons in `diagnostics`.

    The report is rendered when the error is made, because the files may change again
    before anyone prints it, or be absent where it is unpickled.
    """

    def __init__(self, diagnostics: Iterable[Diagnostic], report: str | None = None) -> None:
        self.diagnostics = list(diagnostics)
        if report is None:
            from kcheck.diagnostics.render import plain

            report = plain(self.diagnostics)
        super().__init__(report.rstrip())

    def __reduce__(self) -> tuple[Callable[..., "CheckError"], tuple[Any, ...], dict[str, Any]]:
        # The DSLs hang objects of their own on a passing exception; those stay behind.
        notes = {key: value for key, value in vars(self).items() if key == "__notes__"}
        return type(self), (self.diagnostics, str(self)), notes


class StaleSourceError(CheckError):
    """A DSL was about to compile text that is not the code this process imported."""
