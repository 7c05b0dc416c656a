"""A region's body is a function of its own: what it binds or computes does not outlive it."""

from kcheck.dialects.cute.facts import Capture, EscapedRead, RegionLocalRead
from kcheck.dialects.cute.rules.registry import CHECKS, describe, make_static
from kcheck.engine.regions import RegionKind
from kcheck.rules.finding import Finding, Mark, region_mark
from kcheck.semantic.syntax import quoted

LOCAL = describe(
    "region-local-name",
    "A name that is first bound in a runtime region is read outside it",
    """
    A region hands back only the names that were bound before it. Any other is gone afterwards,
    even if both arms bind it, and so is a loop's index. Every `if` whose whole test is not a call
    of `const_expr` is a region: `not const_expr(a)` and `if flag:` are too.
    """,
    """
    if tidx < seqlen:
        score = mX[tidx]
    else:
        score = Float32(-1e30)
    mO[tidx] = score
    """,
    """
    score = Float32(-1e30)
    if tidx < seqlen:
        score = mX[tidx]
    mO[tidx] = score
    """,
    fixable=True,
)

FALLTHROUGH = describe(
    "global-fallthrough",
    "A name that is bound only in a runtime region is read after it, and a global answers",
    """
    The region's binding is gone afterwards, so Python finds the module's variable of that name.
    The kernel compiles, and ignores the assignment.
    """,
    """
    gain = 1.0

    @cute.jit
    def scale(x: cute.Tensor):
        if x[0] > 0.0:
            gain = 2.0
        x[0] *= gain
    """,
    """
    @cute.jit
    def scale(x: cute.Tensor):
        gain = 1.0
        if x[0] > 0.0:
            gain = 2.0
        x[0] *= gain
    """,
    "warning",
)

ESCAPED = describe(
    "escaped-region-value",
    "A runtime value is used outside the region that computed it",
    """
    A value leaves a region only in a carried name. One that leaves through an attribute of an
    object that is not carried, such as `self`, or from a `with elect_one()` block, does not exist
    where it is used, and the compiler stops with an internal error.
    """,
    """
    with cute.arch.elect_one():
        ticket = mIdx[0]
    mO[ticket] = 1.0
    """,
    """
    ticket = mIdx[0]
    with cute.arch.elect_one():
        mO[ticket] = 1.0
    """,
)

CAPTURE = describe(
    "closure-capture",
    "A nested function that captures a value is called in a runtime region",
    """
    A `def` that is made before a region and called by name in it may capture only functions and
    modules: not a tensor, not `self`, not a static number. Pass the value as an argument, or bind
    it as a default argument.
    """,
    """
    def load_tile(k):
        return gA[k]

    for k in range(k_tiles):
        gC[k] = load_tile(k)
    """,
    """
    def load_tile(k, gA=gA):
        return gA[k]

    for k in range(k_tiles):
        gC[k] = load_tile(k)
    """,
    releases="all; before 4.5 a captured function is refused too",
)


@CHECKS.on(RegionLocalRead)
def _local(fact: RegionLocalRead) -> Finding:
    region, name = fact.region, fact.name
    fix = make_static(region) if region.kind is RegionKind.IF else None
    marks = [region_mark(region), Mark(region.frame.module, fact.bound_at, "bound only inside it")]
    remedy = (
        fix.title
        if fix
        else f"bind `{name}` before the `{region.kind}`, with the type that it gets inside"
    )
    if fact.outer:
        message = (
            f"`{name}` is the module's variable here, "
            f"not the one that the runtime `{region.kind}` binds"
        )
        return Finding(
            FALLTHROUGH, message, "reads the global", marks, remedy, cause=(region.node, name)
        )
    message = f"`{name}` does not exist outside the runtime `{region.kind}` that binds it"
    if region in fact.regions and not region.arm:
        message = f"`{name}` is not bound yet: this runtime `{region.kind}` starts without it"
    return Finding(
        LOCAL,
        message,
        "read here",
        marks,
        remedy,
        "NameError",
        fix,
        cause=region.node if fix else (region.node, name),
    )


@CHECKS.on(EscapedRead)
def _escaped(fact: EscapedRead) -> Finding:
    return Finding(
        ESCAPED,
        f"{quoted(fact.node)} is used outside the `{fact.region.kind}` that computed it",
        "used here",
        [
            region_mark(fact.region),
            Mark(fact.module, fact.stored_at, "stored here, and not carried out"),
        ],
        "compute it before the block"
        if fact.region.kind is RegionKind.WITH
        else f"keep it in a local name that is bound before the `{fact.region.kind}` "
        "and assigned in it",
        "INTERNAL",
        cause=fact.stored_at,
    )


@CHECKS.on(Capture)
def _capture(fact: Capture) -> Finding:
    name = fact.use.id
    return Finding(
        CAPTURE,
        f"`{fact.function.name}` captures `{name}`, "
        f"so it cannot be called in a runtime `{fact.region.kind}`",
        "called here",
        [
            Mark(fact.holder.module, fact.use, f"captured by `{fact.holder.name}`"),
            region_mark(fact.region),
        ],
        f"pass `{name}` as an argument, or bind it as a default: `{name}={name}`",
        "SCOPE_CLOSURE_CAPTURE",
        cause=fact.function.node,
    )
