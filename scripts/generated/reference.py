"""What a kernel computes if it is read as plain Python."""

import builtins
import re
from types import SimpleNamespace
from typing import Any


class _Constexpr:
    def __class_getitem__(cls, item: object) -> type:
        return cls


_CUTE = SimpleNamespace(jit=lambda function: function, Tensor=list)
_CUTLASS = SimpleNamespace(
    cute=_CUTE,
    Boolean=bool,
    Constexpr=_Constexpr,
    Float16=float,
    Float32=float,
    Int32=int,
    Int64=int,
    const_expr=lambda value: value,
    min=min,
    range=lambda *bounds, **options: range(*bounds),
    range_constexpr=range,
)


def _import(name: str, *rest: Any) -> object:
    return _CUTLASS if name.startswith("cutlass") else __import__(name, *rest)


def on_host(text: str) -> str:
    """The module with its one-thread kernel as a host function, which runs without a GPU."""
    return re.sub(r"\.launch\(.*", "", text.replace("@cute.kernel", "@cute.jit"))


def load(text: str) -> dict[str, Any]:
    """The module's names, with Python's own numbers and lists in place of the DSL's."""
    names = {"__name__": __name__, "_To": _To}
    names["__builtins__"] = vars(builtins) | {"__import__": _import}
    # Python's numbers have no `.to`. Raising to the power of a type converts instead.
    text = re.sub(r"\.to\((\w+)\)", r" ** _To(\1)", on_host(text))
    exec(text, names)
    return names


class _To:
    def __init__(self, kind: type) -> None:
        self._kind = kind

    def __rpow__(self, value: object) -> object:
        return self._kind(value)
