"""A runtime value reaches a place that needs the value itself while tracing."""

import ast

from kcheck.diagnostics.model import Edit, Fix
from kcheck.dialects.cute import tensors
from kcheck.dialects.cute.facts import LibraryNeed, PythonRange, TensorTruth
from kcheck.dialects.cute.rules.decorating import further_change
from kcheck.dialects.cute.rules.registry import CHECKS, describe, unroll_loop, wrap_test
from kcheck.dialects.cute.state import Role
from kcheck.engine.facts import Demand, Fact, Need, Needer
from kcheck.engine.values import Origin, Turn, origin_of
from kcheck.rules.finding import Finding, Mark, only_declared, origin_marks, span_of
from kcheck.semantic.syntax import quoted

REQUIRED = describe(
    "static-value-required",
    "A runtime value is used where a compile-time one is needed",
    """
    `const_expr`, `range_constexpr`, `assert`, subscripts of Python containers, `int()`, `math.*`
    and shared memory sizes all need the value while tracing. A value is a runtime one if it comes
    from the device, indexes a loop over `range`, is assigned in a region, or is a kernel parameter
    that is not annotated `Constexpr`. Annotations are not enforced between traced functions, so
    the compiler's error can come many calls after the cause.
    """,
    """
    for degree in range(3):
        result = result * x + COEFFS[degree]
    """,
    """
    for degree in cutlass.range_constexpr(3):
        result = result * x + COEFFS[degree]
    """,
    fixable=True,
)

MISSING_JIT = describe(
    "missing-jit",
    "A function without `@cute.jit` branches or loops on a runtime value",
    """
    Only the text under a `@cute.jit` or `@cute.kernel` decorator is rewritten. Elsewhere
    arithmetic and `&` work on runtime values, but `if`, `and`, `min` and `range` are Python's and
    need the value itself. `cute.jit(f)` as a call rewrites nothing. What is given to
    `cute.compile` needs the decorator in any case.
    """,
    """
    def leaky_relu(value):
        if value < 0.0:
            value = value * 0.01
        return value
    """,
    """
    @cute.jit
    def leaky_relu(value):
        if value < 0.0:
            value = value * 0.01
        return value
    """,
    fixable=True,
)

TRUTH = describe(
    "tensor-truth",
    "A tensor is used as a condition",
    "A tensor has no truth value in traced code. "
    "To ask whether one was given, compare it with None.",
    """
    if mBias:
        value += mBias[tidx]
    """,
    """
    if const_expr(mBias is not None):
        value += mBias[tidx]
    """,
)

