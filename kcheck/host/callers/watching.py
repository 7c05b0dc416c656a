"""Runs one caller, and tells of each call that it makes of a function or a class."""

import ast
from collections.abc import Callable, Collection, Sequence
from typing import NamedTuple

from kcheck.engine import closures
from kcheck.engine.arguments import Call
from kcheck.engine.closures import Class, Frame, Function, Instance
from kcheck.engine.entries import Definition, Entries, script
from kcheck.engine.protocols import Listener
from kcheck.engine.python import calls, objects
from kcheck.engine.python.interpreter import Interpreter
from kcheck.engine.state import Phase
from kcheck.engine.values import External, Partial, Value
from kcheck.host.callers.defaults import Defaults
from kcheck.host.callers.families import Family
from kcheck.host.callers.semantics import HostSemantics
from kcheck.semantic import syntax
from kcheck.semantic.modules import Module
from kcheck.semantic.scopes import Scope, Site

_STATEMENTS_FOR_HELPERS = 500
"""After this many, only small functions and those that lead to the target are followed."""
_SMALL, _LARGE = 8, 150
"""In statements. A large function that is called on the way has other business."""
_UNRUN = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef, ast.Import, ast.ImportFrom)


class Target(NamedTuple):
    """A function whose calls are wanted; with none, the instances that are made of some classes."""

    function: Scope | None
    family: Family | None
    """For a method, those whose instances have it."""

    @property
    def name(self) -> str | None:
        return getattr(self.function.node, "name", None) if self.function else None

    @property
    def is_found_by_instances(self) -> bool:
        return self.name in (None, "__init__", "__call__")


class Meeting(NamedTuple):
    host: HostSemantics
    module: Module
    call: ast.AST
    function: Function | None
    arguments: dict[str, Value]
    instance: Instance | None = None


