"""Value numbering: which runtime values are computed alike from the same inputs."""

from collections.abc import Hashable

from kcheck.dialects.triton.values import Tensor
from kcheck.engine.values import Const, NoneValue, Seq, Value

# Two of these are not the same value, whatever their operands.
_UNIQUE = frozenset({"either", "index", "tile"})


class Numbering:
    def __init__(self) -> None:
        self._of_value: dict[Value, int] = {}
        self._of_formula: dict[Hashable, int] = {}

    def __call__(self, value: Value) -> int:
        if value not in self._of_value:
            numbers = self._of_formula
            self._of_value[value] = numbers.setdefault(self._formula(value), len(numbers))
        return self._of_value[value]

    def _formula(self, value: Value) -> Hashable:
        if type(value) is Seq:
            return tuple(map(self, value.items))
        if type(value) is not Tensor:
            return (
                ("constant", value.value)
                if type(value) is Const
                else type(value) is NoneValue or value
            )
        if value.op == "argument":  # two parameters may be given one tensor
            return value.op, value.operands
        if value.op in _UNIQUE or value.op.startswith("atomic"):
            return value.op, value.place, value.operands
        return value.op, value.type.shape, *map(self, value.operands)