_CONSTANT = "PHASE_REQUIRES_CONSTANT"
_BOOL = "PHASE_DYNAMIC_TO_STATIC_BOOL"
_INDEX = "PHASE_DYNAMIC_INDEX"
_PYTHON_RANGE = "PHASE_DYNAMIC_RANGE_ITERATED_BY_PYTHON"
# For each use: what needs the value, the compiler's code, and what to do if the value must vary.
_USES: dict[Needer, tuple[str, str, str]] = {
    "const_expr": ("`const_expr`", _CONSTANT, "remove `const_expr` to test it at run time"),
    "range_constexpr": ("`range_constexpr`", "ARG_NON_CONSTANT", "loop over `range` instead"),
    Need.ASSERT: (
        "`assert`",
        "ASSERT_DYNAMIC_CONDITION",
        "check it on the host, before the launch",
    ),
    Need.INDEX: ("a subscript of a Python sequence", _INDEX, "keep the items in a register tensor"),
    Need.KEY: ("a key of a dictionary", "KeyError", "choose with a runtime `if`"),
    Need.REPEAT: ("repeating a sequence", _INDEX, "size it by a `Constexpr`"),
    Need.RANGE: ("Python's `range`", _INDEX, "write a `for` statement directly over `range`"),
    Need.FILTER: ("a comprehension's filter", _BOOL, "write a loop with a runtime `if`"),
    Need.MATCH: ("`match`", _BOOL, "write `if` and `elif`"),
    LibraryNeed.UNROLL: ("`unroll=`", _CONSTANT, "pass a `Constexpr`"),
    LibraryNeed.MODE: ("`mode=`", "ValueError", "pass a `Constexpr`"),
    LibraryNeed.SHARED_MEMORY: (
        "the size of shared memory",
        "NotImplementedError",
        "size it by a `Constexpr`",
    ),
    LibraryNeed.WHOLE_TENSOR: (
        "loading or filling a whole tensor",
        "ValueError",
        "size it by a `Constexpr`",
    ),
    Need.POWER: (
        "the exponent of a Python number",
        "TypeError",
        "shift, or convert the base with `Float32(...)`",
    ),
    "divmod": ("`divmod`", "TypeError", "use `//` and `%`"),
    LibraryNeed.KERNEL_PARAMETER: ("a kernel's `Constexpr` parameter", "INTERNAL", ""),
    "int": ("`int()`", _CONSTANT, "convert it with `Int32(...)`"),
    "float": ("`float()`", _CONSTANT, "convert it with `Float32(...)`"),
    "bool": ("`bool()`", _CONSTANT, "convert it with `Boolean(...)`"),
}
_REWRITTEN_USES: dict[Needer, str] = {
    Need.TRUTH: "a test",
    Need.RANGE: "`range`",
    "min": "`min`",
    "max": "`max`",
}


@CHECKS.on(Demand)
def _demand(fact: Demand) -> Finding | None:
    origin = origin_of(fact.value)
    steps = origin.steps() if origin else []
    turn = next(
        (
            s
            for s in reversed(steps)
            if s.kind in (Turn.STATIC_ARGUMENT, Turn.PARAMETER, Turn.CARRIED)
        ),
        None,
    )
    if fact.use == "const_expr" and tensors.is_tensor(fact.value):
        return _truth(fact)
    if (
        not fact.frame.rewritten
        and fact.use in _REWRITTEN_USES
        and not (turn and turn.kind is Turn.STATIC_ARGUMENT)
    ):
        if _in_statement(fact):
            return _missing_jit(
                fact,
                f"{_REWRITTEN_USES[fact.use]} on a runtime value",
                origin,
                _BOOL if fact.use is Need.TRUTH else _INDEX,
            )
    needer, code, remedy = _USES.get(fact.use) or (f"`{fact.use}`", _CONSTANT, "")
    if fact.use is Need.TRUTH:
        needer, code = "a test in plain Python", _BOOL
    if isinstance(fact.use, str) and fact.use.startswith("math."):
        remedy = "use the function from `cute.math`"
    finding = Finding(
        REQUIRED,
        f"{needer} needs a compile-time value, but {quoted(fact.node)} is a runtime value",
        "needed at compile time",
        origin_marks(origin),
        remedy or None,
        code,
        doubts=only_declared(fact.value),
        calls=True,
    )
    if fact.use is LibraryNeed.WHOLE_TENSOR:
        finding.message = f"{needer} needs its size at compile time, but that is a runtime value"
    _advise(finding, fact, steps)
    if argument := next((s for s in steps if s.kind is Turn.STATIC_ARGUMENT), None):
        finding.message = (
            f"`{argument.parameter}` needs a compile-time value, "
            f"but {quoted(argument.node)} is a runtime value"
        )
        finding.at, finding.label, finding.calls = (
            (argument.module, argument.node),
            "passed here",
            False,
        )
        finding.marks = [
            *finding.marks,
            Mark(fact.frame.module, fact.node, "needed at compile time here"),
        ]
        if finding.help == remedy or not finding.help:
            finding.help = (
                f"pass a compile-time value, or make `{argument.parameter}` a runtime parameter"
            )
            finding.fix = None
    return finding


