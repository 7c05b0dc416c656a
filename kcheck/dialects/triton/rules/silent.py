"""Faults that compile, and give wrong results."""

from kcheck.dialects.triton.facts import (
    FixedGrid,
    MissingMask,
    NarrowProduct,
    RepeatedWrite,
    UndefinedLanes,
)
from kcheck.dialects.triton.rules.registry import CHECKS, describe
from kcheck.rules.doubts import Doubt
from kcheck.rules.finding import Finding, Mark

REPEATED = describe(
    "tuning-repeats-write",
    "A tuned kernel updates an argument that the tuner does not restore",
    """
    With two configs or more, the first call for each key runs the kernel many times on the real
    arguments. An update in place, or an `atomic_add`, is then applied as often. A write that gives
    the same result twice, such as `atomic_max` or a clamp, is not reported.
    """,
    '@triton.autotune(configs, key=["n"])  # the kernel does `x += y`',
    '@triton.autotune(configs, key=["n"], restore_value=["x_ptr"])',
    "warning",
)

FIXED_GRID = describe(
    "grid-ignores-tuning",
    "A grid is computed for a larger block than a config may choose",
    """
    Each program does one tuned block, so if a smaller one wins, the tail is never written. The
    first call hides that, because the other trials fill it in.
    """,
    "kernel[(triton.cdiv(n, 256),)](x, n)  # BLOCK is 64 or 256",
    'kernel[lambda meta: (triton.cdiv(n, meta["BLOCK"]),)](x, n)',
    "warning",
)

MISSING_MASK = describe(
    "missing-mask",
    "An access has no mask, but another at the same offsets has",
    """
    The mask of one access shows that its offsets can pass their bound. Another at the same offsets,
    under the same tests, then reads or writes outside its tensor. Where that tensor may be larger
    than the bound, as a scratch buffer often is, the finding is a note.
    """,
    """
    a = tl.load(a_ptr + offs, mask=offs < n, other=0.0)
    b = tl.load(b_ptr + offs)
    """,
    """
    a = tl.load(a_ptr + offs, mask=offs < n, other=0.0)
    b = tl.load(b_ptr + offs, mask=offs < n, other=0.0)
    """,
    "warning",
)

UNDEFINED = describe(
    "uninitialized-read",
    "Lanes that a load masks off take part in a maximum or a minimum",
    """
    With no `other`, they are undefined, and in practice zero. That is harmless in a sum, a product
    of matrices or a maximum of magnitudes, and none of those is reported.
    """,
    "best = tl.max(tl.load(ptrs, mask=cols < n))",
    'best = tl.max(tl.load(ptrs, mask=cols < n, other=float("-inf")))',
    "warning",
)

LATE = describe(
    "late-widening",
    "A 32-bit product is widened to 64 bits only after it can have wrapped",
    """
    `tl.program_id`, `tl.arange` and integer arguments have 32 bits, and so has their product,
    whatever it is cast or added to afterwards. This is reported only where the widened value is
    used as it is, as an offset or a result, so that widening it gains nothing. Offsets that are
    never widened are not reported.
    """,
    "base = (row * row_stride).to(tl.int64)",
    "base = row.to(tl.int64) * row_stride",
    "warning",
)

_CONFIGS_UNKNOWN = Doubt("note", "the configs are not known, and there may be only one")
_PADDED = Doubt("note", "the tensor may be large enough for all the offsets")


@CHECKS.on(RepeatedWrite)
def _repeated(fact: RepeatedWrite) -> Finding:
    name = fact.argument.name
    action = f"adds to `{name}`" if fact.is_atomic else f"updates `{name}` in place"
    return Finding(
        REPEATED,
        f"this {action}, and does so again in every trial of the tuner",
        marks=[Mark(*fact.tuner, "with several configs, this runs the kernel many times")],
        help=f'add `restore_value=["{name}"]`' + ", or `reset_to_zero`" * fact.is_atomic,
        doubts=[] if fact.configs_known else [_CONFIGS_UNKNOWN],
        cause=(fact.tuner[1], name),
    )


@CHECKS.on(FixedGrid)
def _fixed_grid(fact: FixedGrid) -> Finding:
    return Finding(
        FIXED_GRID,
        f"the grid is for blocks of {fact.assumed}, but a config makes them {fact.smallest}",
        marks=[Mark(*fact.product, "each program does one tuned block")],
        help=f'make the grid a function that reads `meta["{fact.parameter}"]`',
    )


@CHECKS.on(MissingMask)
def _missing_mask(fact: MissingMask) -> Finding:
    module, twin = fact.twin
    return Finding(
        MISSING_MASK,
        "this access has no mask, but another at the same offsets has",
        "not masked",
        [Mark(module, twin, "masked here")],
        "pass the same mask",
        doubts=[_PADDED] if fact.may_be_padded else [],
    )


@CHECKS.on(UndefinedLanes)
def _undefined_lanes(fact: UndefinedLanes) -> Finding:
    neutral = "inf" if "min" in fact.reduction else "-inf"
    return Finding(
        UNDEFINED,
        f"lanes that were not loaded take part in this `tl.{fact.reduction}`",
        marks=[Mark(*fact.load, "masked, with no `other`")],
        help=f'load with `other=float("{neutral}")`, or replace the lanes with `tl.where`',
        cause=fact.load[1],
    )


@CHECKS.on(NarrowProduct)
def _narrow_product(fact: NarrowProduct) -> Finding:
    return Finding(
        LATE,
        "a 32-bit product is widened only after it can have wrapped",
        "widened here",
        [Mark(*fact.product, "computed in 32 bits")],
        "widen one of the factors instead",
        at=fact.widened,
        cause=fact.product[1],
    )
