"""A call with an effect, such as an atomic, does not run exactly once where it is written."""

import ast

from kcheck.diagnostics.model import Edit, Fix
from kcheck.dialects.tilelang import capabilities, dtypes
from kcheck.dialects.tilelang.facts import Repeated, Runs
from kcheck.dialects.tilelang.operations import DRAWS, SHUFFLES
from kcheck.dialects.tilelang.rules.registry import CHECKS, block_mark, describe, sibling
from kcheck.dialects.tilelang.values import Bound, Expr, Operation, memory_of
from kcheck.rules.doubts import Doubt
from kcheck.rules.finding import Finding, Mark
from kcheck.semantic import syntax

REPLAYED = describe(
    "replayed-bind",
    "The compiler repeats or drops a bind whose value has an effect",
    """
    In an `if` without `else`, 0.1.11 and 0.1.12 paste a bind's value into each use, unless the
    body also stores to a buffer that the value mentions. An atomic then runs once per use, three
    times for an index of a global tensor, or never. Directly in `T.Pipelined`, 0.1.10 to 0.1.12
    repeat a bind for each statement that uses it. Up to 0.1.12 the test of an `if` is repeated
    after a barrier in its body.

    When no release is named this is a warning, unless the code needs a later release. Repeating a
    shuffle, `atomic_load` or `call_extern` may be harmless, so that is one level lower.
    """,
    """
    if X[tx] > 0:
        slot = T.atomic_add(Count[0], 1, return_prev=True)
        Out[slot] = tx
    """,
    """
    if X[tx] > 0:
        slot = T.alloc_var("int32", init=T.atomic_add(Count[0], 1, return_prev=True))
        Out[slot] = tx
    """,
    releases="up to 0.1.12",
    fixable=True,
)

DUPLICATED = describe(
    "duplicated-effect",
    "An atomic or a random draw that is never bound runs more than once",
    """
    A call makes an expression, which runs wherever it ends up. Only `name = ...` computes it
    once. It is copied into both bounds checks of a global index, into the load and the store of
    `+=`, into both halves of `a <= x < b`, into a loop's test, and into each use of a name that
    `:=`, a tuple or a plain Python function holds it under.
    """,
    "Out[T.atomic_add(Count[0], 1, return_prev=True)] = X[tx]",
    """
    slot = T.alloc_var("int32", init=T.atomic_add(Count[0], 1, return_prev=True))
    Out[slot] = X[tx]
    """,
)

# The end of the headline, and the label of a use.
_WORDS = {
    Runs.PER_USE: ("runs once for each use of its result", "runs here"),
    Runs.IN_BOUNDS_CHECKS: (
        "runs again in the bounds checks of a global index",
        "the index is checked here",
    ),
    Runs.PER_ITERATION: ("runs again in each iteration of the loop that uses it", "runs here"),
    Runs.PER_BOUND_TEST: (
        "runs again each time that the loop tests its bound",
        "runs in this test",
    ),
    Runs.UNDER_CONDITION: ("runs only under the condition that its use is under", "runs only here"),
    Runs.NEVER: ("is dropped, since its result is not used", ""),
    Runs.PER_STATEMENT: ("runs once for each statement that uses its result", "runs here"),
    Runs.AFTER_BARRIER: (
        "runs again after the barrier that the body needs",
        "the test is repeated here",
    ),
}
_CAUSES = {
    "replays-binds-in-if": "a bind directly in an `if` without `else` is pasted into its uses",
    "replays-binds-in-pipeline": "a bind directly in a pipelined loop is repeated",
    "replays-if-tests": "an `if` without `else` is split at a barrier",
}


_MAY_GIVE_THE_SAME = Doubt("warning", "the call may give the same result each time")
_LIKELY_THE_SAME = Doubt("note", "the call probably gives the same result each time")
_SPECIALISED = Doubt("note", "the module compiles only for architectures that are not affected")
_ON_OLDER_RELEASES = Doubt("warning", "")


def _line(node: ast.AST) -> int:
    return node.lineno if isinstance(node, (ast.stmt, ast.expr)) else 0


