"""What the checks of calls observe, beside the engine's `BadCall`."""

import ast
from dataclasses import dataclass

from kcheck.engine.closures import Class, Function
from kcheck.engine.facts import BadCall, Fact
from kcheck.host.signatures import Shift
from kcheck.semantic.scopes import Site


@dataclass(frozen=True, eq=False)
class WrittenMisfit(BadCall):
    """A call that cannot fit as it is written, whether or not any trace gets to it."""

    traced_only = False
    may_be_overridden: bool
    is_in_arm: bool
    """Of an `if`."""


@dataclass(frozen=True, eq=False)
class CompiledMisfit(BadCall):
    """A call of a kernel that a factory has compiled."""

    traced_only = False


@dataclass(frozen=True, eq=False)
class CallbackMisfit(BadCall):
    """A call of a parameter or field, and no other call of it fits either."""

    traced_only = False
    argument: Site
    """Where the callee is passed."""


@dataclass(frozen=True, eq=False)
class InheritedMisfit(Fact):
    """`node` is a call on the receiver, in a method that `heir` inherits."""

    heir: Class
    call: BadCall
    is_in_arm: bool


@dataclass(frozen=True, eq=False)
class ShiftedArgument(Fact):
    callee: Function | Class
    shift: Shift


@dataclass(frozen=True, eq=False)
class UnpackedReturn(Fact):
    """`node` is the call."""

    callee: Function
    returned: ast.Return
    length: int
    targets: int
    is_sure: bool
    may_be_overridden: bool
