"""What the guard does in this process, and in this call."""

from collections.abc import Mapping
from contextvars import ContextVar
from typing import Literal, NamedTuple, Protocol, get_args

Mode = Literal["raise", "warn", "pin"]
MODES: tuple[Mode, ...] = get_args(Mode)


class Policy(NamedTuple):
    on_stale: Mode = "raise"
    preflight: bool = False


installed: Policy | None = None
"""The options of `install()`."""

override: ContextVar[Policy | None] = ContextVar("kcheck.policy", default=None)
"""Set for the length of a compile that has passed the gate."""


class Watcher(Protocol):
    """Is told of each kernel that is about to be traced, and may raise."""

    def before_trace(self, function: object) -> None:
        """For a DSL whose specialisation is not at hand. Callees are announced too."""

    def before_tilelang_trace(self, function: object, arguments: Mapping[str, object]) -> None: ...


watcher: Watcher | None = None


def current() -> Policy | None:
    """None means that the hooks must stand aside."""
    return override.get() or installed
