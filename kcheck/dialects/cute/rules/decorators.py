"""The rewriter finds a function by its decorator's place and spelling."""

from kcheck.diagnostics.model import Edit, Fix
from kcheck.dialects.cute.facts import BadDecorator
from kcheck.dialects.cute.rules.registry import CHECKS, describe
from kcheck.engine.closures import MethodKind
from kcheck.rules.finding import Finding

MISPLACED = describe(
    "misplaced-jit",
    "`@cute.jit` or `@cute.kernel` is not where the rewriter looks for it",
    """
    The decorator must be the innermost; others, such as `@staticmethod`, go above it. Before 4.9
    it must also be spelled as an attribute: `@cute.jit`, not `@jit`.
    """,
    """
    @cute.jit
    @staticmethod
    def clip(value): ...
    """,
    """
    @staticmethod
    @cute.jit
    def clip(value): ...
    """,
    fixable=True,
)


@CHECKS.on(BadDecorator)
def _misplaced(fact: BadDecorator) -> Finding:
    span, role = fact.frame.module.span(fact.node), fact.function.role
    if fact.is_bare_name:
        return Finding(
            MISPLACED,
            f"this release recognises `@cute.{role}`, but not a bare name for it",
            help=f"write `@cute.{role}`",
        )
    fix = Fix(
        "make it the innermost decorator",
        (Edit("sink", span),),
        safe=fact.function.binding is not MethodKind.INSTANCE,
    )
    return Finding(
        MISPLACED,
        f"`@cute.{role}` must be the innermost decorator of `{fact.function.name}`",
        help="move it directly above the `def`",
        fix=fix,
    )
