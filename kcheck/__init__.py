"""A linter and source-integrity guard for Python GPU kernel DSLs.

Workers import this package, so every public name is loaded on first use.
PYTEST_DONT_REWRITE: under `kcheck run` it is loaded before pytest, which would warn of that.
"""

from importlib import import_module

from kcheck.version import __version__

TYPE_CHECKING = False
if TYPE_CHECKING:
    from kcheck import guard
    from kcheck.diagnostics.model import Diagnostic
    from kcheck.errors import CheckError, StaleSourceError
    from kcheck.gate import compile
    from kcheck.runner import check

__all__ = [
    "CheckError",
    "Diagnostic",
    "StaleSourceError",
    "__version__",
    "check",
    "compile",
    "guard",
]

_HOMES = {
    "CheckError": "kcheck.errors",
    "Diagnostic": "kcheck.diagnostics.model",
    "StaleSourceError": "kcheck.errors",
    "check": "kcheck.runner",
    "compile": "kcheck.gate",
}


def __getattr__(name: str) -> object:
    if name == "guard":
        return import_module("kcheck.guard")
    if name in _HOMES:
        return getattr(import_module(_HOMES[name]), name)
    raise AttributeError(f"module 'kcheck' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
