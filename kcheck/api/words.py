"""The keywords that a library callable takes in one release."""

from typing import NamedTuple

from kcheck.api.table import Entry, table

# A loop header is rewritten rather than called, so these signatures do not tell what it takes.
LOOPS = ("cutlass.range", "cutlass.range_dynamic", "cutlass.range_constexpr")
_DECORATORS = {
    "cutlass.cute.jit": ("preprocess",),
    "cutlass.cute.kernel": ("preprocess", "attributes"),
}
# These hand their `**kwargs` to an atom, which takes what it knows and drops the rest.
_ATOM_CALLS = ("make_copy_atom", "make_mma_atom", "copy", "copy_atom_call", "gemm")


class Keywords(NamedTuple):
    names: frozenset[str]
    strict: bool = True
    """Any other keyword is an error. If not, others are swallowed, and some may have a use."""


def accepted_keywords(dialect: str, entry: Entry, release: str) -> Keywords | None:
    """None if nothing can be said against any keyword."""
    if entry.name in _DECORATORS:
        return Keywords(frozenset(_DECORATORS[entry.name]), strict=False)
    if entry.parameters is None or entry.name in LOOPS:
        return None
    names = {p.name for p in entry.parameters if p.kind in ("positional", "keyword-only")}
    if all(parameter.kind != "**kwargs" for parameter in entry.parameters):
        return Keywords(frozenset(names | {"self"} if entry.method else names))
    if entry.name.removeprefix("cutlass.cute.") in _ATOM_CALLS:
        names |= table(dialect).choices("cutlass", release)["passed-on"]
        return Keywords(frozenset(names), strict=False)
    return None
