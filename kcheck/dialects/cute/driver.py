"""The evaluator for CuTe DSL: each hook of the engine, handed to the module that knows."""

import ast
from collections.abc import Callable, Mapping
from functools import cache
from typing import NamedTuple, TypeVar

from kcheck.api.table import Entry, table
from kcheck.dialects.cute import boundaries, capabilities, numeric, patches, tensors
from kcheck.dialects.cute.facts import (
    BadDecorator,
    Capture,
    EscapedRead,
    JoinMismatch,
    KernelCall,
    LostWrite,
    OnceOnly,
    PythonRange,
    Refused,
    StaleCapture,
    TensorTruth,
    Uncarriable,
)
from kcheck.dialects.cute.library import dispatch, operations
from kcheck.dialects.cute.library.effects import Effects
from kcheck.dialects.cute.regions import closures, control, scan, uncarried
from kcheck.dialects.cute.regions.plans import Needs, Plan
from kcheck.engine.facts import Demand, Fact, NoneUsed, UnboundRead
from kcheck.engine.frames import Call, Frame, Scope
from kcheck.engine.python import objects
from kcheck.engine.python.declarations import Declared
from kcheck.engine.python.interpreter import Evaluator
from kcheck.engine.symbols import MURKY
from kcheck.engine.values import (
    RUNTIME,
    STATIC,
    UNKNOWN,
    External,
    Function,
    Instance,
    Mutable,
    Origin,
    Range,
    Staged,
    Sym,
    Value,
    origin_of,
)
from kcheck.logic.bdd import FALSE, TRUE, Cond
from kcheck.semantic.modules import Module
from kcheck.semantic.project import Project

_Fact = TypeVar("_Fact", bound=Fact)
_ROLES = {
    f"cutlass.cute.{prefix}{role}": role
    for prefix in ("", "experimental.")
    for role in ("jit", "kernel")
}
_USER_OP = "cutlass.dsl_user_op"
_CONSTANTS = {"cutlass.cute.arch.WARP_SIZE": 32}


class Settings(NamedTuple):
    release: str
    overrides: Mapping[str, bool] = {}
    jit_decorators: tuple[str, ...] = ()
    kernel_decorators: tuple[str, ...] = ()


