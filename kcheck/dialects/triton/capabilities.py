"""The releases of Triton, and how they differ."""

from kcheck.dialects.capability import Capability

DISTRIBUTION = "triton"
ABBREVIATIONS = {"triton.language": "tl"}
RELEASES = (
    *("3.3.0", "3.3.1", "3.4.0", "3.5.0", "3.5.1", "3.6.0", "3.7.0", "3.7.1"),
    *("3.8.0", "3.9.0"),
)

CAPABILITIES = {
    "short-circuits": Capability(
        "`and` and `or` take many operands, stop at a static one, and warn of blocks", "3.4"
    ),
    "has-hasattr": Capability("`hasattr` is a builtin of jit functions", "3.4"),
    "verifies-traces": Capability(
        "the traced module is verified, so a mask that is not int1 is refused", "3.5"
    ),
    "comprehensions": Capability("a list comprehension over a tuple is traced", "3.5"),
    "assigns-items": Capability("an item of a tuple can be assigned", until="3.5"),
    "refuses-plain-functions": Capability(
        "a reference to an undecorated function is refused even where it is not traced", "3.5"
    ),
    "joins-by-handle": Capability(
        "a runtime `if` joins only the tensors that changed, and leaves None as it was", "3.5"
    ),
    "load-widens-pointers": Capability("a load broadcasts its pointers to its mask", "3.5"),
    "small-dots": Capability("the outer extents of `tl.dot` may be below 16", "3.5"),
    "while-needs-int1": Capability("the test of a `while` must be int1", "3.5", "3.9"),
    "static-min-max": Capability("`min` and `max` of static values are static", "3.6"),
    "store-adds-axes": Capability("a store broadcasts a value or mask of a lower rank", "3.6"),
    "static-results": Capability("a jit function can return a static value", "3.7"),
    "bare-annotations": Capability("`n: tl.constexpr` alone makes the next `n = ` static", "3.8"),
    "named-expressions": Capability("`:=` and nested tuple targets are traced", "3.8"),
    "short-float-dots": Capability(
        "`tl.dot` takes an inner extent of 8 for float32, and its accumulator's dtype", "3.8"
    ),
    "chained-comparisons": Capability("`a < b < c` is traced", "3.9"),
    "counts-items": Capability("a surplus item in an unpacking or subscript is refused", "3.9"),
    "weak-extrema": Capability(
        "`tl.maximum`, `tl.minimum` and comparisons promote as arithmetic does", "3.9"
    ),
    "checks-tuning-names": Capability("a name in `key=` must be a parameter", "3.9"),
    "block-pointers": Capability("`tl.make_block_ptr` works", until="3.9"),
    "strict-block-pointers": Capability(
        "a block pointer takes only int32 offsets, and stores only its own dtype", until="3.8"
    ),
    "variadic-functions": Capability("a jit function may have `*args`", "3.8"),
    "keyword-only-parameters": Capability("a jit function may have keyword-only ones", "3.9"),
    "amd-options": Capability("a launch may pass the options of the AMD backend", until="0"),
    "plain-globals": Capability(
        "any global can be read, as with `TRITON_ALLOW_NON_CONSTEXPR_GLOBALS=1`", until="0"
    ),
}
