"""Room on the interpreter's stack for deep recursion.

From 3.11 CPython keeps frames in chunks of 16 kB, and maps or unmaps one whenever a call crosses
the edge of the last. kcheck does that so often that it costs a quarter of its time. A frame
too large for a chunk gets one of the next power of two, and the calls below it use what is left.
"""

from collections.abc import Callable
from functools import wraps
from typing import ParamSpec, TypeVar

_SLOTS = 2**16
_Parameters = ParamSpec("_Parameters")
_Result = TypeVar("_Result")


def with_stack_room(function: Callable[_Parameters, _Result]) -> Callable[_Parameters, _Result]:
    @wraps(function)
    def call(*args: _Parameters.args, **kwargs: _Parameters.kwargs) -> _Result:
        return function(*args, **kwargs)

    call.__code__ = call.__code__.replace(co_stacksize=_SLOTS)  # type: ignore[attr-defined]
    return call