class CuteEvaluator(Evaluator):
    static_marker = "cutlass.Constexpr"

    def __init__(self, project: Project, module: Module, settings: Settings) -> None:
        self.settings = settings
        self._capabilities = capabilities.of(settings.release)
        self.consulted: set[str] = set()
        """The capabilities that the outcome depends on."""
        self.plan = Plan()
        """The plans of all the functions entered so far, in one."""
        self._planned: dict[ast.AST, Plan] = {}
        self.tests: dict[ast.AST, Value] = {}
        """The latest value of the test of each plain `if`."""
        self.unsettled_tests: dict[ast.AST, Module] = {}
        """The tests that some trace did not find static."""
        self.entry_points: set[ast.AST] = set()
        """The jit functions that host code was seen to call or compile."""
        self.next_frontend_entries: set[ast.AST] = set()
        super().__init__(project, module)
        self.expressions[ast.BoolOp] = operations.run_boolean
        self.statements[ast.If] = control.run_if
        self.statements[ast.For] = control.run_for
        self.statements[ast.While] = control.run_while
        self.statements[ast.With] = control.run_with

    def begin(self) -> None:
        super().begin()
        self.effects_on_buffers = Effects(self)
        self.on_host = False
        """What runs outside a trace surely is host code, not a helper of some traced function."""
        self.loop_head: ast.AST | None = None
        """What the latest rewritten `for` loops over."""
        self.crossing = False
        """The next jit function to be entered is called from the host."""
        self.next_frontend = False
        self._refused: set[ast.AST] = set()

    def has(self, capability: str) -> bool:
        self.consulted.add(capability)
        return self.settings.overrides.get(capability, capability in self._capabilities)

    def meets(self, needs: Needs) -> bool:
        return needs is None or self.has(needs[0]) == needs[1]

    def entry(self, name: str) -> Entry | None:
        """What the target release has under a dotted name."""
        return _entry(name, self.settings.release)

    def is_math(self, name: str) -> bool:
        entry = self.entry(f"cutlass.cute.math.{numeric.short(name)}")
        return entry is not None and entry.name == name

    def plain_library_class(self, name: str) -> str | None:
        """A description of the class's instances, if a region cannot carry them."""
        entry = self.entry(name)
        if entry is None or entry.kind != "class" or entry.traits - {"enum"}:
            return None
        if any(
            base == "abc.ABC" or base.startswith(("builtins.", "typing.")) for base in entry.bases
        ):
            return None
        short = numeric.short(name)
        return (
            f"a member of the enum `{short}`"
            if entry.traits
            else f"an instance of the plain class `{short}`"
        )

    def overlooks_static(self, field: objects.Field) -> bool:
        """Whether the release does not see that a field is annotated `Constexpr`."""
        return False

    def role_of(self, decorator: str) -> str | None:
        if role := _ROLES.get(decorator):
            return role
        for role, own in (
            ("jit", self.settings.jit_decorators),
            ("kernel", self.settings.kernel_decorators),
        ):
            if decorator and any(
                f".{a}".endswith(f".{b}")
                for name in own
                for a, b in ((name, decorator), (decorator, name))
            ):
                return role
        return None

    def computed(self, operator: str, operands: list[Value], result: Staged, node: ast.AST) -> None:
        """A scalar was made by an operator, by a `cast`, or by the named library function."""

    def record(self, fact: _Fact, when: Cond = TRUE, since: Cond | None = None) -> _Fact:
        unmodelled = self.next_frontend or self.settings.overrides.get("next-frontend", False)
        if unmodelled and not _holds_in_next_frontend(fact, self.frame):
            when = FALSE
        return super().record(fact, when, since)

    def assume(self, cond: Cond) -> None:
        """A `raise` in a region is refused, not run, so it rules nothing out."""
        if cond or not any(r.frame is self.frame and r.kind != "with" for r in self.regions):
            super().assume(cond)

    def conclude(self) -> list[Fact]:
        for fact in self.facts:
            if isinstance(fact, Refused) and fact.construct:
                fact.test = self.tests.get(fact.construct)
        return self.facts

    def library_object(self, name: str) -> Value | None:
        owner, _, attribute = name.rpartition(".")
        if numeric.is_dtype(owner) or owner == numeric.FLOAT:
            if attribute == "width" and (width := numeric.width(owner)):
                return self.symbols.const(width)
            if attribute in ("zero", "inf", "nan") and owner != numeric.BOOLEAN:
                return self.symbols.const(
                    (float if "Float" in owner else int)(0 if attribute == "zero" else attribute)
                )
        entry = self.entry(name)
        if entry is None:
            return External(name) if name in _ROLES else None
        if entry.name in _CONSTANTS:
            return self.symbols.const(_CONSTANTS[entry.name])
        if entry.kind == "property":
            return self.symbols.unknown(name, STATIC)
        return External(entry.name)

    def decorate(self, function: Function, decorator: str, node: ast.expr) -> bool:
        role = self.role_of(decorator)
        if role is None:
            if decorator == _USER_OP:
                function.supplied = ("loc", "ip")
            return decorator == _USER_OP
        function.role = role
        function.rewritten = not any(
            keyword.arg == "preprocess" and getattr(keyword.value, "value", True) is False
            for keyword in getattr(node, "keywords", ())
        )
        self.memo["decorator", function.node] = node, decorator
        return True

    def check_decorators(self, function: Function) -> None:
        node, name = self.memo.get(("decorator", function.node), (None, ""))
        if name not in _ROLES or not function.rewritten or function.outline.is_abstract:
            return
        if node is not getattr(function.node, "decorator_list", [])[-1]:
            descriptor = function.binding != "method"
            if descriptor or not self.has("inner-decorator-allowed"):
                self.record(BadDecorator(node, function, "not innermost"))
        elif type(getattr(node, "func", node)) is ast.Name and not self.has("bare-jit-name"):
            self.record(BadDecorator(node, function, "bare name"))

    def declared_value(self, declared: Declared, seed: Sym) -> Value | None:
        name = declared.name
        if name == "builtins.type":
            inner = declared.items[0].name if declared.items else ""
            if inner == numeric.NUMERIC or numeric.is_dtype(inner):
                seed.stage, seed.kind = STATIC, "dtype"
            return None
        entry = self.entry(name)
        if (
            entry is None
            or entry.kind != "class"
            or (declared.static and "numeric" in entry.traits)
        ):
            return None
        if "numeric" in entry.traits:
            if not numeric.is_dtype(name) or seed.stage == STATIC:
                return None
            stage = UNKNOWN  # annotations are not enforced, and a Python number is often passed
        else:
            stage = (
                RUNTIME if name in (tensors.TENSOR, tensors.VECTOR, tensors.POINTER) else UNKNOWN
            )
        if "enum" in entry.traits and not self.plain_library_class(name):
            return None
        assert declared.module and declared.node
        origin = Origin(
            declared.module, declared.node, f"annotated `{numeric.short(name)}`", "declared"
        )
        made = Staged(name, stage, origin, seed.sources, self.epoch)
        made.tag = seed
        if "protocol" in entry.traits and stage == UNKNOWN:
            made.detail = object()
        return made

    def call_function(self, function: Function, call: Call) -> Value:
        return boundaries.call_function(self, function, call)

    def enter(self, frame: Frame, call: Call) -> None:
        function = frame.function
        assert function
        boundaries.doubt_annotations(self, frame)
        boundaries.enter(self, frame, call)
        node = function.node
        if not function.rewritten or not isinstance(node, ast.FunctionDef):
            return
        if node not in self.plan.locals:
            plan = self._planned[node] = scan.plan_of(
                function.module, node, self._folds(function.module)
            )
            self.plan.regions.update(plan.regions)
            self.plan.python_ifs.update(plan.python_ifs)
            self.plan.folded.update(plan.folded)
            self.plan.locals.update(plan.locals)
            self.plan.bound.update(plan.bound)
            self.plan.tested.update(plan.tested)
        frame.locals = self.plan.locals[node]
        if self.plan.tested[node]:
            boundaries.trust_annotations(self, frame, self.plan.tested[node])
        if node in self._planned and node not in self._refused:
            self._refused.add(node)
            caller, self.frame = self.frame, frame
            for refusal in self._planned[node].refusals:
                if self.meets(refusal.needs):
                    self.record(Refused(refusal.node, refusal.what, refusal.region))
            self.frame = caller

    def _folds(self, module: Module) -> Callable[[], bool]:
        def answer() -> bool:
            name = "folds-const-expr-operands"
            if name in self.settings.overrides:
                return self.settings.overrides[name]
            paths = module.path, self.module.path
            return any(self.project.ask(patches.folds_const_expr, path) for path in paths)

        return answer

    def call_library(self, callee: Value, call: Call) -> Value | None:
        return dispatch.call(self, callee, call)

    def call_method(self, receiver: Value, name: str, call: Call) -> Value | None:
        return dispatch.call_method(self, receiver, name, call)

    def library_attribute(self, owner: Value, name: str, node: ast.AST) -> Value | None:
        return dispatch.attribute(self, owner, name, node)

    def load_item(self, owner: Value, index: Value, node: ast.AST) -> Value | None:
        if type(owner) is External:
            return owner if owner.name == "cutlass.cute.compile" else None
        return tensors.load(self, owner, index, node)

    def store_item(self, owner: Value, index: Value, value: Value, node: ast.AST) -> None:
        if isinstance(owner, Staged):
            self.effects_on_buffers.store(owner, index, node)
        if isinstance(value, Staged) and value.storage:
            self.escape(value, node)

    def operate(self, operator: str, operands: list[Value], node: ast.AST) -> Value | None:
        return operations.operate(self, operator, operands, node)

    def demand(self, value: Value, node: ast.AST, use: str) -> None:
        if not (use == "truth" and tensors.is_tensor(value)):  # to plain Python it is true
            super().demand(value, node, use)

    def test_at_runtime(self, value: Value, node: ast.AST) -> None:
        if getattr(value, "type", None) in (tensors.TENSOR, tensors.VECTOR):
            self.record(TensorTruth(node, value))

    def is_number(self, value: Value) -> bool:
        if isinstance(value, Staged):
            return value.type in numeric.TYPES and not value.tag and not value.sources & MURKY
        return super().is_number(value)

    def is_distinct(self, value: External) -> bool:
        entry = self.entry(value.name)
        return entry.kind != "constant" if entry else super().is_distinct(value)

    def is_instance(self, value: Value, cls: str) -> bool | None:
        own = self.entry(getattr(value, "type", None) or "")
        if cls in ("builtins.int", "builtins.float", "builtins.bool", "builtins.str"):
            return False if own or value.stage == RUNTIME else None
        if own and own.name == numeric.NUMERIC and cls in (tensors.TENSOR, tensors.VECTOR):
            return False
        if own is None or own.name in (numeric.NUMERIC, numeric.FLOAT):
            return None
        if cls == own.name or cls in own.bases:
            return True
        wanted = self.entry(cls)
        exact = numeric.is_dtype(own.name) or own.name in (tensors.TENSOR, tensors.VECTOR)
        if cls.startswith("builtins.") or (
            exact and wanted and (numeric.is_dtype(cls) or cls in (tensors.TENSOR, tensors.VECTOR))
        ):
            return False
        return None

    def iterate(self, value: Staged | Range, node: ast.AST) -> None:
        if isinstance(value, Staged):
            if (value.type == tensors.TENSOR and not value.tag) or (
                value.type == tensors.TENSOR
                and self.frame.function
                and self.frame.function.role == "kernel"
            ):
                self.record(Refused(node, "tensor loop"), since=TRUE)
        elif (
            value.maker != "builtins.range"
            and self.tracing
            and not (
                value.maker == "cutlass.range_constexpr"
                and (self.frame.rewritten or self.has("plain-range-constexpr"))
            )
        ):
            self.record(PythonRange(node, value.maker))

    def mutate(self, owner: Mutable, key: object, value: Value | None, node: ast.AST) -> None:
        if isinstance(value, Staged) and value.type == boundaries.LAUNCHER:
            self.escape(value, node)
        if self.regions:
            uncarried.note_change(self, owner, key, value, node)

    def load_field(self, owner: Instance, name: str) -> None:
        uncarried.note_read(self, owner, name)

    def load_captured(self, scope: Scope, name: str, node: ast.AST) -> None:
        closures.check_stale(self, scope, name, node)

    def load_undefined(self, node: ast.Name) -> None:
        function = self.frame.function
        if function and (site := self.plan.bound.get(function.node, {}).get(node.id)):
            self.record(UnboundRead(node, node.id, site, in_region=True))

    def store_captured(self, scope: Scope, name: str, node: ast.AST) -> None:
        uncarried.note_captured_write(self, scope, name, node)

    def escape(self, value: Staged, node: ast.AST) -> None:
        if isinstance(value.storage, KernelCall):
            value.storage.escaped = True
        else:
            self.effects_on_buffers.escape(value, node)


@cache
def _entry(name: str, release: str) -> Entry | None:
    return table("cute").lookup(name, release) if name.startswith("cutlass") else None


def _holds_in_next_frontend(fact: Fact, frame: Frame) -> bool:
    """`FrontendNext` carries any object, promotes nothing, and rewrites parts of plain helpers."""
    if isinstance(fact, Demand):
        origin = origin_of(fact.value)
        return frame.rewritten and not (origin and any(s.kind == "carried" for s in origin.steps()))
    if isinstance(fact, NoneUsed):
        return not fact.dead_arm
    if isinstance(fact, EscapedRead):
        return fact.region.kind == "with"
    return not isinstance(
        fact, (Uncarriable, JoinMismatch, Capture, StaleCapture, LostWrite, OnceOnly)
    )
