"""Never compile source that is not the imported code.

The DSLs read a function's text from disk long after it was imported. The guard keeps the text
from the import (`snapshots`), proves it against the live code (`proof`, `origins`), and at each
read by a DSL (`adapters`) compares it with the disk and hands over the proven text (`reads`).
"""

from __future__ import annotations

from kcheck.guard import hooks, policy

TYPE_CHECKING = False
if TYPE_CHECKING:
    from kcheck.diagnostics.model import Diagnostic

__all__ = ["install", "uninstall", "verify"]


def install(on_stale: policy.Mode = "raise", *, preflight: bool = False) -> None:
    """Guard this process. Calling it again changes the options and nothing else.

    When a DSL is about to read a function whose text is no longer the imported code, `on_stale`
    decides: `"raise"` raises `StaleSourceError`; `"warn"` warns and goes on; `"pin"` compiles the
    imported text, and raises only if that text is lost. With `preflight`, a CuTe DSL function is
    also put behind the gate, as by `kcheck.compile`.
    """
    if on_stale not in policy.MODES:
        raise ValueError(f"on_stale must be 'raise', 'warn' or 'pin', not {on_stale!r}")
    hooks.install(policy.Policy(on_stale, preflight))


def uninstall() -> None:
    """Undo every `install()`. Does nothing if the guard is not installed."""
    hooks.uninstall()


def verify() -> list[Diagnostic]:
    """Report each kernel in this process whose file no longer holds the imported text.

    An empty list means healthy. A DSL that could not be guarded is reported too.
    """
    from kcheck.guard import health

    with hooks.attached():
        return health.examine()
