"""Python that the rewriter refuses."""

import ast

from kcheck.dialects.cute.facts import Refused, RuntimeExit
from kcheck.dialects.cute.rewriter.plans import Construct
from kcheck.dialects.cute.rules.registry import CHECKS, describe, wrap_test
from kcheck.engine.values import origin_of
from kcheck.rules.finding import Finding, Mark, origin_marks

EXIT = describe(
    "early-exit",
    "`return`, `raise`, `break` or `continue` leaves a runtime region",
    """
    A region runs as a whole. The compiler refuses these statements in one before it traces
    anything, so `const_expr` around them does not help, nor does a test that is a Python bool.
    Guard the rest of the body instead. A static loop may be left under `const_expr`.
    """,
    """
    if tidx >= seqlen:
        return
    mO[tidx] = mX[tidx]
    """,
    """
    if tidx < seqlen:
        mO[tidx] = mX[tidx]
    """,
    releases="all; from 4.9 a static loop may be left under a plain `if` on a static value",
    fixable=True,
)

UNDERSCORE = describe(
    "underscore-read",
    "The name `_` is read in traced code",
    "The rewriter takes `_` for a throwaway: it may be assigned, but never read.",
    """
    for _ in range_constexpr(4):
        mO[_] = 0.0
    """,
    """
    for i in range_constexpr(4):
        mO[i] = 0.0
    """,
)

UNSUPPORTED = describe(
    "unsupported-construct",
    "Traced code uses Python that the target release does not support",
    """
    The rewriter refuses `global`, `nonlocal` of a name outside the traced function, `eval`, `else`
    on a runtime loop and `in` on a dictionary. A loop over a tensor gets no diagnostic: the
    compile hangs or dies. Older releases refuse more, such as `in` on a set.
    """,
    """
    for value in mX:
        total += value
    """,
    """
    for i in range(cute.size(mX)):
        total += mX[i]
    """,
)

# For each construct: the message, the compiler's code, and the remedy.
_CONSTRUCTS = {
    Construct.GLOBAL: (
        "`global` is not allowed in traced code",
        "UNSUP_GLOBAL",
        "change the variable in a plain function",
    ),
    Construct.NONLOCAL: (
        "`nonlocal` may not name a variable from outside the traced function",
        "UNSUP_NONLOCAL",
        "pass the value in and return the new one",
    ),
    Construct.EVAL: (
        "`eval` and `exec` are not allowed in traced code",
        None,
        "call it in a plain function",
    ),
    Construct.LOOP_ELSE: (
        "a runtime loop cannot have an `else`",
        "UNSUP_LOOP_ELSE",
        "move these statements after the loop",
    ),
    Construct.IN_DICT: (
        "a runtime value cannot be looked for in a dictionary",
        "UNSUP_IN_OPERATOR",
        "test against a tuple of the keys",
    ),
    Construct.IN_SET: (
        "a runtime value cannot be looked for in a set",
        "UNSUP_IN_OPERATOR",
        "test against a tuple",
    ),
    Construct.TENSOR_LOOP: (
        "looping over a tensor never ends",
        None,
        "loop over `range(cute.size(...))` and subscript it",
    ),
    Construct.ABS: ("`abs` does not take a runtime integer", None, "write `max(x, -x)`"),
    Construct.WIDE_LOOP: (
        "a runtime loop cannot have an `Int64` bound",
        None,
        "convert the bound with `Int32(...)`",
    ),
    Construct.TUPLE_TERNARY: (
        "the arms of a runtime conditional cannot be tuples",
        None,
        "choose each member on its own",
    ),
    Construct.BOOLEAN_OPERAND: (
        "`and` and `or` cannot combine this value with a runtime one",
        None,
        "write a conditional expression",
    ),
    Construct.WALRUS: (
        "the test of a runtime `while` cannot bind a new name",
        None,
        "bind it before the loop",
    ),
    Construct.CAPTURED: (
        "a region in a nested function cannot carry a name of the function around it",
        None,
        "pass it as an argument",
    ),
    Construct.AND_NONE: (
        "`and` cannot give None in traced code",
        None,
        "write a conditional expression",
    ),
}


def _keyword(node: ast.AST) -> str:
    return type(node).__name__.lower()


@CHECKS.on(Refused)
def _refused(fact: Refused) -> Finding:
    module, construct = fact.frame.module, fact.construct
    if fact.what is Construct.UNDERSCORE:
        return Finding(
            UNDERSCORE,
            "`_` cannot be read in traced code",
            "read here",
            help="give it a name",
            code="UNSUP_READ_UNDERSCORE",
        )
    if fact.what is not Construct.EXIT:
        message, code, remedy = _CONSTRUCTS[fact.what]
        at = (module, construct) if fact.what is Construct.LOOP_ELSE and construct else None
        return Finding(
            UNSUPPORTED,
            message,
            marks=origin_marks(origin_of(fact.test) if fact.test else None),
            help=remedy,
            code=code,
            at=at,
        )
    assert construct
    fix = wrap_test(module, construct, fact.test)
    is_if = isinstance(construct, ast.If)
    said = "this `if` is a runtime region" + ", although its test is static" * bool(fix)
    return Finding(
        EXIT,
        f"`{_keyword(fact.node)}` cannot leave a runtime `{_keyword(construct)}`",
        "leaves it here",
        [Mark(module, construct, said if is_if else "this loop runs on the device")],
        fix.title if fix else "put what should be skipped under an `if` instead",
        "UNSUP_EARLY_EXIT",
        fix,
        cause=construct if fix else None,
    )


@CHECKS.on(RuntimeExit)
def _runtime_exit(fact: RuntimeExit) -> Finding:
    return Finding(
        EXIT,
        f"`{_keyword(fact.node)}` cannot leave an unrolled loop on a runtime condition",
        "leaves it here",
        [
            *origin_marks(origin_of(fact.test)),
            Mark(fact.frame.module, fact.construct, "a runtime test"),
        ],
        "put what should be skipped under an `if` instead",
        "PHASE_DYNAMIC_TO_STATIC_BOOL",
    )
