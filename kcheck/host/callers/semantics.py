"""How the interpreter runs a caller: as plain Python that stops short of any trace."""

import ast
from collections.abc import Callable
from enum import auto
from typing import NamedTuple

from kcheck.engine import stdlib
from kcheck.engine.arguments import Call
from kcheck.engine.closures import Class, Frame, Function, Instance
from kcheck.engine.entries import Entries
from kcheck.engine.protocols import Semantics
from kcheck.engine.python import calls, objects
from kcheck.engine.python.interpreter import Interpreter
from kcheck.engine.state import UnseenArgument
from kcheck.engine.values import Const, External, Map, Mutable, Seq, Sym, Value
from kcheck.host.callers import decorators, tables
from kcheck.host.callers.formula import Given, Place
from kcheck.host.callers.keywords import Keywords
from kcheck.host.callers.references import References
from kcheck.limits import Limits
from kcheck.logic.tags import Tag
from kcheck.semantic.modules import Module
from kcheck.semantic.scopes import Scope

_MOST_STATEMENTS = 1500
_NEVER_NONE = ("torch",)
"""Libraries besides the DSL whose functions are taken to give an object, if anything is kept."""


class Role(Tag):
    TRACED = auto()


class Vocabulary(NamedTuple):
    """What the host code of one DSL calls."""

    package: str
    semantics: Semantics
    """The dialect's own, which knows the canonical names of its library."""
    compilers: frozenset[str] = frozenset()
    """The functions that call their first argument with the rest."""
    identities: frozenset[str] = frozenset()
    """The functions that return their argument."""
    decorators: tuple[str, ...] = ()
    """The project's own that act as the DSL's."""


