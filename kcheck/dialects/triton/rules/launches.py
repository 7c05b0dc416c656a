"""Launches, and the decorators that take part in them."""

from kcheck.dialects.triton.facts import BadLaunch, Naming, Refusal, Refused, UnknownParameter
from kcheck.dialects.triton.rules.registry import CHECKS, describe, on, word
from kcheck.engine.facts import Misfit, Mismatch
from kcheck.rules import calls
from kcheck.rules.doubts import Doubt
from kcheck.rules.finding import Finding, Mark
from kcheck.rules.specialisations import misfit_words
from kcheck.semantic.syntax import parameters
from kcheck.support.spelling import suggestions

MISMATCH = describe(
    "call-mismatch",
    "The arguments of a launch or a call do not fit the function's parameters",
    """
    `kernel[grid](...)` binds as Python does, after each decorator has added its keywords. Any other
    keyword must be an option of a backend. One of AMD's is a note in a file that shows no sign
    of knowing about AMD. A config always supplies `num_warps`, `num_stages` and `num_ctas`, so a
    launch of a tuned kernel cannot. Nothing is reported of a launch through a decorator that is not
    Triton's.
    """,
    "kernel[grid](x, n, num_warp=2)",
    "kernel[grid](x, n, num_warps=2)",
)

PARAMETER = describe(
    "unknown-parameter",
    "A tuner, a heuristic or a grid function names something that the kernel is not given",
    """
    `key`, `reset_to_zero` and `restore_value` list parameters of the kernel. Before 3.9 a wrong
    name in `key` is ignored, so the kernel is never tuned again for it: that is a warning. A
    heuristic sees the arguments, and what the decorators above it supply. A grid function sees all
    parameters.
    """,
    """
    @triton.heuristics({"EVEN": lambda args: args["n"] % args["BLOCK"] == 0})
    @triton.autotune(configs, key=["n"])
    """,
    """
    @triton.autotune(configs, key=["n"])
    @triton.heuristics({"EVEN": lambda args: args["n"] % args["BLOCK"] == 0})
    """,
)

NEVER_LAUNCHED = describe(
    "kernel-never-launched",
    "The host calls a jit function with no grid",
    "Only another jit function can call one. The host launches it, with a grid in brackets.",
    "kernel(x, n, BLOCK=64)",
    "kernel[(triton.cdiv(n, 64),)](x, n, BLOCK=64)",
)

calls.register(CHECKS, MISMATCH, unpacking=MISMATCH)
word(
    MISMATCH,
    {
        Refusal.ARGUMENT_TYPE: (
            "`{0}` gets a {1}, which only a `tl.constexpr` parameter takes",
            "annotate the parameter `tl.constexpr`",
        ),
        Refusal.GRID: ("the grid is a number, and must be a tuple", "write `(n,)`"),
        Refusal.WARPS: ("`num_warps` is {0}, which is not a power of two", "round it"),
    },
    calls=False,
)
word(
    NEVER_LAUNCHED,
    {
        Refusal.CALLED_FROM_HOST: (
            "`{0}` is called outside a kernel",
            "launch it as `{0}[grid](...)`",
        )
    },
    calls=False,
)


def _suggestion(name: str, known: list[str]) -> str | None:
    return next((f"did you mean `{other}`?" for other in suggestions(name, known)), None)


@on(Refusal.AMD_OPTION)
def _amd_option(fact: Refused) -> Finding:
    return Finding(
        MISMATCH,
        f"`{fact.details[0]}` is an option of the AMD backend, which the CUDA backend refuses",
        help="pass it only on AMD's GPUs, or set the capability `amd-options`",
        doubts=[Doubt("note", "the code may well be for AMD's GPUs alone")],
    )


@on(Refusal.ARITY)
def _arity(fact: Refused) -> Finding:
    name, mismatch = fact.details
    assert isinstance(mismatch, Mismatch)
    return Finding(MISMATCH, f"`{name}` {misfit_words(mismatch, False)}")


@CHECKS.on(BadLaunch)
def _bad_launch(fact: BadLaunch) -> Finding:
    kernel, mismatch = fact.kernel, fact.mismatch
    remedy = "make the arguments fit the parameters"
    if mismatch.misfit is Misfit.UNKNOWN_KEYWORD:
        known = [*(p.arg for p in parameters(kernel.node)), "num_warps", "num_stages", "num_ctas"]
        remedy = _suggestion(mismatch.names[0], known) or "it is no option of a backend either"
    elif fact.by_config:
        remedy = "a decorator of the kernel supplies it, so leave it out"
    return Finding(
        MISMATCH,
        f"`{kernel.name}` {misfit_words(mismatch, False)}",
        marks=[Mark(kernel.module, kernel.node, "defined here")],
        help=remedy,
        at=fact.place,
        cause=(fact.place[1], mismatch),
    )


@CHECKS.on(UnknownParameter)
def _unknown_parameter(fact: UnknownParameter) -> Finding:
    name, kernel = fact.name, fact.kernel
    message = f"`{fact.naming}` names `{name}`, which is no parameter of `{kernel.name}`"
    remedy = _suggestion(name, list(fact.known))
    if fact.naming in (Naming.HEURISTIC, Naming.GRID):
        message = f"a {fact.naming} of `{kernel.name}` reads `{name}`, which it is not given"
    if fact.naming is Naming.HEURISTIC and name in kernel.outline.keywords:
        remedy = "pass it in the launch, or put the heuristics below the decorator that supplies it"
    return Finding(
        PARAMETER,
        message,
        help=remedy,
        at=(fact.module, fact.node),
        doubts=[Doubt("warning", "this release ignores it")] if fact.is_ignored else [],
        cause=(fact.node, name),
    )
