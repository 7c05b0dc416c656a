"""The body of a kernel is Python that runs once. Only what it emits runs on the device."""

import ast

from kcheck.dialects.tilelang.facts import (
    Discarded,
    ExpiredRead,
    LostAnnotation,
    NotCarried,
    TraceTimeRead,
)
from kcheck.dialects.tilelang.rules.registry import CHECKS, block_mark, describe
from kcheck.engine.facts import Demand, Need, Needer
from kcheck.engine.regions import RegionKind
from kcheck.engine.values import origin_of
from kcheck.rules.doubts import Doubt
from kcheck.rules.finding import Finding, Mark, origin_marks
from kcheck.semantic.syntax import quoted

LOCAL = describe(
    "region-local-name",
    "A name that is bound in a runtime `if` or a device loop is read outside it",
    """
    `name = expression` makes an immutable variable that ends with the block, even if both arms
    bind it or the name existed before. So does a loop's index, and a buffer. The `else` arm
    compiles when it reads such a name, but gets the first arm's value.
    """,
    """
    if X[tx] < 0:
        size = -X[tx]
    else:
        size = X[tx]
    Y[tx] = size
    """,
    """
    size = T.alloc_var("float32")
    if X[tx] < 0:
        size = -X[tx]
    else:
        size = X[tx]
    Y[tx] = size
    """,
)

TRACE_TIME = describe(
    "trace-time-effect",
    "A Python value is changed under runtime control flow",
    """
    Both arms of a runtime `if`, and the body of a device loop, are run once while tracing. A
    Python constant that is assigned there changes once, for all threads and iterations. So does
    one that `+=` adds a runtime value to. The kernel compiles, and the condition is gone.
    """,
    """
    positive = 0
    if X[tx] > 0:
        positive = 1
    Y[tx] = positive
    """,
    """
    positive = T.alloc_var("int32", init=0)
    if X[tx] > 0:
        positive = 1
    Y[tx] = positive
    """,
)

LOST = describe(
    "lost-write",
    "An update never reaches the code that should see it",
    """
    A device loop carries no name: `x = x + a[k]` makes a new variable from the `x` before the
    loop, in every iteration, and a `while` that counts such an `x` down never ends.

    A tile operation is an expression that the rewritten statement around it emits. A plain Python
    function that calls one without returning it emits nothing.
    """,
    """
    total = X[tx, 0]
    for k in T.serial(8):
        total = total + X[tx, k]
        Y[tx, k] = total
    """,
    """
    total = T.alloc_var("float32", init=X[tx, 0])
    for k in T.serial(8):
        total = total + X[tx, k]
        Y[tx, k] = total
    """,
)

STATIC = describe(
    "static-value-required",
    "Python needs the value of something that is known only on the device",
    """
    A runtime value is an expression object. Python's `max`, `int` or `abs` cannot take it, it
    cannot index a list, and a function that is not a `T.macro` cannot branch on it. `range` and
    `T.unroll` make device loops, so their indices are runtime values too. `value in (1, 2)`
    compiles, and is always False.
    """,
    """
    for k in range(3):
        Y[tx] += TAPS[k] * max(X[tx + k], 0)
    """,
    """
    for k, tap in enumerate(TAPS):
        Y[tx] += tap * T.max(X[tx + k], 0)
    """,
)

POSTPONED = describe(
    "postponed-annotation",
    "An annotation that is kept as text names a variable that the function does not capture",
    """
    With `from __future__ import annotations`, TileLang evaluates annotations itself, and sees only
    the module's globals and the variables that the function's body uses.
    """,
    """
    from __future__ import annotations

    def make(rows, blocks):
        @T.prim_func
        def zero(out: T.Tensor((rows,), "float32")):
            with T.Kernel(blocks) as block: ...
    """,
    """
    def make(rows, blocks):
        @T.prim_func
        def zero(out: T.Tensor((rows,), "float32")):
            with T.Kernel(blocks) as block: ...
    """,
)


def _variable(name: str, kind: RegionKind) -> str:
    return f"make `{name}` a `T.alloc_var` before the `{kind}`"


_MAY_REUSE_NAME = Doubt("warning", "starting from the old value in each iteration may be meant")

_MAY_BE_EQUAL = Doubt("warning", "the two variables may have the same value")


@CHECKS.on(ExpiredRead)
def _expired(fact: ExpiredRead) -> Finding:
    block, name = fact.block, fact.name
    place = {RegionKind.IF: "arm of the runtime `if`", RegionKind.WITH: "launch"}.get(
        block.kind, "device loop"
    )
    remedy = _variable(name, block.kind)
    if fact.is_buffer:
        remedy = f"allocate `{name}` before the `{block.kind}`"
    elif block.kind is RegionKind.WITH or isinstance(fact.bound_at, ast.For):
        remedy = f"bind `{name}` again here, or give the two values different names"
    return Finding(
        LOCAL,
        f"`{name}` is used outside the {place} that binds it",
        "read here",
        [block_mark(block), Mark(block.frame.module, fact.bound_at, "bound inside it")],
        remedy,
        cause=(block.node, name),
    )


