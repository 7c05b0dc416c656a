"""What the guard does in this process, and in this call."""

from collections.abc import Callable
from contextvars import ContextVar
from typing import Literal, NamedTuple, get_args

Mode = Literal["raise", "warn", "pin"]
MODES: tuple[Mode, ...] = get_args(Mode)


class Policy(NamedTuple):
    on_stale: Mode = "raise"
    preflight: bool = False


installed: Policy | None = None
"""The options of `install()`."""

override: ContextVar[Policy | None] = ContextVar("kcheck.policy", default=None)
"""Set for the length of a compile that has passed the gate."""

before_trace: Callable[[object], None] | None = None
"""Is given each TileLang or Triton function that is about to be traced, and may raise."""


def announce_trace(function: object) -> None:
    if before_trace:
        before_trace(function)


def current() -> Policy | None:
    """None means that the hooks must stand aside."""
    return override.get() or installed
