"""Every call in a module, held against its callee as both are written. Nothing is run, so this
reaches host code, scripts and arms that no trace takes."""

import ast
from collections.abc import Iterator
from typing import Protocol

from kcheck.engine.arguments import Call
from kcheck.engine.closures import Class, Function, MethodKind, Scope
from kcheck.engine.entries import Entries
from kcheck.engine.facts import BadCall, Fact
from kcheck.engine.python import objects
from kcheck.engine.values import Partial
from kcheck.host import returns
from kcheck.host.callbacks import Callbacks
from kcheck.host.callees import Callees, expects_failure
from kcheck.host.facts import (
    CallbackMisfit,
    CompiledMisfit,
    InheritedMisfit,
    ShiftedArgument,
    UnpackedReturn,
    WrittenMisfit,
)
from kcheck.host.signatures import Signature
from kcheck.semantic import scopes, syntax
from kcheck.semantic.binder import SymbolTable
from kcheck.semantic.modules import Module
from kcheck.semantic.nodes import NestedScope
from kcheck.semantic.resolver import Resolver
from kcheck.semantic.scopes import Site


class Decorators(Protocol):
    """What a DSL's decorators do to calls. `Driver` describes each."""

    def received(self, function: Function, call: Call) -> Call | None: ...

    def compiled_by(
        self, factory: Function, callees: Callees
    ) -> tuple[Function, Signature] | None: ...