@CHECKS.on(TraceTimeRead)
def _trace_time(fact: TraceTimeRead) -> Finding:
    block = fact.block
    regardless = "in each iteration" if block.is_loop else "only where the test holds"
    return Finding(
        TRACE_TIME,
        f"`{fact.name}` is changed once, while tracing, not {regardless}",
        "Python runs this once",
        [block_mark(block), Mark(fact.frame.module, fact.node, "every thread sees that change")],
        _variable(fact.name, block.kind),
        at=(block.frame.module, fact.changed_at),
    )


@CHECKS.on(NotCarried)
def _not_carried(fact: NotCarried) -> Finding:
    name, loop = fact.name, fact.block
    return Finding(
        TRACE_TIME if fact.is_static else LOST,
        f"`{name}` is changed once, while tracing, not in each iteration"
        if fact.is_static
        else f"the loop does not carry `{name}` to its next iteration",
        "Python runs this once" if fact.is_static else "this makes a new variable",
        [
            block_mark(loop),
            Mark(fact.frame.module, fact.read_at, "always the value from before the loop"),
        ],
        _variable(name, loop.kind),
        doubts=[] if fact.is_static or loop.kind is RegionKind.WHILE else [_MAY_REUSE_NAME],
    )


@CHECKS.on(Discarded)
def _discarded(fact: Discarded) -> Finding:
    function = fact.frame.function
    return Finding(
        LOST,
        "this operation is never emitted, since its function is plain Python",
        "the result is dropped",
        help=f"decorate `{function.name if function else ''}` with `@T.macro`",
        calls=True,
    )


_IN_MACRO = "make this function a `@T.macro`, or use `T.if_then_else`"
# By `Demand.use`: what needs the value, and the remedy.
_NEEDS: dict[Needer, tuple[str, str | None]] = {
    Need.REPEAT: ("it repeats a Python sequence", None),
    Need.MATCH: ("`match` needs its value", None),
    Need.TRUTH: ("plain Python tests it", _IN_MACRO),
    Need.ASSERT: ("a plain `assert` tests it", "use `T.device_assert`"),
    Need.FILTER: ("a comprehension filters by it", "use a loop with an `if`"),
    Need.INDEX: ("it indexes a Python sequence", "keep the items in a buffer, or loop over them"),
    Need.KEY: ("it is the key of a Python dictionary", "keep the items in a buffer"),
    Need.RANGE: ("Python counts up to it", "use a `for` statement in a kernel or a `@T.macro`"),
    Need.MEMBERSHIP: (
        "`in` compares the expression object, and never finds it",
        "join `==` tests with `or`",
    ),
    Need.POWER: ("`**` needs a number", "use `T.pow`, or multiply"),
    "divmod": ("`divmod` needs a number", "use `//` and `%`"),
    "any": ("`any` tests it", "join the tests with `or`"),
    "all": ("`all` tests it", "join the tests with `and`"),
    **{name: (f"`{name}` needs a number", "use `T.cast`") for name in ("int", "float", "bool")},
    **{
        name: (f"Python's `{name}` needs a number", f"use `T.{name.rpartition('.')[2]}`")
        for name in ("min", "max", "abs", "pow", "round", "math.sqrt", "math.exp", "math.log")
    },
}


@CHECKS.on(Demand)
def _demand(fact: Demand) -> Finding:
    need, remedy = _NEEDS.get(fact.use, (f"`{fact.use}` needs its value", None))
    is_whole = fact.use in (Need.POWER, "any", "all")
    subject = "an operand" if is_whole or not isinstance(fact.node, ast.expr) else quoted(fact.node)
    return Finding(
        STATIC,
        f"{subject} is a runtime value, but {need}",
        "needed while tracing",
        origin_marks(origin_of(fact.value)),
        remedy,
        calls=True,
    )


@CHECKS.on(LostAnnotation)
def _annotation(fact: LostAnnotation) -> Finding:
    name = fact.name
    found = "finds the module's variable instead of" if fact.has_global else "cannot see"
    return Finding(
        POSTPONED,
        f"this annotation is evaluated late, and {found} the enclosing function's `{name}`",
        "the body does not use it, so it is not captured",
        [Mark(fact.frame.module, fact.postponed_by, "annotations are kept as text")],
        "remove `from __future__ import annotations`" if fact.postponed_by else "remove the quotes",
        None if fact.has_global else "NameError",
        doubts=[_MAY_BE_EQUAL] if fact.has_global else [],
        cause=(fact.frame.function and fact.frame.function.node, name),
    )
