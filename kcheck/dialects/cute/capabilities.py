"""How releases of CuTe DSL differ. A release is the set of named behaviours that it has."""

from functools import cache
from typing import NamedTuple


class _Capability(NamedTuple):
    meaning: str
    since: str = "0"
    """The first release that has it."""
    until: str | None = None
    """The first release that no longer has it."""


_TABLE = {
    "error-codes": _Capability("errors carry a code, as in `error[UNSUP_EARLY_EXIT]`", "4.6.0"),
    # What a region carries.
    "test-outside-region": _Capability(
        "a receiver in the first `if` test or in loop bounds is not carried", "4.4.0"
    ),
    "self-substring-exempt": _Capability(
        "a receiver whose name is part of the word `self` (`s`, `f`, `sel`) is not carried",
        until="4.6.0",
    ),
    "annotated-target-known": _Capability(
        "a name first bound by `a: T = ..` is carried by later regions", "4.4.0"
    ),
    "with-target-known": _Capability(
        "a name first bound by `with .. as a` is carried by later regions", "4.4.0"
    ),
    "separate-static-arms": _Capability(
        "a name from one `const_expr` arm is not carried by regions in the other", "4.6.2"
    ),
    "python-loop-hides-names": _Capability(
        "a name first bound in a loop over a tuple is not carried by later regions", "4.9.0"
    ),
    "namedtuple-carried": _Capability("a NamedTuple is carried member by member", "4.5.0"),
    "nested-def-carries-captures": _Capability(
        "a region in a nested `def` can carry a name of the traced function around it", "4.9.0"
    ),
    # Loops and exits.
    "plain-range-constexpr": _Capability(
        "`range_constexpr` works in a function that is not traced", "4.9.0"
    ),
    "range-by-value": _Capability("`r = range(2)`, then `for i in r`, is a runtime loop", "4.9.0"),
    "wide-loop-bounds": _Capability("a runtime loop may have an `Int64` bound", "4.6.0"),
    "static-loop-exit": _Capability(
        "a static loop may `break` or `continue` under a plain `if` on a static value", "4.9.0"
    ),
    "python-loop-return": _Capability(
        "a loop over a tuple may `return` or `raise` under a plain `if` on a static value", "4.9.0"
    ),
    "python-loop-inner-exit": _Capability(
        "within a loop over a tuple, Python runs a `range` or `while` loop that has an exit",
        "4.9.0",
    ),
    "while-else-allowed": _Capability("`else` on a runtime `while` is not refused", until="4.6.0"),
    # Expressions.
    "in-set": _Capability("a runtime value may be tested with `in` against a set", "4.9.0"),
    "static-and-none": _Capability("`flag and None` works for a true static flag", "4.9.0"),
    "tuple-ternary": _Capability("the arms of a runtime ternary may be tuples", "4.4.0"),
    "runtime-abs": _Capability("`abs` takes a runtime scalar", "4.5.0"),
    "eval-allowed": _Capability(
        "`eval` and `exec` may be called in a traced function", until="4.5.0"
    ),
    "folds-const-expr-operands": _Capability(
        "`if const_expr(a) and b` is not traced when `a` is false; importing quack adds this",
        until="0",
    ),
    "next-frontend": _Capability(
        "the code is compiled by `FrontendNext`, whose regions can carry any object", until="0"
    ),
    # Functions and scopes.
    "bare-jit-name": _Capability("`@jit` works after `from cutlass.cute import jit`", "4.9.0"),
    "inner-decorator-allowed": _Capability(
        "a pass-through decorator may stand below `@cute.jit`", until="4.4.0"
    ),
    "global-allowed": _Capability("`global` may appear in a traced function", until="4.5.0"),
    "outer-nonlocal-allowed": _Capability(
        "`nonlocal` may name a variable from outside the traced function", "4.3.4", "4.5.0"
    ),
    "closure-check": _Capability("a nested `def` called in a region may not capture values"),
    "closure-captures-functions": _Capability(
        "a nested `def` called in a region may capture other functions", "4.5.0"
    ),
    "resolves-string-annotations": _Capability(
        "postponed annotations of kernel and entry-point parameters are evaluated, not ignored",
        "4.5.0",
    ),
    "resolves-string-fields": _Capability(
        "a postponed `Constexpr` annotation of a dataclass field is recognised", "4.6.0"
    ),
    "launch-required": _Capability("a kernel that is called must be launched", "4.8.0"),
}

NAMES = {name: capability.meaning for name, capability in _TABLE.items()}


def _number(release: str) -> tuple[int, ...]:
    return tuple(map(int, release.split(".")))


@cache
def of(release: str) -> frozenset[str]:
    """The capabilities of a member of `kcheck.releases.KNOWN`."""
    number = _number(release)
    return frozenset(
        name
        for name, (_, since, until) in _TABLE.items()
        if _number(since) <= number and (until is None or number < _number(until))
    )
