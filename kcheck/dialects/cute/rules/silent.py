"""Code that compiles and does something else than it says, because each body is traced once."""

from kcheck.dialects.cute.facts import Effect, LostWrite, OnceOnly, StaleCapture
from kcheck.dialects.cute.rules.registry import CHECKS, describe
from kcheck.engine.values import origin_of
from kcheck.rules.finding import Finding, Mark, origin_marks, region_mark
from kcheck.semantic.syntax import quoted

LOST = describe(
    "lost-write",
    "A runtime region assigns a name that it does not carry",
    """
    The rewriter knows only the names that a parameter or a plain assignment binds. It misses those
    from nested, starred or `[a, b]` unpacking, from `:=`, and the targets of static loops. A region
    that assigns one of them changes a variable of its own.
    """,
    """
    (low, high), probe = bounds, x[1]
    if probe < low:
        low = probe
    out[0] = low
    """,
    """
    low, high = bounds
    probe = x[1]
    if probe < low:
        low = probe
    out[0] = low
    """,
    "warning",
    "all; from 4.9 also a name that is first bound in a loop over a tuple",
)

EFFECT = describe(
    "trace-time-effect",
    "A Python side effect happens once, while tracing, and not on the device",
    """
    The body of a runtime loop runs once while tracing, and both arms of a runtime `if` do. A
    counter steps once, `next` gives one item, the last arm's write to a Python object wins, and
    `print` shows a placeholder for a runtime value.
    """,
    """
    for i in range(4):
        out[self.next_slot()] = x[i]
    """,
    """
    for i in range_constexpr(4):
        out[self.next_slot()] = x[i]
    """,
    "warning",
)

STATE = describe(
    "uncarried-state",
    "A runtime loop changes an object that it does not carry",
    """
    A loop carries an object only if its own text assigns it or calls a method on its name. One that
    is changed through `f(state)` or `self.state.advance()` is not carried, and every iteration
    starts from the first value.
    """,
    """
    for k in range(k_tiles):
        out[cursor.index] = x[k]
        advance(cursor)
    """,
    """
    for k in range(k_tiles):
        out[cursor.index] = x[k]
        cursor.advance()
    """,
    "warning",
)

STALE = describe(
    "stale-closure",
    "A function made before a runtime region reads a name that the region updates",
    """
    The region works on its own copy of each carried name, and the function still sees the one from
    before. Pass the value as an argument.
    """,
    """
    current = lambda: total
    for i in range(n):
        total += x[i]
        out[i] = current()
    """,
    """
    current = lambda total: total
    for i in range(n):
        total += x[i]
        out[i] = current(total)
    """,
    "warning",
)

_UNROLL = "loop over `range_constexpr`, or keep the state in a local number"
# For each effect: what goes wrong, and the remedy.
_EFFECTS = {
    Effect.COUNTER: ("{} is stepped once while tracing, not once per iteration", _UNROLL),
    Effect.NEXT: ("{} runs once while tracing, however often the device gets here", _UNROLL),
    Effect.GROW: ("{} runs once while tracing, not once per iteration", _UNROLL),
    Effect.GLOBAL: (
        "{} is written while tracing, whichever way the device goes",
        "keep the value in a local name",
    ),
    Effect.BRANCH: (
        "{} is written while tracing, whichever way the device goes",
        "keep the value in a local name",
    ),
}


@CHECKS.on(LostWrite)
def _lost(fact: LostWrite) -> Finding:
    region, name = fact.region, fact.name
    module = region.frame.module
    outcome = "it is unbound when read there" if fact.shadowed else "the write is lost"
    return Finding(
        LOST,
        f"this runtime `{region.kind}` does not carry `{name}`, so {outcome}",
        "assigned here",
        [
            Mark(module, fact.bound_at, "the rewriter does not see this binding"),
            region_mark(region),
            Mark(fact.frame.module, fact.node, "read here"),
        ],
        f"bind `{name}` by a plain assignment before the `{region.kind}`: `{name} = {name}`",
        at=(module, fact.written_at),
        cause=(region.node, name),
    )


@CHECKS.on(OnceOnly)
def _once(fact: OnceOnly) -> Finding:
    if fact.effect is Effect.PRINT:
        return Finding(
            EFFECT,
            "`print` runs while tracing, and shows `?` for a runtime value",
            "prints once, at compile time",
            origin_marks(origin_of(fact.value) if fact.value else None),
            "use `cute.printf`",
        )
    assert fact.region
    marks = [region_mark(fact.region)]
    if fact.effect is Effect.STATE:
        return Finding(
            STATE,
            f"{quoted(fact.node)} changes an object "
            f"that the runtime `{fact.region.kind}` does not carry",
            "every iteration starts from the first value",
            marks,
            "in the loop's own text, call the method on a local name, "
            "or assign the new state to it",
            calls=True,
        )
    message, remedy = _EFFECTS[fact.effect]
    return Finding(
        EFFECT,
        message.format(quoted(fact.node)),
        "happens once",
        marks,
        remedy,
        calls=fact.frame is not fact.region.frame,
    )


@CHECKS.on(StaleCapture)
def _stale(fact: StaleCapture) -> Finding:
    region = fact.region
    return Finding(
        STALE,
        f"this function sees `{fact.name}` as it was before the runtime `{region.kind}`",
        "the old value",
        [region_mark(region), Mark(region.frame.module, fact.written_at, "updated here")],
        f"pass `{fact.name}` as an argument",
        cause=(region.node, fact.name),
        calls=True,
    )