class HostSemantics(Semantics):
    runs_unseen_constructors = False

    def __init__(
        self,
        references: References,
        home: Module,
        vocabulary: Vocabulary,
        ever_has: Callable[[Class, str], bool],
    ) -> None:
        """Makes the interpreter. `ever_has` tells whether any instance may have an attribute."""
        limits = Limits(plain_statements=_MOST_STATEMENTS)
        ev = self.ev = Interpreter(references.project, home, None, stdlib.MODELS, limits)
        ev.semantics = self
        self.references = references
        self.keywords = Keywords(ev)
        self.vocabulary = vocabulary
        self.static_marker = vocabulary.semantics.static_marker
        self.intercept: Callable[[Value, Call], Value | None] = lambda callee, call: None
        """Has the first say on every call of a function."""
        self.arguments: dict[Frame, dict[str, Value]] = {}
        """What the parameters of each call were when it began."""
        self._ever_has = ever_has
        self._constructions: dict[tuple[Value, Place], dict[str, Value]] = {}
        self._overwritten: dict[Value, set[str]] = {}
        self._unseen: dict[tuple[Sym, Place, str], Sym] = {}
        ev.expressions[ast.Subscript] = self._subscript(ev.expressions[ast.Subscript])

    def definition(self, scope: Scope) -> Value:
        """The function or class that opens a scope."""
        nodes = [outer.node for outer in scope.outward()][::-1]
        *parents, node = (n for n in nodes if isinstance(n, ast.FunctionDef | ast.ClassDef))
        return Entries(self.ev, scope.module).made(node, tuple(parents))

    def library_object(self, name: str) -> Value | None:
        found = self.vocabulary.semantics.library_object(name)
        if type(found) is Const:
            return self.ev.symbols.const(found.value)
        if type(found) is External:
            return External(found.name)
        return found and self.ev.symbols.unknown(name)

    def actual_global(self, module: Module, name: str) -> Value | None:
        return tables.constant(self.ev, module, name)

    def is_distinct(self, value: External) -> bool:
        return self.vocabulary.semantics.is_distinct(value)

    def decorate(self, function: Function, decorator: str, node: ast.expr) -> bool:
        """Any decorator is taken to hand its arguments on."""
        vocabulary, package = self.vocabulary, self.vocabulary.package
        if decorator.partition(".")[0] == package or any(
            name.rpartition(".")[2] == decorator.rpartition(".")[2]
            for name in vocabulary.decorators
        ):
            function.role = Role.TRACED
        if type(node) is ast.Call:
            function.supplied += tuple(decorators.supplied(function, decorator, node, package))
        return True

    def call_function(self, function: Function, call: Call) -> Value | None:
        call = self.keywords.completed(function, call)
        if function.name == "__init__" and call.args:  # whether or not it is followed
            if (bound := calls.bind_parameters(self.ev, function, call)) is not None:
                self._constructions[call.args[0], Place(*function.position)] = bound
        return self.intercept(function, call) or calls.invoke(self.ev, function, call)

    def call_library(self, callee: Value, call: Call) -> Value | None:
        ev, name = self.ev, callee.name if type(callee) is External else ""
        if name in self.vocabulary.identities and call.args:
            return call.args[0]
        if name in self.vocabulary.compilers and call.args:
            rest = Call(call.node, call.args[1:], call.kwargs)
            rest.open = call.open
            ev.call(call.args[0], rest)
            return _object(ev.symbols.unknown(call.node))
        if name == "builtins.getattr" and (found := self._optional_attribute(call)):
            return found
        self.intercept(callee, call)
        if name.partition(".")[0] in (self.vocabulary.package, *_NEVER_NONE):
            return _object(calls.unknown_result(ev, callee, call))
        return None

    def enter(self, frame: Frame, call: Call) -> None:
        self.arguments[frame] = dict(frame.env)

    def mutate(self, owner: Mutable, key: object, value: Value | None, node: ast.AST) -> None:
        if type(owner) is Map and value is not None:
            self.keywords.storing(owner, key)
        elif type(owner) is Instance and isinstance(key, str):
            frames = self.ev.frame.outwards()
            if not any(_constructs(frame, self.arguments, owner) for frame in frames):
                if key in owner.fields or owner.stands_for:
                    self._overwritten.setdefault(owner, set()).add(key)

    def given(self, owner: Value, term: Given) -> Value | None:
        """What a constructor got, or the field that has since taken its place."""
        changed = self._overwritten.get(owner, set())
        for field in changed & {term.name, f"_{term.name}"}:
            return objects.attribute(self.ev, owner, field, ast.Name(field))
        if (bound := self._constructions.get((owner, term.constructor))) is not None:
            is_derived = any(field.lstrip("_") not in bound for field in changed)
            return None if is_derived else bound.get(term.name)
        unseen = owner.stands_for if type(owner) is Instance else owner
        return self._unseen_argument(unseen, term) if type(unseen) is Sym else None

    def _unseen_argument(self, owner: Sym, term: Given) -> Sym:
        key = owner, term.constructor, term.name
        if key not in self._unseen:
            symbols = self.ev.symbols
            made = self._unseen[key] = (symbols.input if owner.free else symbols.unknown)(term.name)
            position = term.constructor.path, term.constructor.line, term.constructor.column
            self.ev.interned.parameters[made] = UnseenArgument(position, term.name, owner)
        return self._unseen[key]

    def _optional_attribute(self, call: Call) -> Value | None:
        """`getattr` gives its default for an attribute that nothing sets."""
        match call.args:
            case [Instance() as owner, Const(value=str(name)), default]:
                if not owner.cls.foreign and name not in owner.fields and name[:2] != "__":
                    return None if self._ever_has(owner.cls, name) else default
        return None

    def _subscript(
        self, plain: Callable[[Interpreter, ast.Subscript], Value]
    ) -> Callable[[Interpreter, ast.Subscript], Value]:
        """`kernel[grid]` and `compile[option]` call what they subscript. A table gives entries."""

        def evaluate(ev: Interpreter, node: ast.Subscript) -> Value:
            if isinstance(node.value, ast.Name | ast.Attribute):
                owner = ev.eval(node.value)
                if all(self._is_launcher(arm) for _, arm in ev.arms(owner)):
                    return owner
                if isinstance(owner, Map | Seq):
                    if found := tables.entry(ev, owner, ev.eval(node.slice), node):
                        return ev.read(found, node)
            return plain(ev, node)

        return evaluate

    def _is_launcher(self, value: Value) -> bool:
        if type(value) is External:
            return value.name in self.vocabulary.compilers
        return type(value) is Function


def _object(value: Sym) -> Sym:
    value.nullable = False
    return value


def _constructs(frame: Frame, arguments: dict[Frame, dict[str, Value]], made: Instance) -> bool:
    if not frame.function or frame.function.name not in ("__init__", "__post_init__"):
        return False
    return next(iter(arguments.get(frame, {}).values()), None) is made
