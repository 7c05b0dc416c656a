"""Inline PTX: whether its operands, constraints and text agree."""

import ast
import re
from dataclasses import dataclass
from difflib import get_close_matches

from kcheck.dialects.cute.state import CuteInterpreter
from kcheck.engine.arguments import Call
from kcheck.engine.facts import Fact
from kcheck.engine.protocols import Listener
from kcheck.engine.values import Const, Seq, Value

_INSTRUCTIONS = """
abs activemask add addc alloca and applypriority atom bar barrier bfe bfi bfind bmsk bra brev brkpt
brx call clusterlaunchcontrol clz cnot copysign cos cp createpolicy cvt cvta discard div dp2a dp4a
elect ex2 exit fence fma fns getctarank griddepcontrol isspacep istypep ld ldmatrix ldu lg2 lop3 mad
mad24 madc mapa match max mbarrier membar min mma mov movmatrix mul mul24 multimem nanosleep neg not
or pmevent popc prefetch prefetchu prmt rcp red redux rem ret rsqrt sad selp set setmaxnreg setp shf
shfl shl shr sin slct sqrt st stackrestore stacksave stmatrix sub subc suld suq sured sust szext
tanh tcgen05 tensormap testp tex tld4 trap txq vabsdiff vabsdiff2 vabsdiff4 vadd vadd2 vadd4 vavrg2
vavrg4 vmad vmax vmax2 vmax4 vmin vmin2 vmin4 vote vset vset2 vset4 vshl vshr vsub vsub2 vsub4 wgmma
wmma xor
"""
_OPCODES = _INSTRUCTIONS.split()
_COMMENT = re.compile(r"//[^\n]*|/\*.*?\*/", re.DOTALL)
# After any braces, labels and predicate; a modifier must follow.
_OPCODE = re.compile(r"(?:^|;)(?:[\s{}]|[\w$%]+:(?!:)|@!?[\w$%]+\s)*([a-z]\w*)\.")


@dataclass(frozen=True, eq=False)
class OperandCount(Fact):
    traced_only = True
    operands: int
    inputs: int
    """The constraints that are neither outputs nor clobbers."""


@dataclass(frozen=True, eq=False)
class MisspeltOpcode(Fact):
    traced_only = True
    written: str
    meant: str


class Assembly(Listener):
    def __init__(self, ev: CuteInterpreter) -> None:
        self._ev = ev

    def library_called(
        self, name: str, receiver: Value | None, call: Call, result: Value | None
    ) -> None:
        if not name.endswith(".llvm.inline_asm") or call.open:
            return
        operands, text = call.get(1, "operands_"), call.get(2, "asm_string")
        inputs = _inputs(call.get(3, "constraints"))
        if type(operands) is Seq and not operands.open and inputs is not None:
            if len(operands.items) != inputs:
                self._ev.record(OperandCount(call.node, len(operands.items), inputs))
        if type(text) is Const and isinstance(text.value, str):
            self._check_opcodes(text.value, call.node_of(text, "asm_string"))

    def _check_opcodes(self, text: str, node: ast.AST) -> None:
        """PTX gains instructions, so only a near miss of a known one counts."""
        for written in _OPCODE.findall(_COMMENT.sub("", text)):
            if written not in _OPCODES:
                swapped = [known for known in _OPCODES if sorted(known) == sorted(written)]
                if near := swapped or get_close_matches(written, _OPCODES, 1, 0.85):
                    self._ev.record(MisspeltOpcode(node, written, near[0]))


def _inputs(constraints: Value | None) -> int | None:
    if type(constraints) is not Const or not isinstance(constraints.value, str):
        return None
    if "*" in constraints.value or "+" in constraints.value:
        return None
    parts = (part.strip() for part in constraints.value.split(","))
    return sum(bool(part) and part[0] not in "=~" for part in parts)
