"""A compiled kernel is good only for the compile-time values that it was compiled with."""

from kcheck.dialects.cute.caching.caches import OmittedFromKey
from kcheck.dialects.cute.rules.registry import CHECKS, describe
from kcheck.rules.doubts import Doubt
from kcheck.rules.finding import Finding, Mark

INCOMPLETE_KEY = describe(
    "incomplete-cache-key",
    "The key of a cache of compiled kernels omits a compile-time argument",
    """
    `cute.compile` bakes in every `Constexpr` argument, and whatever the kernel object was
    constructed with. If the key leaves one out, a later call with another value silently gets the
    kernel that was compiled for the first.

    A value that is derived from the key is covered by it. The reverse does not hold: a tile that is
    computed from a flag and a width does not tell the flag. Runtime scalars, tensors and streams
    need no key, unless the code picks a tensor's leading dimension from its strides, or the
    argument may be None: whether it is, is compiled in. A cache that belongs to an object need not
    key on that object's fields.

    Where only a name suggests that all is well, as with a key that is a parameter called `key`, the
    finding is a note.
    """,
    """
    def compiled(dtype, causal):
        if dtype not in CACHE:
            CACHE[dtype] = cute.compile(Attention(causal), fake(dtype))
        return CACHE[dtype]
    """,
    """
    def compiled(dtype, causal):
        key = (dtype, causal)
        if key not in CACHE:
            CACHE[key] = cute.compile(Attention(causal), fake(dtype))
        return CACHE[key]
    """,
    "warning",
)
_SEEMS_COVERED = Doubt("note", "going by the names of the parameters, the key may cover it")


@CHECKS.on(OmittedFromKey)
def _omitted(fact: OmittedFromKey) -> Finding:
    module = fact.frame.module
    *others, last = (f"`{name}`" for name in fact.omitted)
    names = f"{', '.join(others)} and {last}" if others else last
    problem = "its key omits" if fact.keyed else "it is reused whatever the value of"
    return Finding(
        INCOMPLETE_KEY,
        f"the kernel is compiled for one value of {names}, which the cache does not tell apart",
        f"{problem} {names}".removeprefix("its "),
        [Mark(module, use, "compiled into the kernel") for use in fact.omitted.values()],
        f"add {names} to the key" if fact.keyed else f"keep one kernel for each value of {names}",
        doubts=[_SEEMS_COVERED] if fact.seems_covered else [],
    )