def _doubts(fact: Repeated) -> list[Doubt]:
    op = fact.effect.op
    is_sure = op in DRAWS or (op.startswith("atomic_") and op != "atomic_load")
    if not fact.capability:
        return [] if is_sure else [_LIKELY_THE_SAME]
    if fact.is_specialised:
        return [_SPECIALISED]
    if fact.is_assumed:
        matters = is_sure or (op in SHUFFLES and fact.how is Runs.UNDER_CONDITION)
        return [_ON_OLDER_RELEASES if matters else _LIKELY_THE_SAME]
    return [] if is_sure and fact.how is not Runs.PER_STATEMENT else [_MAY_GIVE_THE_SAME]


@CHECKS.on(Repeated)
def _repeated(fact: Repeated) -> Finding:
    effect = fact.effect
    problem, label = _WORDS[fact.how]
    marks = [Mark(effect.frame.module, effect.node, "the call")] * (effect.frame is not fact.frame)
    marks += [
        Mark(use.frame.module, use.node, label)
        for use in fact.uses
        if use.frame is not fact.frame or _line(use.node) != _line(fact.node)
    ]
    notes = []
    if fact.block:
        marks.insert(0, block_mark(fact.block, _CAUSES[fact.capability]))
    if fact.is_assumed:
        releases = capabilities.releases_with(fact.capability)
        problem += f" on TileLang {releases[0]} to {releases[-1]}"
        notes.append("no release is named; set the `tilelang` target to check only yours")
    if fact.capability == "replays-binds-in-pipeline":
        notes.append("a loop that the compiler warp-specialises, as on sm_90a, is not affected")
    return Finding(
        REPLAYED if fact.capability else DUPLICATED,
        f"`T.{effect.op}` {problem}",
        "bound here" if fact.bind else "written once",
        marks,
        "keep the result in a `T.alloc_var`",
        fix=_into_variable(fact.bind, effect) if fact.bind else None,
        notes=notes,
        doubts=_doubts(fact),
        calls=True,
    )


def _into_variable(bind: Bound, effect: Expr) -> Fix | None:
    """Only for a name that is assigned once: a later assignment would become a store."""
    node, function = bind.node, bind.frame.function
    if not isinstance(node, (ast.Assign, ast.AnnAssign)) or bind.operands[0] is not effect:
        return None
    targets = node.targets if isinstance(node, ast.Assign) else [node.target]
    if not function or not node.value or [type(target) for target in targets] != [ast.Name]:
        return None
    if not (dtype := _dtype(effect, effect.node is node.value)):
        return None
    stores = [
        part
        for part in ast.walk(function.node)
        if type(part) is ast.Name and part.id == bind.name and type(part.ctx) is ast.Store
    ]
    call = node.value if effect.node is node.value else node
    code = f"{sibling(call, 'alloc_var')}({dtype}, init=$0)"
    edit = Edit("replace", function.module.span(node.value), code)
    return Fix(f"keep `{bind.name}` in a `T.alloc_var`", (edit,), safe=len(stores) == 1)


def _dtype(effect: Expr, is_local: bool) -> str | None:
    """The type of the result, as source text."""
    arguments = effect.node.args if isinstance(effect.node, ast.Call) else []
    if effect.op in DRAWS:
        default = '"uint32"' if effect.op == "rng_rand" else '"float32"'
        return None if effect.operands else default
    if effect.op == "call_extern":
        return ast.unparse(arguments[0]) if is_local and arguments else None
    if not isinstance(effect, Operation) or effect.op.endswith(("x2", "x4")):
        return None
    owner = arguments[0].value if arguments and isinstance(arguments[0], ast.Subscript) else None
    if is_local and owner:
        return f"{ast.unparse(owner)}.dtype" if syntax.last_name(owner) else None
    memory = memory_of(next(iter((*effect.writes, *effect.reads)), None))
    name = dtypes.name_of(memory.dtype) if memory and not memory.escaped else None
    return f'"{name}"' if name else None
