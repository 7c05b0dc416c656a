"""The shapes and data types of blocks."""

import ast

from kcheck.diagnostics.model import Edit, Fix
from kcheck.dialects.triton.facts import Refusal, Refused
from kcheck.dialects.triton.rules.registry import describe, on, word
from kcheck.dialects.triton.rules.wording import shown, source_of
from kcheck.rules.doubts import Doubt
from kcheck.rules.finding import Finding

BLOCK_SIZE = describe(
    "invalid-block-size",
    "An extent is not a power of two, or a block is too large",
    """
    Each extent of a block is a power of two, and no block has more than 2**20 elements, not even
    one that broadcasting makes. The extents come from the constants of the launch, its heuristics
    and its configs. One that is taken from the shape of a tensor is assumed to fit.
    """,
    "kernel[grid](x, n, BLOCK=min(triton.next_power_of_2(n), 200))",
    "kernel[grid](x, n, BLOCK=min(triton.next_power_of_2(n), 256))",
)

SHAPE = describe(
    "shape-mismatch",
    "The shapes of operands do not fit",
    """
    Broadcasting is NumPy's, but a store never widens its pointers, and a scalar pointer takes no
    block, even of one element. The operands of `tl.dot` need equal inner extents, of at least 32
    for 8 bits, 16 for 16 bits, and for float32 16, or 8 from Triton 3.8.
    """,
    "scores = tl.dot(q, k)  # both are [16, 64]",
    "scores = tl.dot(q, tl.trans(k))",
)

ELEMENT = describe(
    "element-type-mismatch",
    "An operation does not take the data type of its operand",
    """
    The operands of `tl.dot` have one data type, `tl.exp` takes only float32 and float64, a mask is
    int1, and an offset is an integer. What a pointer points to is known only where the host
    allocates it with a `dtype`, so most findings follow a cast.
    """,
    "out = tl.dot(tl.exp(scores), v.to(tl.float16))",
    "out = tl.dot(tl.exp(scores).to(tl.float16), v.to(tl.float16))",
)

OPERAND = describe(
    "invalid-operand",
    "An argument of a load, a store or an arithmetic operation is not allowed there",
    """
    `other` needs a mask, and a block pointer takes neither. A static integer takes the data type of
    the tensor that it meets, and must fit it.
    """,
    "x = tl.load(ptrs, mask=None if EVEN else inside, other=0.0)",
    "x = tl.load(ptrs, mask=None if EVEN else inside, other=None if EVEN else 0.0)",
)

TRUTH = describe(
    "tensor-truth",
    "A block is tested as one bool",
    """
    The test of an `if` or a `while` must have one element. `and` and `or` work on blocks element by
    element, but are deprecated for them, and the interpreter gives another result: that is a
    warning.
    """,
    "mask = offs >= low and offs < high",
    "mask = (offs >= low) & (offs < high)",
    fixable=True,
)

word(
    BLOCK_SIZE,
    {
        Refusal.EXTENT: (
            "an extent of {0} is not a power of two",
            "round it up with `triton.next_power_of_2`, and mask the surplus",
        ),
        Refusal.TOO_LARGE: ("this block has more than 2**20 elements", "split it with a loop"),
        Refusal.RANGE: ("`tl.arange` cannot start at {0}", "start at 0, and subtract"),
    },
)
word(
    SHAPE,
    {
        Refusal.BROADCAST: (
            "the shapes `{0}` and `{1}` cannot be broadcast",
            "check the order of the axes, as in `[:, None]` and `[None, :]`",
        ),
        Refusal.POINTERS_WIDENED: (
            "pointers of the shape `{0}` get an operand of the shape `{1}`",
            "give the pointers the shape of the operand, or reduce the operand",
        ),
        Refusal.SCALAR_NEEDED: ("{0} must be a scalar, but has the shape `{1}`", "reduce it first"),
        Refusal.AXIS: ("there are {0} axes, so there is no axis {1}", "count the axes from 0"),
        Refusal.RESHAPE: ("`{0}` cannot be reshaped to `{1}`", "keep the number of elements"),
        Refusal.DOT_SHAPES: (
            "`tl.dot` does not fit: {0} is `{1}` and {2} `{3}`",
            "it takes `[M, K]` and `[K, N]`, and gives `[M, N]`",
        ),
        Refusal.DOT_TOO_SMALL: (
            "`tl.dot` needs an {0} extent of at least {1}, but gets {2}",
            "pad the block and mask the surplus, or multiply and use `tl.sum`",
        ),
    },
)
word(
    ELEMENT,
    {
        Refusal.DOT_DTYPES: (
            "`tl.dot` cannot multiply `{0}` and `{1}`",
            "cast both to one floating-point type, or to int8",
        ),
        Refusal.OPERAND_DTYPES: ("`{0}` does not take `{1}` and `{2}`", "cast an operand"),
        Refusal.WRONG_DTYPE: ("`{0}` needs {2}, but gets `{1}`", "cast it, or compare it"),
    },
)
word(
    OPERAND,
    {
        Refusal.OUT_OF_RANGE: ("{0} does not fit `{1}`", "cast the tensor to a type that holds it"),
        Refusal.PRINT_PREFIX: ("the first argument of a print must be a string", "add a prefix"),
        Refusal.OTHER_WITHOUT_MASK: (
            "`other` is given without a mask",
            "pass None for `other` wherever the mask is None",
        ),
        Refusal.BLOCK_POINTER_MASK: (
            "a block pointer takes neither a mask nor `other`",
            "use `boundary_check` and `padding_option`",
        ),
    },
)
word(
    TRUTH,
    {Refusal.BLOCK_TEST: ("the test is a block, `{0}`", "use `tl.where`, or reduce the test")},
)


@on(Refusal.RANK)
def _rank(fact: Refused) -> Finding:
    use, shape = map(shown, fact.details)
    subject = f"the shape `{shape}`" if fact.details[1] else "a scalar"
    cause = fact.frame.function and fact.frame.function.node, use, shape
    return Finding(SHAPE, f"{use} does not fit {subject}", cause=cause, calls=True)


@on(Refusal.BLOCK_LOGIC)
def _block_logic(fact: Refused) -> Finding:
    node, module = fact.node, fact.frame.module
    wanted = "&" if fact.details[0] == "And" else "|"
    finding = Finding(
        TRUTH,
        f"`{shown(fact.details[0])}` is deprecated for blocks",
        help=f"use `{wanted}`, with each comparison in parentheses",
        doubts=[Doubt("warning", "")],
    )
    if isinstance(node, ast.BoolOp):
        operands = (
            source_of(module, v) if isinstance(v, ast.Name) else f"({source_of(module, v)})"
            for v in node.values
        )
        edit = Edit("replace", module.span(node), f" {wanted} ".join(operands))
        finding.fix = Fix(f"use `{wanted}`", (edit,), safe=False)
    return finding
