"""Data types, which a program gives as strings or as `T.float32`."""

import re
from typing import Final

from kcheck.engine.types import Scalar
from kcheck.engine.values import UNTYPED, Const, External, Sym, Type, Value

INTEGER: Final = Scalar("integer")
FLOAT: Final = Scalar("float")

NAME = re.compile(r"(?:u?int|b?float|tfloat)(\d*)(?:_\w+?)?(?:x(\d+))?|bool|half|double|long|short")
_ALIASES = {
    "half": "float16",
    "float": "float32",
    "double": "float64",
    "short": "int16",
    "int": "int32",
    "long": "int64",
    "uint": "uint32",
}
_PARSED = re.compile(
    r"""(?: (?:u?int | b?float | bool | handle | custom\[\w+\]) \d*
          | float8_(?:e3m4 | e4m3(?:fn|fnuz|b11fnuz)? | e5m2(?:fnuz)? | e8m0fnu)
          | float6_(?:e2m3|e3m2)fn | float4_e2m1fn
        ) (?:_?x\d+ | xvscalex\d+)?
        | void | | double | u?long | short | tfloat32""",
    re.VERBOSE,
)
"""The strings that some function of the library takes for a data type."""
_ABBREVIATED = re.compile(r"(fp?|bf|i|u)(8|16|32|64)")
_PREFIXES = {"f": "float", "fp": "float", "bf": "bfloat", "i": "int", "u": "uint"}
_KEEP_FAMILY = {"Add", "Sub", "Mult", "FloorDiv", "Mod", "USub", "ceildiv", "min", "max"}


def name_of(value: Value | None) -> str | None:
    """With an alias such as `T.half` resolved."""
    name = value.value if type(value) is Const else None
    if type(value) is External and value.name.startswith(("tilelang.", "torch.")):
        name = value.name.rpartition(".")[2]
    return _ALIASES.get(name, name) if isinstance(name, str) and NAME.fullmatch(name) else None


def bits_of(dtype: Value | None) -> int | None:
    found = NAME.fullmatch(name_of(dtype) or "")
    if not found:
        return None
    return 8 if found[0] == "bool" else int(found[1] or 32) * int(found[2] or 1)


def is_misspelt(text: str) -> bool:
    return not _PARSED.fullmatch(text)


def meant_by(text: str) -> str | None:
    """The data type that another library's name for it stands for."""
    text = text.strip().lower().rpartition(".")[2].removesuffix("_t")
    if found := _ABBREVIATED.fullmatch(text):
        text = _PREFIXES[found[1]] + found[2]
    elif found := re.fullmatch(r"(?:fp8|float8)?_?(e4m3|e5m2)(fn|fnuz)?(?:_float8)?", text):
        text = f"float8_{found[1]}{found[2] or ''}"
    text = _ALIASES.get(text, text)
    return None if is_misspelt(text) or text in ("", "float8") else text


def family(dtype: Value | None) -> Type:
    """The type of one element. Vectors and packed types have none."""
    found = re.fullmatch(r"(u?int|b?float)\d+", name_of(dtype) or "")
    return UNTYPED if not found else INTEGER if found[1].endswith("int") else FLOAT


def family_of(value: Value, depth: int = 8) -> Type:
    """Whether a Python number or a runtime scalar is surely an integer, or surely a float."""
    if type(value) is Const:
        return {int: INTEGER, float: FLOAT}.get(type(value.value), UNTYPED)
    if type(value) is Sym and isinstance(value.operator, str) and depth:
        return result(value.operator, [family_of(part, depth - 1) for part in value.operands])
    return value.type if type(value.type) is Scalar else UNTYPED


def result(operator: str, operands: list[Type]) -> Type:
    if operator == "Div" or (operator in _KEEP_FAMILY and FLOAT in operands):
        return FLOAT
    return INTEGER if operator in _KEEP_FAMILY and set(operands) == {INTEGER} else UNTYPED
