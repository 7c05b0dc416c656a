"""Compile-time Python that runs without complaint, and drops part of what it was given."""

from kcheck.dialects.cute.rules.registry import CHECKS, describe
from kcheck.engine.facts import MixedEnums, UnevenZip
from kcheck.rules.finding import Finding
from kcheck.semantic.syntax import quoted

UNEVEN_ZIP = describe(
    "uneven-zip",
    "A traced function zips parameters that its caller gives different lengths",
    """
    `zip` stops at the shorter tuple, so no code is emitted for the rest of the longer one. Write
    `strict=False` where that is meant.
    """,
    """
    def store(targets, values):
        for target, value in zip(targets, values):
            target[0] = value

    store((a, b), (1,))
    """,
    "store((a, b), (1, 1))",
    "warning",
)

MIXED_ENUMS = describe(
    "mixed-enum-comparison",
    "Traced code compares members of two enums that have names in common",
    """
    Members of different enums are unequal, or are compared as numbers. One arm is then never
    traced, or is traced for the wrong member.
    """,
    """
    order = Order.ROWS
    if const_expr(order == OrderOption.ROWS): ...
    """,
    """
    order = Order.ROWS
    if const_expr(order == Order.ROWS): ...
    """,
    "warning",
)


@CHECKS.on(UnevenZip)
def _zip(fact: UnevenZip) -> Finding:
    (short, least), (long, most) = fact.shortest, fact.longest
    return Finding(
        UNEVEN_ZIP,
        f"{quoted(long)} has {most} items, but {quoted(short)} has only {least}",
        "the rest is dropped",
        help="pass tuples of one length",
        calls=True,
    )


@CHECKS.on(MixedEnums)
def _enums(fact: MixedEnums) -> Finding:
    left, right = fact.left.node.name, fact.right.node.name
    return Finding(
        MIXED_ENUMS,
        f"a member of `{left}` is compared with a member of `{right}`",
        "two different enums",
        help="compare members of one enum",
        calls=True,
    )