class WrittenCalls:
    def __init__(self, entries: Entries, decorators: Decorators) -> None:
        self._ev = entries.ev
        self._module = entries.module
        self._decorators = decorators
        self._staged = {definition.node for definition in entries.staged}
        self.callees = Callees(entries)
        self._callbacks = Callbacks(self.callees)

    def check(self) -> None:
        for scope in scopes.Scope.of(self._module).walk():
            for node in scope.table.calls:
                site = Site(scope, node)
                callee = self.callees.of(site)
                faults = self._faults(site, node, callee) if callee else self._of_kernel(site, node)
                for fact in faults:
                    if not expects_failure(site):
                        self._record(fact, scope)
                if callee and type(callee.callee) is Function and not self._is_traced(scope):
                    for argument in (*node.args, *(keyword.value for keyword in node.keywords)):
                        self._check_callback(Site(scope, argument))
            if type(scope.node) is ast.ClassDef and scope.node.bases:
                if type(cls := self.callees.defined(scope)) is Class and not cls.opaque:
                    self._check_inherited(cls)

    def _record(self, fact: Fact, scope: scopes.Scope) -> None:
        holders = map(self.callees.defined, scope.functions())
        self._record_in(fact, next((h for h in holders if type(h) is Function), None))

    def _record_in(self, fact: Fact, function: Function | None) -> None:
        ev = self._ev
        frame = ev.new_frame(function.scope if function else Scope(self._module))
        frame.function = function
        with ev.inside(frame):
            ev.record(fact)

    def _bind(self, node: ast.Call, callee: Partial) -> tuple[Signature, Call] | None:
        target, call = callee.callee, self._as_written(node).with_first(callee.args, callee.kwargs)
        call.open |= callee.open
        if type(target) is Function:
            received = self._decorators.received(target, call)
            return (Signature.of(target), received) if received else None
        signature = Signature.of_record(target) if type(target) is Class else None
        return signature and (signature, call)

    def _as_written(self, node: ast.Call) -> Call:
        unknown = self._ev.symbols.unknown()
        count = sum(type(argument) is not ast.Starred for argument in node.args)
        call = Call(node, [unknown] * count, {k.arg: unknown for k in node.keywords if k.arg})
        call.open = count + len(call.kwargs) < len(node.args) + len(node.keywords)
        return call

    def _faults(self, site: Site, node: ast.Call, callee: Partial) -> Iterator[Fact]:
        target = callee.callee
        if not isinstance(target, Function | Class) or not (bound := self._bind(node, callee)):
            return
        signature, call = bound
        is_virtual = self.callees.may_be_overridden(callee)
        if mismatch := signature.mismatch(call):
            yield WrittenMisfit(
                node, target, mismatch, is_virtual, _is_in_arm(site.scope.table, node)
            )
        elif shift := signature.shift(call, node.args):
            yield ShiftedArgument(node, target, shift)
        elif type(target) is Function and (
            targets := _unpacked(site.module, site.scope.node).get(node)
        ):
            arguments = _arguments(target, call, node, callee)
            if found := returns.misfit(target, arguments, targets):
                length = returns.length(found[0]) or 0
                yield UnpackedReturn(node, target, found[0], length, targets, found[1], is_virtual)

    def _of_kernel(self, site: Site, node: ast.Call) -> Iterator[Fact]:
        """The faults of a call of what a factory has compiled."""
        made = Resolver(self._ev.project).sole_value(Site(site.scope, node.func))
        factory = self.callees.of(made) if type(made.node) is ast.Call else None
        if factory and type(factory.callee) is Function:
            if compiled := self._decorators.compiled_by(factory.callee, self.callees):
                if mismatch := compiled[1].mismatch(self._as_written(node)):
                    yield CompiledMisfit(node, compiled[0], mismatch)

    def _is_traced(self, scope: scopes.Scope) -> bool:
        """A trace follows the functions that it passes."""
        return any(each.node in self._staged for each in scope.functions())

    def _check_callback(self, argument: Site) -> None:
        """Flags often choose among several calls of a callback, so it is enough that one fits."""
        for function in self.callees.functions_in(argument):
            misfits = []
            for call in self._callbacks.calls_of(argument):
                assert isinstance(call.node, ast.Call)
                bound = self._bind(call.node, Partial(function, [], {}))
                mismatch = bound[0].mismatch(bound[1]) if bound else None
                if not mismatch or expects_failure(call):
                    break
                misfits.append((call, mismatch))
            else:
                for call, mismatch in misfits[:1]:
                    fact = CallbackMisfit(call.node, function, mismatch, argument)
                    self._record(fact, call.scope)

    def _check_inherited(self, heir: Class) -> None:
        """The calls on the receiver that its bases make, where it has its own method for them."""
        for caller in self._inherited_methods(heir):
            table = caller.module.binder.table(caller.node)
            receiver = caller.outline.positional[0]
            for node in table.calls if len(table.bindings[receiver]) == 1 else ():
                match node.func:
                    case ast.Attribute(ast.Name(name), method) if name == receiver:
                        if method in heir.bindings and (misfit := self._misfit(heir, method, node)):
                            fact = InheritedMisfit(node, heir, misfit, _is_in_arm(table, node))
                            self._record_in(fact, caller)

    def _inherited_methods(self, heir: Class) -> Iterator[Function]:
        """Those that surely run: the ways in, such as `__call__`, and what these call in turn."""
        mro, ev = heir.mro, self._ev
        for name in (reached := ["__call__", "__init__"]):
            method = objects.find(ev, mro, name)
            if type(method) is not Function or method.binding is not MethodKind.INSTANCE:
                continue
            if type(method.node) is ast.FunctionDef and method.outline.positional:
                if method.owner is not heir:
                    yield method
                reached += sorted(syntax.attributes(method.module, method.node) - {*reached})

    def _misfit(self, heir: Class, name: str, node: ast.Call) -> BadCall | None:
        callee = self.callees.method_of(heir, name)
        if callee and type(callee.callee) is Function and (bound := self._bind(node, callee)):
            if mismatch := bound[0].mismatch(bound[1]):
                return BadCall(node, callee.callee, mismatch)
        return None


def _is_in_arm(table: SymbolTable, node: ast.AST) -> bool:
    while node in table.parents:
        if isinstance(node := table.parents[node], ast.If | ast.IfExp | ast.Match):
            return True
    return False


@syntax.remembered
def _unpacked(module: Module, scope: ast.Module | NestedScope) -> dict[ast.AST, int]:
    """The values that a scope unpacks, with the number of targets."""
    found: dict[ast.AST, int] = {}
    for node in (
        syntax.statements(scope.body) if isinstance(scope, ast.Module | ast.FunctionDef) else ()
    ):
        match node:
            case ast.Assign([ast.Tuple(targets) | ast.List(targets)], value):
                if ast.Starred not in map(type, targets):
                    found[value] = len(targets)
    return found


def _arguments(
    function: Function, call: Call, node: ast.Call, callee: Partial
) -> returns.Arguments:
    if call.open:
        return {}
    outline = function.outline
    before = {*outline.positional[: len(callee.args)], *callee.kwargs}
    found = {name: default for name, default in outline.defaults.items() if name not in before}
    found.update(zip(outline.positional[len(callee.args) :], node.args, strict=False))
    return found | {keyword.arg: keyword.value for keyword in node.keywords if keyword.arg}
