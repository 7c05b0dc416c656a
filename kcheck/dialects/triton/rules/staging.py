"""What must be static, what must not be, and what a name holds after a region."""

import ast
from dataclasses import replace
from functools import partial

from kcheck.diagnostics.model import Edit, Fix
from kcheck.dialects.triton.facts import (
    ConfinedRead,
    NeedsTensor,
    Refusal,
    Refused,
    StaticReassigned,
    TypeChange,
    Unity,
    UsedAfterReturn,
)
from kcheck.dialects.triton.rules.registry import CHECKS, describe, on, word
from kcheck.dialects.triton.rules.wording import shown, source_of
from kcheck.engine.facts import Demand, Need, NoneUsed, UnboundRead, WrongType
from kcheck.engine.values import Turn, origin_of
from kcheck.rules import specialisations
from kcheck.rules.doubts import NEEDS_NONE, Doubt
from kcheck.rules.finding import Finding, Mark, origin_marks, region_mark
from kcheck.semantic.syntax import quoted

STATIC = describe(
    "static-value-required",
    "A runtime value is used where the compiler needs a static one",
    """
    Extents, axes, the bounds of `tl.static_range`, a tuple's index and the test of
    `tl.static_assert` must be known while tracing. A kernel's parameter is static if it is
    annotated `tl.constexpr`. A plain assignment makes a static number a runtime value, also inside
    a tuple.
    """,
    """
    half = HEAD_DIM // 2
    lanes = tl.arange(0, half)
    """,
    """
    half: tl.constexpr = HEAD_DIM // 2
    lanes = tl.arange(0, half)
    """,
)

REASSIGNED = describe(
    "constexpr-reassigned",
    "A static name is declared twice, or assigned in runtime control flow",
    """
    `name: tl.constexpr = ...` fails if the name is bound already, so also in the second pass of a
    `tl.static_range`. A runtime loop or `if` cannot carry a `constexpr`, None or a dtype. From 3.5
    an `if` drops an assignment to a local that holds None or a dtype, in silence.
    """,
    """
    for part in tl.static_range(4):
        SHIFT: tl.constexpr = part * 8
        total += word >> SHIFT
    """,
    """
    for part in tl.static_range(4):
        total += word >> part * 8
    """,
)

EQUAL_TO_ONE = describe(
    "argument-equal-to-one",
    "A kernel fails to compile when an integer argument is 1",
    """
    An integer argument that equals 1 is passed as a `constexpr`. That is a Python `int`: it has no
    `.to`, and a runtime loop cannot reassign it. The finding is an error where a launch passes 1,
    and a warning where it passes the last stride of a tensor, or a parameter whose default is 1.
    Where it passes a size, it is a note. `do_not_specialize`, or an annotation such as `tl.int32`,
    exempts a parameter.
    """,
    "offset = column * stride.to(tl.int64)",
    "offset = column * tl.cast(stride, tl.int64)",
    fixable=True,
)

UNBOUND = describe(
    "unbound-name",
    "A name is read in a specialisation that does not bind it",
    """
    An `if` on a `constexpr` is decided while tracing, so one compile sees one arm. kcheck follows
    all of them, with the flags as the launch and the heuristics compute them, and names a
    specialisation that fails.
    """,
    """
    if HAS_GAIN:
        gain = tl.load(gain_ptr + offs)
    if SAVE_GAIN:
        tl.store(saved_ptr + offs, gain)
    """,
    """
    if HAS_GAIN:
        gain = tl.load(gain_ptr + offs)
        if SAVE_GAIN:
            tl.store(saved_ptr + offs, gain)
    """,
)

CONFINED = describe(
    "region-local-name",
    "A name is read after the runtime loop or `if` that first binds it",
    """
    A new name outlives a runtime `if` only if both arms bind it, and never outlives a loop. The
    index of a loop can be read after it, but has no value: that compiles, and is a warning.
    """,
    """
    if step > 0:
        before = tl.load(previous)
    now -= before
    """,
    """
    before = tl.load(previous, mask=step > 0, other=0.0)
    now -= before
    """,
)

NONE_USED = describe(
    "none-value-used",
    "A value is used in a specialisation in which it is None",
    """
    Only a static test keeps None out. `&` does not short-circuit, a flag in a plain variable is a
    runtime value, and what follows `if STATIC: return` is still traced.
    """,
    """
    if (step == last) & HAS_FINAL:
        tl.store(final_ptr + offs, state)
    """,
    """
    if step == last and HAS_FINAL:
        tl.store(final_ptr + offs, state)
    """,
)

