"""Inline PTX that cannot be assembled."""

from kcheck.dialects.cute.assembly import MisspeltOpcode, OperandCount
from kcheck.dialects.cute.rules.registry import CHECKS, describe
from kcheck.rules.doubts import Doubt
from kcheck.rules.finding import Finding

INVALID_ASSEMBLY = describe(
    "invalid-inline-asm",
    "Inline PTX has a misspelt opcode, or more or fewer operands than constraints",
    """
    Nothing reads the text or the constraints until a kernel that uses them is compiled. A wrong
    opcode then fails in the assembler, a missing operand crashes the compiler, and an operand
    with no constraint is dropped in silence.
    """,
    'llvm.inline_asm(T.f32(), [a.ir_value(), b.ir_value()], "sqrt.approx.f32 $0, $1;", "=f,f")',
    'llvm.inline_asm(T.f32(), [a.ir_value()], "sqrt.approx.f32 $0, $1;", "=f,f")',
)

_DROPPED = Doubt("warning", "it compiles, but the last operand never reaches the instruction")
_NEW_INSTRUCTION = Doubt("warning", "a later version of PTX may have such an instruction")


@CHECKS.on(OperandCount)
def _operands(fact: OperandCount) -> Finding:
    return Finding(
        INVALID_ASSEMBLY,
        f"the assembly has {_count(fact.operands, 'operand')} "
        f"for {_count(fact.inputs, 'input constraint')}",
        "emitted here",
        help="give each operand one constraint, after those of the results",
        doubts=[_DROPPED] * (fact.operands > fact.inputs),
    )


@CHECKS.on(MisspeltOpcode)
def _opcode(fact: MisspeltOpcode) -> Finding:
    return Finding(
        INVALID_ASSEMBLY,
        f"PTX has no instruction `{fact.written}`",
        "in this text",
        help=f"did you mean `{fact.meant}`?",
        doubts=[_NEW_INSTRUCTION],
    )


def _count(number: int, noun: str) -> str:
    return f"{number} {noun}{'s' * (number != 1)}"
