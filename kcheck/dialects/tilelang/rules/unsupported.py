"""Python that TileLang's rewriter or builder refuses, or drops."""

import ast

from kcheck.dialects.tilelang.facts import Refusal, Refused, RuntimeExit
from kcheck.dialects.tilelang.rules.registry import CHECKS, block_mark, describe
from kcheck.rules.finding import Finding

UNSUPPORTED = describe(
    "unsupported-construct",
    "TileLang cannot compile this construct",
    """
    These are: `else` on a loop, which releases before 0.1.15 drop silently; a `while` whose test
    is a true Python value; a whole buffer as a test, as the target of `+=` or as what a loop runs
    over; a macro call that a runtime `and`, `or` or conditional expression may skip; assigning an
    attribute; a nested `def`; and a store or a device loop in a function that is not a `T.macro`.

    Before 0.1.15 a `for` cannot run over a Python object, and `range` is always a device loop.
    Before 0.1.13 `atomic_max` and `atomic_min` give invalid CUDA for `return_prev=True`.
    """,
    """
    while True:
        if Flag[0] != 0:
            break
    """,
    """
    while Flag[0] == 0:
        T.sync_threads()
    """,
)

EARLY_EXIT = describe(
    "early-exit",
    "`return` stands in runtime control flow",
    """
    Python leaves the function while tracing, whatever the test is. That is an error in a macro,
    and from 0.1.15 in a kernel; earlier releases silently drop the rest of the kernel. A loop over
    a Python object is unrolled, so a runtime `if` cannot `break` or `continue` it either.
    """,
    """
    if tx >= n:
        return
    Y[tx] = X[tx]
    """,
    """
    if tx < n:
        Y[tx] = X[tx]
    """,
)

_MACRO = "decorate the function with `@T.macro`"
# The headline and the remedy.
_WORDS = {
    Refusal.LOOP_ELSE: ("a loop cannot have an `else`", "move its statements below the loop"),
    Refusal.ATTRIBUTE_STORE: (
        "an attribute cannot be assigned here",
        "use a name, or store to a buffer",
    ),
    Refusal.STATIC_WHILE: (
        "this test is a Python value that holds, so the loop is taken to be endless",
        "test a `T.alloc_var` or another runtime value",
    ),
    Refusal.BUFFER_TEST: (
        "a whole buffer cannot be a condition",
        "test an element, or `is not None`",
    ),
    Refusal.BUFFER_UPDATE: (
        "a whole buffer cannot be updated in place",
        "update its elements in a loop",
    ),
    Refusal.BUFFER_LOOP: ("a buffer cannot be looped over", "loop over its indices"),
    Refusal.LAZY_MACRO: (
        "a macro cannot be called in an operand that a runtime test may skip",
        "use an `if` statement, or bind the macro's result first",
    ),
    Refusal.NESTED_FUNCTION: (
        "a function that is defined within a kernel or a macro cannot be called",
        "define it outside, as a `@T.macro`",
    ),
    Refusal.PLAIN_STORE: ("plain Python cannot store to a buffer", _MACRO),
    Refusal.PLAIN_LOOP: ("plain Python cannot run a device loop", _MACRO),
    Refusal.PYTHON_LOOP: (
        "this release cannot loop over a Python object",
        "write the iterations out, or use 0.1.15 or later",
    ),
    Refusal.PYTHON_RANGE: (
        "in this release `range` always makes a device loop",
        "compute the values outside the kernel, or use 0.1.15 or later",
    ),
    Refusal.PREVIOUS_EXTREMUM: (
        "this release generates invalid CUDA for the previous value of this atomic",
        "use 0.1.13 or later",
    ),
}


@CHECKS.on(Refused)
def _refused(fact: Refused) -> Finding:
    message, remedy = _WORDS[fact.what]
    if fact.is_silent:
        message = "the `else` of this loop is dropped"
    return Finding(
        UNSUPPORTED,
        message,
        help=remedy,
        calls=fact.what in (Refusal.PLAIN_STORE, Refusal.PLAIN_LOOP),
    )


@CHECKS.on(RuntimeExit)
def _exit(fact: RuntimeExit) -> Finding:
    word = type(fact.node).__name__.lower()
    message = f"a runtime `if` cannot `{word}` a loop that Python unrolls"
    remedy = "use a device loop, or put the rest of the body under the opposite test"
    if isinstance(fact.node, ast.Return):
        effect = "drops all that follows it" if fact.is_silent else "cannot be compiled"
        message = f"`return` in a runtime `{fact.block.kind}` {effect}"
        remedy = "put the rest under the opposite test, and keep any result in a `T.alloc_var`"
    return Finding(EARLY_EXIT, message, "Python leaves here", [block_mark(fact.block)], remedy)
