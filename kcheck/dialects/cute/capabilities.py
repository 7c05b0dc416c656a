"""The releases of CuTe DSL, and how they differ."""

from kcheck.dialects.capability import Capability

DISTRIBUTION = "nvidia-cutlass-dsl"
ABBREVIATIONS = {"cutlass.cute": "cute"}
RELEASES = (
    *("4.3.0", "4.3.1", "4.3.2", "4.3.3", "4.3.4", "4.3.5", "4.4.0", "4.4.1", "4.4.2"),
    *("4.5.0", "4.5.1", "4.5.2", "4.5.3", "4.6.0", "4.6.1", "4.6.2", "4.6.3"),
    *("4.7.0", "4.7.1", "4.8.0", "4.8.1", "4.9.0"),
)

CAPABILITIES = {
    "error-codes": Capability("errors carry a code, as in `error[UNSUP_EARLY_EXIT]`", "4.6.0"),
    # What a region carries.
    "test-outside-region": Capability(
        "a receiver in the first `if` test or in loop bounds is not carried", "4.4.0"
    ),
    "self-substring-exempt": Capability(
        "a receiver whose name is part of the word `self` (`s`, `f`, `sel`) is not carried",
        until="4.6.0",
    ),
    "annotated-target-known": Capability(
        "a name first bound by `a: T = ..` is carried by later regions", "4.4.0"
    ),
    "with-target-known": Capability(
        "a name first bound by `with .. as a` is carried by later regions", "4.4.0"
    ),
    "separate-static-arms": Capability(
        "a name from one `const_expr` arm is not carried by regions in the other", "4.6.2"
    ),
    "python-loop-hides-names": Capability(
        "a name first bound in a loop over a tuple is not carried by later regions", "4.9.0"
    ),
    "namedtuple-carried": Capability("a NamedTuple is carried member by member", "4.5.0"),
    "nested-def-carries-captures": Capability(
        "a region in a nested `def` can carry a name of the traced function around it", "4.9.0"
    ),
    # Loops and exits.
    "plain-range-constexpr": Capability(
        "`range_constexpr` works in a function that is not traced", "4.9.0"
    ),
    "range-by-value": Capability("`r = range(2)`, then `for i in r`, is a runtime loop", "4.9.0"),
    "wide-loop-bounds": Capability("a runtime loop may have an `Int64` bound", "4.6.0"),
    "static-loop-exit": Capability(
        "a static loop may `break` or `continue` under a plain `if` on a static value", "4.9.0"
    ),
    "python-loop-return": Capability(
        "a loop over a tuple may `return` or `raise` under a plain `if` on a static value", "4.9.0"
    ),
    "python-loop-inner-exit": Capability(
        "within a loop over a tuple, Python runs a `range` or `while` loop that has an exit",
        "4.9.0",
    ),
    "while-else-allowed": Capability("`else` on a runtime `while` is not refused", until="4.6.0"),
    # Expressions.
    "in-set": Capability("a runtime value may be tested with `in` against a set", "4.9.0"),
    "static-and-none": Capability("`flag and None` works for a true static flag", "4.9.0"),
    "tuple-ternary": Capability("the arms of a runtime ternary may be tuples", "4.4.0"),
    "runtime-abs": Capability("`abs` takes a runtime scalar", "4.5.0"),
    "eval-allowed": Capability(
        "`eval` and `exec` may be called in a traced function", until="4.5.0"
    ),
    "folds-const-expr-operands": Capability(
        "`if const_expr(a) and b` is not traced when `a` is false",
        until="0",
    ),
    "quack-folds": Capability(
        "importing quack adds that, as its releases for this one do", "4.6.1"
    ),
    "next-frontend": Capability(
        "the code is compiled by `FrontendNext`, whose regions can carry any object", until="0"
    ),
    # Functions and scopes.
    "bare-jit-name": Capability("`@jit` works after `from cutlass.cute import jit`", "4.9.0"),
    "inner-decorator-allowed": Capability(
        "a pass-through decorator may stand below `@cute.jit`", until="4.4.0"
    ),
    "global-allowed": Capability("`global` may appear in a traced function", until="4.5.0"),
    "outer-nonlocal-allowed": Capability(
        "`nonlocal` may name a variable from outside the traced function", "4.3.4", "4.5.0"
    ),
    "closure-check": Capability("a nested `def` called in a region may not capture values"),
    "closure-captures-functions": Capability(
        "a nested `def` called in a region may capture other functions", "4.5.0"
    ),
    "resolves-string-annotations": Capability(
        "postponed annotations of kernel and entry-point parameters are evaluated, not ignored",
        "4.5.0",
    ),
    "resolves-string-fields": Capability(
        "a postponed `Constexpr` annotation of a dataclass field is recognised", "4.6.0"
    ),
    "takes-no-jit-engine": Capability("a call from the host may pass `no_jit_engine`", "4.4.0"),
    "takes-export-keywords": Capability(
        "it may pass `export_name`, and the keywords of precompiled IR", "4.6.0"
    ),
    "takes-extra-link-libs": Capability("it may pass `extra_link_libs`", "4.9.0"),
    "launch-required": Capability("a kernel that is called must be launched", "4.8.0"),
}