class Watch(Listener):
    """One run. `sites` refer to the target, or to the functions that lead `through` to it."""

    def __init__(
        self,
        semantics: HostSemantics,
        target: Target,
        sites: Sequence[Site],
        through: Collection[ast.AST],
        report: Callable[[Meeting], None],
    ) -> None:
        self.ev, self.semantics = semantics.ev, semantics
        self.target = target
        self._node = target.function.node if target.function else None
        self._name = target.name
        self._classes = target.family.nodes if target.family else set()
        self._through = through
        self._report = report
        is_object_called = self._name == "__call__"
        self._called = {
            site.node
            for site in sites
            if getattr(site.above, "func", None) is site.node
            and (not is_object_called or syntax.last_name(site.node) == "__call__")
        }
        self._is_handed_on = any(site.node not in self._called for site in sites)
        self._sites = sites
        self._seen: set[Instance] = set()
        self._accounted = 0
        self._accounted_at_sites = 0
        self._is_reporting = False
        self._is_lost = False
        self.forwards_unknown = False
        """Some call passes on arguments that are not known by name."""
        self.ev.listeners.append(self)
        self.ev.expressions[ast.Call] = self._evaluate_call
        semantics.intercept = self._intercept

    @property
    def is_lost(self) -> bool:
        """Whether a reference may lead to a call that was not seen."""
        return self._is_lost or (self._is_handed_on and self._accounted == self._accounted_at_sites)

    def run(self, holder: Scope) -> None:
        """Run a function, or a module's own statements, on unknown arguments."""
        ev = self.ev
        family = self.target.family if self._node else None
        receiver = self.semantics.definition(family.classes[0]) if family else None
        entries = Entries(ev, holder.module)
        nodes = [scope.node for scope in holder.outward()][-2::-1] or [self._script(holder)]
        path = tuple(node for node in nodes if isinstance(node, ast.FunctionDef | ast.ClassDef))
        for depth, node in enumerate(path):
            if type(node) is ast.FunctionDef:
                function = entries.value_of(Definition(node, path[:depth]))
                call = entries.unseen_call(function)
                if type(receiver) is Class and function.owner in receiver.mro and call.args:
                    if type(own := call.args[0]) is Instance and own.stands_for:
                        own.cls = ev.interned.instances[own.stands_for] = receiver
                entries.run_body(function, call)
        for frame in list(self.semantics.arguments):
            if frame.function and frame.function.node is nodes[-1]:
                self._run_closures(frame)

    def call_unseen(self, callee: Scope, files: Collection[str] | None) -> None:
        """Call a class or a function as code might that is not followed. If that code is in some
        `files`, the options that they never pass have their defaults."""
        ev, value = self.ev, self.semantics.definition(callee)
        ev.frame = ev.new_frame(closures.Scope(callee.module))
        call = Call(callee.node, [], {})
        call.open = self._is_handed_on = True
        function = objects.find(ev, value.mro, "__init__") if type(value) is Class else value
        if files is not None and type(function) is Function and not function.supplied:
            own, bound = {callee.node, *self._classes}, int(function is not value)
            references, key = self.semantics.references, (callee, frozenset(files))
            if key not in references.unpassed:
                defaults = Defaults(references, function.outline, bound, own)
                references.unpassed[key] = defaults.never_passed(files)
            for name in references.unpassed[key]:
                call.kwargs[name] = calls.default(ev, function, name)
        made = ev.call(value, call)
        self._made(made, callee.node)
        if self._name == "__call__" and type(made) is Instance:
            call = Call(callee.node, [], {})
            call.open = True
            ev.call(made, call)

    def _script(self, module: Scope) -> ast.FunctionDef:
        """The module's statements, from the first that holds a reference."""
        first = min(getattr(site.node, "lineno", 0) for site in self._sites)
        later = [node for node in module.module.tree.body if (node.end_lineno or 0) >= first]
        return script([node for node in later if not isinstance(node, _UNRUN)] or later).node

    def _run_closures(self, frame: Frame) -> None:
        """Those that may call the target, and that only code which is not followed calls."""
        ev = self.ev
        holders = {scope.node for site in self._sites for scope in site.scope.outward()}
        for function in frame.closures:
            is_holder = type(function.node) is ast.Lambda and function.node in holders
            if is_holder or (
                self.is_lost and not function.role and function.node is not self._node
            ):
                if not any(other.function is function for other in self.semantics.arguments):
                    ev.pc = function.pc
                    unseen = ev.symbols.unknown()
                    calls.invoke(ev, function, calls.unknown_arguments(ev, function, [], unseen))

    def _evaluate_call(self, ev: Interpreter, node: ast.Call) -> Value:
        before = self._accounted
        result = self.semantics.keywords.evaluate_call(node)
        if self._node is None:
            self._made(result, node)
        if node.func in self._called:
            self._is_lost |= self._accounted == before
            self._accounted_at_sites += self._accounted - before
        return result

    def _made(self, result: Value, node: ast.AST) -> None:
        for cond, arm in self.ev.arms(result) if self._node is None else ():
            if type(arm) is Instance and not arm.stands_for and arm not in self._seen:
                self._seen.add(arm)
                if arm.cls.node in self._classes:
                    with self.ev.under(cond):
                        self._meet(node, None, {}, arm)

    def _intercept(self, callee: Value, call: Call) -> Value | None:
        ev = self.ev
        if type(callee) is not Function:
            if not (
                type(callee) is External and callee.name.startswith(("builtins.", "functools."))
            ):
                self._is_lost |= any(map(self._is_target, call.values))
            return None
        if callee.node is self._node:
            self._is_lost |= not self._meet_call(callee, call)
            return None if self._name == "__init__" else calls.unknown_result(ev, callee, call)
        is_constructor = callee.name in ("__init__", "__post_init__")
        if callee.name == self._name and not is_constructor:
            self._accounted += 1  # an override, or the method of another class
        if is_constructor and self._is_member(call.get(0)):
            self.forwards_unknown |= call.open and self._node is None
            return None
        if callee.node in self._through:
            return None
        size = syntax.size(callee.module, callee.node)
        is_dear = size > _SMALL and (size > _LARGE or ev.steps > _STATEMENTS_FOR_HELPERS)
        if callee.role or is_dear:
            self._is_lost |= any(map(self._is_target, call.values))
            return calls.unknown_result(ev, callee, call)
        return None

    def unknown_method_called(self, receiver: Value, name: str, call: Call) -> None:
        scope = self.target.function
        self._is_lost |= any(map(self._is_target, call.values))
        if scope and name == self._name and call.callee_node in self._called:
            function = self.semantics.definition(scope)
            assert type(function) is Function
            first = [receiver] if scope.receiver else []
            if not self._meet_call(function, call.with_first(first)):
                self._accounted += 1  # the method of another class

    def _is_member(self, value: Value | None) -> bool:
        return type(value) is Instance and value.cls.node in self._classes

    def _is_target(self, value: Value) -> bool:
        if type(value) is Partial:
            return self._is_target(value.callee)
        if type(value) is Class:
            return value.node in self._classes and self.target.is_found_by_instances
        return type(value) is Function and value.node is self._node

    def _meet_call(self, function: Function, call: Call) -> bool:
        """Returns whether the arguments fit."""
        if function.role and not function.outline.kwarg:  # the rest are options of the compiler
            own = {k: v for k, v in call.kwargs.items() if k in function.outline.keywords}
            is_open, call = call.open, Call(call.node, call.args, own)
            call.open = is_open
        bound = calls.bind_parameters(self.ev, function, call)
        if bound is not None:
            self.forwards_unknown |= call.open
            bound.update(self.semantics.keywords.after_star(function, call))
            self._meet(call.node, function, bound, None)
        return bound is not None

    def _meet(
        self,
        call: ast.AST,
        function: Function | None,
        bound: dict[str, Value],
        made: Instance | None,
    ) -> None:
        if self.ev.phase is not Phase.BEFORE_TRACE and not self._is_reporting:
            self._accounted += 1
            module = self.ev.frame.module
            self.tell(self._report, Meeting(self.semantics, module, call, function, bound, made))

    def tell(self, report: Callable[[Meeting], None], meeting: Meeting) -> None:
        """A call that `report` makes is none of the caller's."""
        self._is_reporting = True
        report(meeting)
        self._is_reporting = False
