"""A 32-bit product that is widened only after it can have wrapped.

How large the factors get is seldom known, and most 32-bit offsets never overflow. So this goes by
what the author meant: a value is widened because it may not fit, and here that does nothing.
"""

from collections.abc import Iterator

from kcheck.dialects.triton.facts import NarrowProduct
from kcheck.dialects.triton.passes.numbering import Numbering
from kcheck.dialects.triton.state import Access, TritonInterpreter
from kcheck.dialects.triton.values import Tensor, parts, type_of
from kcheck.engine.values import STATIC, Const, Value

_SUMS = frozenset({"Add", "Sub", "view", "make_block_ptr"})
_SCALED = _SUMS | {"Mult", "LShift", "FloorDiv", "cast"}
_UNBOUNDED = frozenset({"program_id", "load", "index"})
_SMALL_FACTOR = 8
_LARGE_SHIFT = 32


def narrow_products(ev: TritonInterpreter) -> Iterator[NarrowProduct]:
    """Only what is used as it is counts. A value that is multiplied again was widened for the sake
    of that product. A product that is an offset as it is, too, is one that the author takes to
    fit."""
    accesses = ev.dsl.trace.accesses
    number = Numbering()
    scaled: set[Value] | None = None
    for access in accesses:
        stored = [access.value] if access.op != "load" and access.value else []
        for value in (access.pointer, *stored):
            for product, widened in _widened_products(value):
                scaled = _factors(accesses) if scaled is None else scaled
                sums = ([*parts(each.pointer, _SUMS)] for each in accesses)
                narrow = (t for terms in sums if not any(map(_is_wide, terms)) for t in terms)
                if widened not in scaled and number(product) not in map(number, narrow):
                    yield NarrowProduct(access.node, product.place, widened.place, site=access.site)


def _is_wide(value: Value) -> bool:
    return type_of(value).name == "int64"


def _factors(accesses: list[Access]) -> set[Value]:
    """The terms of whatever is multiplied in an address."""
    terms = (term for access in accesses for term in parts(access.pointer, _SCALED))
    products = {term for term in terms if type(term) is Tensor and term.op == "Mult"}
    return {part for p in products for factor in p.operands for part in parts(factor, _SUMS)}


def _widened_products(value: Value) -> Iterator[tuple[Tensor, Tensor]]:
    """Those among the terms of a sum, each with the operation that widens it."""
    added = [term for term in parts(value, _SUMS) if type(term) is Tensor]
    wide = [term for term in added if term.type.name == "int64"]
    terms = [term for term in wide if term.op not in _SUMS]
    casts = [term for term in terms if term.op == "cast"]
    terms += (term for term in added if term.type.name is None and term.op == "Mult")
    for cast in casts:
        if type_of(cast.operands[0]).name == "int32":
            for product in _products(cast.operands[0]):
                # Beside a wide product, a multiple of a block's size is the minor term.
                if casts == terms or STATIC not in (v.stage for v in product.operands):
                    yield product, cast
    if terms and casts == terms and not any(map(_is_unbounded, casts)):  # only a small term is wide
        yield from ((p, wide[0]) for p in _products(wide[0]) if not _steps_by_blocks(p))


def _steps_by_blocks(product: Tensor) -> bool:
    """A loop's index times a static size is a position along one axis, which fits."""
    is_index = [type(v) is Tensor and v.op == "index" for v in product.operands]
    return any(is_index) and STATIC in (v.stage for v in product.operands)


def _products(value: Value) -> Iterator[Tensor]:
    for part in parts(value, _SUMS):
        if type(part) is Tensor and part.type.name == "int32" and _can_be_large(part):
            yield part


def _is_unbounded(value: Value) -> bool:
    return any(type(part) is Tensor and part.op in _UNBOUNDED for part in parts(value, _SCALED))


def _can_be_large(product: Tensor) -> bool:
    """An index that is not bounded by a block, or any index times an argument, such as a stride."""
    numbers = [abs(v.value) for v in product.operands if type(v) is Const]
    if product.op == "LShift":
        return any(number >= _LARGE_SHIFT for number in numbers) and _is_unbounded(product)
    if product.op != "Mult" or any(number <= _SMALL_FACTOR for number in numbers):
        return False
    has_argument = any(type(v) is Tensor and v.op == "argument" for v in product.operands)
    return _is_unbounded(product) or (has_argument and bool(product.type.shape))
