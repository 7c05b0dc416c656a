"""Data types as values: `x.dtype`, and what code asks of one."""

import ast

from kcheck.dialects.triton.operators import is_plain
from kcheck.dialects.triton.state import TritonInterpreter
from kcheck.dialects.triton.types import DTYPES, Kind
from kcheck.dialects.triton.values import LANGUAGE, dtype_name, is_dtype, type_of
from kcheck.engine.python.comparisons import equal
from kcheck.engine.values import STATIC, Sym, Value
from kcheck.logic.atoms import TYPE_TEST, UNTRACKED_INPUT
from kcheck.logic.bdd import FALSE, TRUE, Cond

_NAMED_BY = {
    "is_" + name.replace("bfloat", "bf").replace("float", "fp"): name for name in DTYPES if name
} | {"is_bool": "int1"}


def attribute(ev: TritonInterpreter, owner: Value, name: str, node: ast.AST) -> Value | None:
    """`dtype` or `type` of a tensor, or any attribute of an unknown value."""
    held = type_of(owner)
    if name == "dtype" and owner.stage and held.name in DTYPES:
        return ev.external(f"{LANGUAGE}{held.name}")
    if name == "element_ty" and (known := ev.dsl.pointees.get(owner)):
        return ev.external(LANGUAGE + known)
    if name not in ("dtype", "type") and not (is_dtype(owner) and name in ("element_ty", "scalar")):
        return None
    made = ev.symbols.term(name, (owner,), node, "dtype", STATIC, UNTRACKED_INPUT | TYPE_TEST)
    if held.pointee and name == "dtype" and is_plain(held):
        ev.dsl.pointees[made] = held.pointee
    return made


def width(ev: TritonInterpreter, dotted: str) -> Value | None:
    """`tl.float16.primitive_bitwidth`."""
    owner, _, name = dotted.removeprefix(LANGUAGE).rpartition(".")
    is_width = owner in DTYPES and name in ("primitive_bitwidth", "int_bitwidth")
    return ev.symbols.const(DTYPES[owner].bits) if is_width else None


def ask(ev: TritonInterpreter, dtype: Value, name: str, node: ast.AST) -> Value | None:
    """A method such as `is_floating`. The answers about one data type agree with one another."""
    if not name.startswith("is_") or not (type(dtype) is Sym or is_dtype(dtype)):
        return None
    logic, known = ev.logic, DTYPES.get(dtype_name(dtype))

    def whether(trait: str, answer: bool | None) -> Cond:
        if answer is not None:
            return TRUE if answer else FALSE
        text = f"{ev.symbols.symbol(dtype, node).spelling}.{trait}()"
        return ev.symbols.truth(ev.symbols.term(trait, (dtype,), text, "bool", STATIC), node)

    floating = whether("is_floating", known.kind is Kind.FLOAT if known else None)
    if name in ("is_floating", "is_int"):
        holds = floating if name == "is_floating" else logic.negate(floating)
    elif name in ("is_int_signed", "is_int_unsigned"):
        signed = whether("is_int_signed", known.signed if known else None)
        holds = logic.without(signed if name == "is_int_signed" else logic.negate(signed), floating)
    elif name in _NAMED_BY:
        holds = equal(ev, dtype, ev.external(LANGUAGE + _NAMED_BY[name]), node)
    else:
        return None
    return ev.symbols.flag(holds, node)