TYPE_CHANGE = describe(
    "carried-type-change",
    "A name has different types where runtime control flow meets, or a function's results have",
    """
    A name must have the same dtype and shape at the end of a runtime loop or `if` as before it, and
    at the ends of both arms, even if it is never read again. Nothing is promoted: `0` is int32. A
    `return` ends only its own block, and all that are traced need one type.
    """,
    """
    total = 0.0
    for i in range(n):
        total += tl.load(x_ptr + i * BLOCK + offs)
    """,
    """
    total = tl.zeros([BLOCK], tl.float32)
    for i in range(n):
        total += tl.load(x_ptr + i * BLOCK + offs)
    """,
)

TERNARY = describe(
    "ternary-type-mismatch",
    "The arms of a runtime conditional expression have different types",
    "Unlike `tl.where`, a conditional expression neither promotes nor broadcasts.",
    "scale = 1 if n > 0 else 0.5",
    "scale = 1.0 if n > 0 else 0.5",
)

WRONG_TYPE = describe(
    "wrong-type-used",
    "A value is used in a way that its Python type does not allow",
    """
    A static `if` takes a bool, an int or None. A static number has no `.to`, and `~True` is -2. A
    string or a function cannot be assigned to a plain variable, and a tensor cannot be compared
    with None by `==`.
    """,
    """
    if SOFTCAP:  # a float
        x = SOFTCAP * libdevice.tanh(x / SOFTCAP)
    """,
    """
    if SOFTCAP > 0:
        x = SOFTCAP * libdevice.tanh(x / SOFTCAP)
    """,
)

ASSERTION = describe(
    "failed-assertion",
    "A `tl.static_assert` fails for the constants that a launch passes",
    "One that fails only for some configs of a tuner drops those, and is not reported.",
    "kernel[grid](x, BLOCK=8)  # tl.static_assert(BLOCK >= 16)",
    "kernel[grid](x, BLOCK=16)",
)

LOST = describe(
    "lost-write",
    "The result of `tl.advance` is not used",
    "It returns a new block pointer, and leaves the old one as it was. Triton 3.3 compiles that.",
    "tl.advance(block, (BLOCK,))",
    "block = tl.advance(block, (BLOCK,))",
    releases="up to 3.8",
)

word(LOST, {Refusal.RESULT_DISCARDED: ("`advance` changes nothing", "assign its result")})
word(ASSERTION, {Refusal.ASSERTION: ("this assertion fails", "pass constants that satisfy it")})
word(
    TERNARY,
    {Refusal.TERNARY: ("one arm is `{0}` and the other `{1}`", "cast one, or use `tl.where`")},
)
word(
    WRONG_TYPE,
    {
        Refusal.NOT_A_TENSOR: ("a {0} cannot become a tensor", "annotate the name `tl.constexpr`"),
        Refusal.STATIC_TEST: (
            "a static test must be a bool, an int or None, but this is a {0}",
            "compare it with something",
        ),
        Refusal.STATIC_ATTRIBUTE: (
            "a static number has no `.{0}`",
            "use the function of `tl`, such as `tl.cast`",
        ),
        Refusal.NOT_AN_INTEGER: ("`tl.{0}` needs {1}, but gets a {2}", "pass {1}"),
        Refusal.BLOCK_UNPACKED: ("a `{0}` cannot be unpacked", "use `tl.split`"),
        Refusal.COMPARED_WITH_NONE: (
            "a tensor is compared with None by `{0}`",
            "use `is` or `is not`",
        ),
    },
)
CHECKS.on(UnboundRead)(partial(specialisations.unbound_name, UNBOUND))

_NEEDS = {Need.INDEX: "the index of a tuple", Need.REPEAT: "the repetition of a tuple"}
_UNLESS_ONE = {
    Unity.CONSTANT: ("1 is passed here", None),
    Unity.DEFAULT: ("this is 1 by default", Doubt("warning", "")),
    Unity.LAST_STRIDE: ("this is 1 for a contiguous tensor", Doubt("warning", "")),
    Unity.SIZE: ("this size may be 1", Doubt("note", "no launch was seen to pass 1")),
}
_ONE_PASS = Doubt("warning", "it compiles if the loop has only one pass")


@on(Refusal.INVERTED_BOOL)
def _inverted(fact: Refused) -> Finding:
    message = "`~` of a static bool is -1 or -2, and both are true"
    return Finding(WRONG_TYPE, message, help="use `not`", doubts=[Doubt("warning", "")])


@CHECKS.on(WrongType)
def _wrong_type(fact: WrongType) -> Finding:
    return replace(specialisations.wrong_type(WRONG_TYPE, fact), doubted_if=[NEEDS_NONE])


@CHECKS.on(Demand)
def _demand(fact: Demand) -> Finding:
    use, origin = fact.use, origin_of(fact.value)
    needer = (
        _NEEDS.get(use, "this") if isinstance(use, Need) else use if " " in str(use) else f"`{use}`"
    )
    remedy = "compute it from `constexpr` values only"
    if origin and origin.kind is Turn.PARAMETER:
        remedy = "annotate the parameter `tl.constexpr`"
    elif origin and origin.kind is Turn.ASSIGNED and isinstance(origin.node, ast.stmt):
        remedy = "bind it as `name: tl.constexpr = ...`"
    return Finding(
        STATIC,
        f"{needer} needs a static value, but gets a runtime one",
        "needed at compile time",
        origin_marks(origin),
        remedy,
        cause=origin and origin.node,
        calls=True,
    )