def _in_statement(fact: Demand) -> bool:
    """Whether rewriting would cure it: a `range` in a comprehension stays Python's."""
    function = fact.frame.function
    if fact.use is not Need.RANGE or not function:
        return True
    return any(type(node) is ast.For and node.iter is fact.node for node in ast.walk(function.node))


def _advise(finding: Finding, fact: Demand, steps: list[Origin]) -> None:
    """Where the value could have stayed static, the remedy is there, and it is one cause."""
    step = next((s for s in steps if s.kind in (Turn.PARAMETER, Turn.CARRIED, Turn.INDEX)), None)
    region = step.region if step else None
    if step and step.kind is Turn.PARAMETER:
        finding.help, finding.cause = (
            f"annotate {quoted(step.node)} as `cutlass.Constexpr`",
            step.node,
        )
    elif step and region and step.kind is Turn.INDEX:
        if fix := unroll_loop(step.module, region.node, list(region.bounds)):
            finding.help, finding.fix, finding.cause = fix.title, fix, step.node
    elif step and region:
        finding.cause = step.node
        if fix := wrap_test(step.module, region.node, region.test):
            finding.help, finding.fix = (
                "wrap the test of the `if` that assigns it in `const_expr`",
                fix,
            )
    function = fact.frame.function
    if finding.fix or finding.cause or not function or not fact.frame.rewritten:
        return
    for loop in ast.walk(function.node) if fact.use == "range_constexpr" else ():
        if type(loop) is ast.For and type(loop.iter) is ast.Call and fact.node in loop.iter.args:
            edit = Edit("replace", fact.frame.module.span(loop.iter.func), "range")
            if not any(
                isinstance(n, (ast.Break, ast.Continue, ast.Return)) for n in ast.walk(loop)
            ):
                finding.fix = Fix("loop over `range`", (edit,), safe=False)


def _missing_jit(fact: Fact, what: str, origin: Origin | None, code: str) -> Finding | None:
    function = fact.frame.function
    if function is None:
        return None
    node, fix = function.node, None
    remedy = f"decorate `{function.name}` with `@cute.jit`"
    if isinstance(node, ast.Lambda):
        remedy = "write it as a `def` with `@cute.jit`"
    elif change := further_change(node):
        remedy += f", and {change}"
    elif not function.role:
        edit = Edit("decorate", span_of(function.module, node), "${cutlass.cute.jit}")
        fix = Fix("add `@cute.jit`", (edit,), safe=False)
    said = "`cute.jit(...)` as a call does not rewrite it" if function.role else "not decorated"
    return Finding(
        MISSING_JIT,
        f"`{function.name}` is plain Python, so it cannot have {what}",
        "Python needs the value itself" if origin else "only rewritten code can loop over this",
        [*origin_marks(origin), Mark(function.module, node, said)],
        remedy,
        code,
        fix,
        doubts=only_declared(fact.value) if isinstance(fact, Demand) else [],
        cause=node,
        calls=True,
    )


@CHECKS.on(PythonRange)
def _python_range(fact: PythonRange) -> Finding | None:
    if not fact.frame.rewritten:
        return _missing_jit(fact, f"a loop over `{fact.maker}`", None, _PYTHON_RANGE)
    return Finding(
        REQUIRED,
        f"only a `for` statement can loop over `{fact.maker}`",
        "Python iterates over this",
        help="use Python's `range`, with static bounds",
        code=_PYTHON_RANGE,
    )


def _truth(fact: TensorTruth | Demand) -> Finding:
    text = ast.unparse(fact.node)
    is_vector = fact.value.type.name == tensors.VECTOR
    return Finding(
        TRUTH,
        f"{quoted(fact.node)} is a tensor, which has no truth value",
        "tested here",
        help="select with `cute.where`" if is_vector else f"write `const_expr({text} is not None)`",
        code="TYPE_TRUTH_OF_DSL_OBJECT",
        doubts=only_declared(fact.value)
        if not fact.frame.function or fact.frame.function.role is not Role.KERNEL
        else [],
    )


CHECKS.on(TensorTruth)(_truth)
