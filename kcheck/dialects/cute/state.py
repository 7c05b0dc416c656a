"""What the CuTe dialect keeps beside the interpreter's own state."""

import ast
from collections.abc import Callable
from functools import reduce
from typing import NamedTuple

from kcheck.api.table import Entry
from kcheck.dialects.cute import numeric
from kcheck.dialects.cute.facts import KernelCall, Kind, Uncarried
from kcheck.dialects.cute.rewriter.plans import Needs, Plan
from kcheck.dialects.release import Release
from kcheck.engine.arguments import Call
from kcheck.engine.closures import Field, Frame, Function
from kcheck.engine.python.interpreter import Interpreter
from kcheck.engine.regions import Region
from kcheck.engine.types import Tensor
from kcheck.engine.values import Mutable, Storage, Value
from kcheck.logic.bdd import TRUE, Cond
from kcheck.logic.tags import Tag
from kcheck.options import Options
from kcheck.semantic.modules import Module


class Role(Tag):
    JIT = "jit"
    KERNEL = "kernel"


ROLES = {
    f"cutlass.cute.{prefix}{role}": role
    for prefix in ("", "experimental.", "arch.BaseDSL.", "nvgpu.warp.CuTeDSL.")
    for role in Role
}
"""By canonical name. The last two are those of `CuTeDSL.jit` and `CuTeDSL.kernel`, by release."""
USER_OP = "cutlass.dsl_user_op"


class Decorator(NamedTuple):
    node: ast.expr
    name: str


class RankUse(NamedTuple):
    """A coordinate of some length was applied to a tensor."""

    rank: int
    pc: Cond
    module: Module
    node: ast.AST


class Launcher(Storage):
    """What becomes of the result of a kernel call."""

    launch: Call | None = None
    launched_in: Frame | None = None
    escaped = False
    """It went to code that is not followed."""

    def __init__(self, call: KernelCall) -> None:
        self.call = call


class CuteState:
    def __init__(self, release: Release, options: Options) -> None:
        self.release = release
        self.architecture = options.architecture
        self._own_decorators = {
            Role.JIT: options.jit_decorators,
            Role.KERNEL: options.kernel_decorators,
        }
        self.decorators: dict[ast.AST, Decorator] = {}
        """The one that gives each function its role."""
        self.plan = Plan()
        """The plans of all the functions entered so far, in one."""
        self.tests: dict[ast.AST, Value] = {}
        """The latest value of the test of each plain `if`."""
        self.unsettled_tests: dict[ast.AST, Module] = {}
        """The tests that some trace did not find static."""
        self.entry_points: dict[ast.AST, Module] = {}
        """The jit functions that host code was seen to call or compile."""
        self.next_frontend_entries: dict[ast.AST, Module] = {}
        self.given_sizes: dict[str, Function | None] = {}
        """By path and name, the kernels that a caller with arguments of its own has reached. None
        if that was in another interpreter."""
        self.properties: dict[tuple[Value, str], Value] = {}
        """The properties of the library's objects that have been read."""
        self.advanced_in: dict[Mutable, Region | None] = {}
        """For an iterator, the runtime branch in which it was last advanced."""
        self.arrays: dict[Value, Tensor] = {}
        """What is known of the symbols that stand for NumPy's and PyTorch's arrays."""
        self.patched: dict[str, bool] = {}
        """Whether imported code gives the library an attribute of this name."""
        self.begin()

    def begin(self) -> None:
        """Another entry point is about to be run."""
        self.loop_head: ast.AST | None = None
        """What the latest rewritten `for` loops over."""
        self.next_frontend = False
        self.rank_uses: dict[Value, list[RankUse]] = {}
        """For the tensors whose rank is not known otherwise."""
        self.has_divisors = False
        """The compiler may have been told what divides some runtime integer."""
        self.has_compiled = False
        """The run has called the compiler, so no trace is around it."""
        self.has_own_context = False
        """It has made a context of the IR, in which plain code can build layouts."""
        self.launchers: dict[KernelCall, Launcher] = {}
        self.ignored_static_fields: dict[str, Field] = {}
        """Those whose `Constexpr` is a string, which the release does not evaluate."""

    def meets(self, needs: Needs) -> bool:
        return all(self.release.has(capability) == is_had for capability, is_had in needs)

    def role_of(self, decorator: str) -> Role | None:
        if role := ROLES.get(decorator):
            return role
        for role, own in self._own_decorators.items() if decorator else ():
            if any(
                f".{a}".endswith(f".{b}")
                for name in own
                for a, b in ((name, decorator), (decorator, name))
            ):
                return role
        return None

    def is_math(self, name: str) -> bool:
        entry = self.release.entry(f"cutlass.cute.math.{numeric.short(name)}")
        return entry is not None and entry.name == name

    def plain_library_class(self, name: str) -> Uncarried | None:
        """What an instance of the class is, if a region cannot carry it."""
        return self.release.ask(_plain_class, name)


CuteInterpreter = Interpreter[CuteState]


def on_releases(ev: CuteInterpreter, needs: Needs) -> Cond:
    return reduce(ev.logic.both, (ev.dsl.release.when(*need) for need in needs), TRUE)


def _plain_class(lookup: Callable[[str], Entry | None], name: str) -> Uncarried | None:
    entry = lookup(name)
    if entry is None or entry.kind != "class" or entry.traits - {"enum"}:
        return None
    if any(base == "abc.ABC" or base.startswith(("builtins.", "typing.")) for base in entry.bases):
        return None
    return Uncarried(Kind.ENUM_MEMBER if entry.traits else Kind.PLAIN_INSTANCE, numeric.short(name))