@CHECKS.on(NoneUsed)
def _none_used(fact: NoneUsed) -> Finding | None:
    finding = specialisations.none_used(NONE_USED, fact)
    if finding and fact.dead_arm:
        finding.help = "make the test static: use `and` for `&`, and annotate a flag `tl.constexpr`"
    return finding


@CHECKS.on(UsedAfterReturn)
def _after_return(fact: UsedAfterReturn) -> Finding:
    return Finding(
        NONE_USED,
        f"{quoted(fact.node)} is used after a static `return`, which does not end the trace,",
        "None here",
        [Mark(fact.frame.module, fact.returned_at, "this ends only its own block")],
        "put the rest of the function under `else`",
        cause=fact.returned_at,
    )


@CHECKS.on(StaticReassigned)
def _reassigned(fact: StaticReassigned) -> Finding:
    name, region = fact.name, fact.region
    if region is None:
        return Finding(
            REASSIGNED,
            f"`{name}` is declared `tl.constexpr`, but is bound already",
            help="give it another name, or write the expression where it is used",
            doubts=[_ONE_PASS] if fact.in_later_pass else [],
        )
    outcome = "keeps its old value after" if fact.is_dropped else "cannot be assigned in"
    return Finding(
        REASSIGNED,
        f"`{name}` is static, so it {outcome} this `{region.kind}`",
        "assigned here",
        [region_mark(region)],
        "give it a tensor of the right type beforehand, under a plain name",
        doubts=[Doubt("warning", "")] if fact.is_dropped else [],
        calls=True,
    )


@CHECKS.on(NeedsTensor)
def _needs_tensor(fact: NeedsTensor) -> Finding:
    said, doubt = _UNLESS_ONE[fact.evidence]
    names = list(dict.fromkeys(f"`{argument.name}`" for argument in fact.arguments))
    subject = f"{' and '.join(names)} {'is' if len(names) == 1 else 'are'} 1"
    fault = (
        f"has no `.{fact.attribute}`" if fact.attribute else "a runtime loop or `if` cannot take"
    )
    finding = Finding(
        EQUAL_TO_ONE,
        f"if {subject}, this is a Python `int`, which {fault}",
        marks=[Mark(fact.launched_in, argument.node, said) for argument in fact.arguments],
        help="copy it to a plain variable first, or list it in `do_not_specialize`",
        doubts=[doubt] if doubt else [],
        cause=(fact.frame.function and fact.frame.function.node, *names),
    )
    module, function = fact.frame.module, fact.frame.function
    if fact.attribute == "to" and function and isinstance(fact.node, ast.Attribute):
        finding.help, finding.cause = "use `tl.cast`, which takes both", None
        for call in module.binder.table(function.node).calls:
            if call.func is fact.node:
                given = (
                    source_of(module, n) for n in (fact.node.value, *call.args, *call.keywords)
                )
                code = f"${{triton.language.cast}}({', '.join(given)})"
                finding.fix = Fix("use `tl.cast`", (Edit("replace", module.span(call), code),))
    return finding


@CHECKS.on(ConfinedRead)
def _confined(fact: ConfinedRead) -> Finding:
    region, name = fact.region, fact.name
    finding = Finding(
        CONFINED,
        f"`{name}` is first bound in a runtime `{region.kind}`, and is gone after it",
        "read here",
        [region_mark(region), Mark(fact.frame.module, fact.bound_at, "bound here")],
        f"give `{name}` a value of the same type before the `{region.kind}`",
        "NameError",
        cause=(region.node, name),
    )
    if fact.bound_at is None:
        finding.message = f"`{name}` is the index of a loop that has ended, and has no value"
        finding.help, finding.code = "copy it to a name that is bound before the loop", None
        finding.doubts = [Doubt("warning", "")]
    return finding


@CHECKS.on(TypeChange)
def _type_change(fact: TypeChange) -> Finding:
    before, after, region = f"`{shown(fact.before)}`", f"`{shown(fact.after)}`", fact.region
    marks = [Mark(fact.frame.module, fact.first_at, f"{before} here")]
    if region is None:
        message = f"this function returns both {before} and {after}"
        remedy = "cast one, or put it under `else`: a `return` ends only its own block"
    else:
        message = f"`{fact.name}` changes from {before} to {after} in a runtime `{region.kind}`"
        remedy = "give it one dtype and shape throughout, or use another name"
        marks.append(region_mark(region))
    return Finding(TYPE_CHANGE, message, f"{after} here", marks, remedy, calls=True)
