"""What scalars come to for all values of their variables."""

from math import inf

from kcheck.device.integers.formulas import OPERATORS, Scalars, number
from kcheck.engine.values import Const, Value

_MAX_DEPTH = 12


def interval(scalars: Scalars, value: Value, depth: int = 0) -> tuple[float, float]:
    """The least and the greatest value that an integer may take."""
    value = scalars.uncast(value)
    if (constant := number(value)) is not None:
        return constant, constant
    if (variable := scalars.variables.get(value)) and variable.extent:
        return 0, (number(variable.extent) or inf) - 1
    formula = scalars.formula(value)
    if not formula or len(formula.operands) != 2 or depth > _MAX_DEPTH:
        return -inf, inf
    operator = formula.operator
    (a, b), (c, d) = (interval(scalars, operand, depth + 1) for operand in formula.operands)
    if operator in ("Add", "min", "max"):
        return OPERATORS[operator](a, c), OPERATORS[operator](b, d)
    if operator == "Sub":
        return a - d, b - c
    if operator == "Mod" and c > 0:
        return 0, d - 1
    if operator == "BitAnd" and c >= 0:
        return 0, d
    if operator == "Mult" and min(a, c) >= 0:
        return a * c, b * d if b and d else 0
    if operator == "FloorDiv" and a >= 0 < c and max(b, d) < inf:
        return a // d, b // c
    return -inf, inf


def is_below(scalars: Scalars, small: Value, large: Value, or_equal: bool = False) -> bool:
    """Whether the ranges of their variables keep one integer below another."""
    variable = scalars.variables.get(scalars.uncast(small))
    if variable and variable.extent and scalars.uncast(variable.extent) is scalars.uncast(large):
        return True
    most, least = interval(scalars, small)[1], interval(scalars, large)[0]
    return most <= least if or_equal else most < least


def always_holds(scalars: Scalars, test: Value, depth: int = 0) -> bool:
    """Whether the ranges of its variables make a runtime test true."""
    test = scalars.uncast(test)
    formula = scalars.formula(test)
    if formula is None:
        return type(test) is Const and bool(test.value)
    operator, operands = formula
    if operator in ("And", "Or") and depth < _MAX_DEPTH:
        holding = (always_holds(scalars, operand, depth + 1) for operand in operands)
        return all(holding) if operator == "And" else any(holding)
    if operator not in ("Lt", "LtE", "Gt", "GtE"):
        return False
    small, large = operands if operator.startswith("L") else operands[::-1]
    return is_below(scalars, small, large, or_equal=operator.endswith("E"))
