"""The one function or class that a call surely means, found without running the code around it."""

import ast
from collections.abc import Iterator

from kcheck.engine.closures import Class, Function, Instance, MethodKind, Scope
from kcheck.engine.entries import Entries
from kcheck.engine.python import enums, names, objects
from kcheck.engine.values import External, Namespace, Partial, Value
from kcheck.logic.bdd import TRUE
from kcheck.semantic import scopes, syntax
from kcheck.semantic.binder import Binding
from kcheck.semantic.nodes import NestedScope
from kcheck.semantic.resolver import Resolver
from kcheck.semantic.scopes import BindingSite, Site

_AUTOGRAD = ("torch.autograd.Function", "torch.autograd.function.Function")
_GIVEN_THE_CLASS = ("__new__", "__init_subclass__", "__class_getitem__")
_FOLLOWED = ("functools", "builtins.super")
_CATCHING = {"TypeError", "ValueError", "Exception", "BaseException"}
_EXPECTING = {"raises", "assertRaises", "assertRaisesRegex", "suppress"}


class Callees:
    """A variable counts only if it is bound once. A method comes as a `Partial`, and so does a
    constructor, whose callee is the class if its `__init__` is generated."""

    def __init__(self, entries: Entries) -> None:
        self._entries = {entries.module: entries}
        self._ev = entries.ev
        self._resolver = Resolver(entries.ev.project)
        self._variables: dict[Binding, Value | None] = {}
        self._receivers: set[Value] = set()

    def of(self, call: Site) -> Partial | None:
        assert isinstance(call.node, ast.Call)
        if self._is_foreign(call.scope, call.node.func):
            return None
        with self._ev.before_trace(Scope(call.module)):
            return self._called(self._value(call.scope, call.node.func))

    def functions_in(self, argument: Site) -> Iterator[Function]:
        """The functions that an argument may be: by name, as a lambda, or from a factory."""
        options = [argument]
        if type(argument.node) is ast.Name:
            bindings = argument.scope.lookup(argument.node.id)
            options = [bound.value or argument for bound in bindings]
        for scope, node in dict.fromkeys(options):
            if not isinstance(node, ast.Name | ast.Lambda | ast.Call):
                continue
            if self._is_foreign(scope, node):
                continue
            with self._ev.before_trace(Scope(scope.module)):
                found = self._function(scope, node)
            if type(found) is Function and not found.opaque and not found.owner:
                yield found

    def _is_foreign(self, scope: scopes.Scope, node: ast.AST) -> bool:
        """Asked first, since each name of a DSL that is evaluated is a question to its release."""
        reference = self._resolver.reference_in(scope, node)
        return reference is not None and not reference.dotted.startswith(_FOLLOWED)

    def _function(self, scope: scopes.Scope, node: ast.AST) -> Value | None:
        if type(node) is ast.Lambda:
            return Function(node, Scope(scope.module))
        if type(node) is ast.Name:
            kinds = (type(bound.node) for bound in scope.lookup(node.id))
            is_defined = any(kind is ast.FunctionDef or kind is ast.alias for kind in kinds)
            return self._variable(scope, node.id) if is_defined else None
        factory = self._value(scope, node.func) if type(node) is ast.Call else None
        if type(factory) is Function and not factory.opaque and not factory.role:
            body = factory.node.body if type(factory.node) is ast.FunctionDef else []
            match [each for each in syntax.statements(body) if type(each) is ast.Return]:
                case [ast.Return(ast.Name() as result)]:
                    return self._function(scope_of(factory), result)
        return None

    def method_of(self, cls: Class, name: str) -> Partial | None:
        with self._ev.before_trace(cls.scope):
            return self._called(self._method(Instance(cls, TRUE, 0), cls.mro, name))

    def may_be_overridden(self, callee: Partial) -> bool:
        """Whether it is a method of the receiver, which may be of a subclass."""
        return callee.is_method and callee.args[0] in self._receivers

    def defined(self, scope: scopes.Scope) -> Value | None:
        """The function or class whose body a scope is."""
        *parents, node = (each.node for each in reversed([*scope.outward()][:-1]))
        named = [each for each in parents if isinstance(each, ast.FunctionDef | ast.ClassDef)]
        if len(named) < len(parents) or not isinstance(node, ast.FunctionDef | ast.ClassDef):
            return None
        if scope.module not in self._entries:
            self._entries[scope.module] = Entries(self._ev, scope.module)
        return self._entries[scope.module].made(node, tuple(named))

    def _called(self, value: Value | None) -> Partial | None:
        if type(value) is Function:
            return None if value.opaque else Partial(value, [], {})
        if type(value) is Instance:
            return self._called(self._method(value, value.cls.mro, "__call__"))
        if type(value) is Class:
            if enums.is_enum(value) or any("__new__" in each.bindings for each in value.mro):
                return None
            return self._called(self._method(Instance(value, TRUE, 0), value.mro, "__init__"))
        if type(value) is not Partial:
            return None
        if value.is_method:
            return value
        if (inner := self._called(value.callee)) is None:
            return None
        whole = Partial(inner.callee, inner.args + value.args, inner.kwargs | value.kwargs)
        whole.open = inner.open or value.open
        return whole

    def _value(self, scope: scopes.Scope, node: ast.expr) -> Value | None:
        if self._is_foreign(scope, node):
            return None
        if type(node) is ast.Name:
            return self._variable(scope, node.id)
        if type(node) is ast.Call:
            return self._result(scope, node)
        if type(node) is not ast.Attribute:
            return None
        match node.value:
            case ast.Call(ast.Name("super"), []) if scope.receiver and scope.parent:
                cls = self.defined(scope.parent)
                if type(cls) is not Class or scope.lookup("super"):
                    return None
                return self._method(Instance(cls, TRUE, 0), cls.mro[1:], node.attr)
        owner = self._value(scope, node.value)
        if type(owner) is Instance:
            return self._method(owner, owner.cls.mro, node.attr)
        if type(owner) is Class:
            return self._of_class(owner, node)
        if type(owner) is Namespace or type(owner) is External:
            return objects.attribute(self._ev, owner, node.attr, node)
        return None

    def _variable(self, scope: scopes.Scope, name: str) -> Value | None:
        bindings = scope.lookup(name)
        if not bindings and "*" in scope.module.bindings:
            return names.load_global(self._ev, scope.module, name)
        if len(bindings) != 1:
            return None
        bound = bindings[0]
        if bound.binding not in self._variables:
            self._variables[bound.binding] = None  # what a cycle finds
            self._variables[bound.binding] = self._bound(bound, name)
        return self._variables[bound.binding]

    def _bound(self, bound: BindingSite, name: str) -> Value | None:
        ev, (scope, binding) = self._ev, bound
        if binding.imported:
            return names.from_symbol(ev, ev.project.imported(scope.module, binding.imported), name)
        if binding.value:
            return self._value(scope, binding.value)
        if isinstance(binding.node, ast.FunctionDef | ast.ClassDef):
            return self.defined(scope.enter(binding.node))
        if name != scope.receiver or not scope.parent:
            return None
        cls, method = self.defined(scope.parent), self.defined(scope)
        if type(cls) is not Class or type(method) is not Function:
            return None
        if method.binding is not MethodKind.INSTANCE or method.name in _GIVEN_THE_CLASS:
            return None
        receiver = Instance(cls, TRUE, 0)
        self._receivers.add(receiver)
        return receiver

    def _result(self, scope: scopes.Scope, node: ast.Call) -> Value | None:
        maker = self._value(scope, node.func)
        if type(maker) is External and maker.name == "functools.partial" and node.args:
            if (callee := self._value(scope, node.args[0])) is None:
                return None
            unknown = self._ev.symbols.unknown()
            rest = [a for a in node.args[1:] if type(a) is not ast.Starred]
            keywords = {k.arg: unknown for k in node.keywords if k.arg}
            made = Partial(callee, [unknown] * len(rest), {**keywords})
            made.open = len(rest) + len(keywords) < len(node.args) - 1 + len(node.keywords)
            return made
        while type(maker) is Partial and not maker.is_method:
            maker = maker.callee
        if type(maker) is Class and not any("__new__" in each.bindings for each in maker.mro):
            return Instance(maker, TRUE, 0)
        return None

    def _of_class(self, cls: Class, node: ast.Attribute) -> Value | None:
        ev = self._ev
        found = None if cls.opaque else objects.find(ev, cls.mro, node.attr)
        if found is None and node.attr == "apply" and any(b in _AUTOGRAD for b in cls.foreign):
            forward = objects.find(ev, cls.mro, "forward")
            if type(forward) is not Function or forward.binding is MethodKind.CLASS:
                return None
            takes_context = objects.find(ev, cls.mro, "setup_context") is None
            return Partial(forward, [ev.symbols.unknown()] * takes_context, {})
        if type(found) is Function and found.binding is MethodKind.CLASS:
            return Partial(found, [cls], {})
        return found if isinstance(found, Function | Class) else None

    def _method(self, receiver: Instance, classes: list[Class], name: str) -> Value | None:
        """A method that the first of `classes` to define it gives an object."""
        cls = receiver.cls
        if cls.opaque or _foreign_base_may_come_first(cls):
            return None
        for owner in classes if name == "__init__" else ():
            if name in owner.bindings:
                break
            if "dataclasses.dataclass" in owner.decorators or "typing.NamedTuple" in owner.foreign:
                return Partial(owner, [receiver], {}, is_method=True)
        found = objects.find(self._ev, classes, name)
        if type(found) is not Function or found.opaque or name in cls.set_by_methods():
            return None
        is_placeholder = found.outline.is_abstract and name != "__init__"
        if found.binding is MethodKind.PROPERTY or is_placeholder:
            return None
        if found.binding is MethodKind.STATIC:
            return found
        return Partial(found, [receiver], {}, is_method=True)


def scope_of(definition: Function | Class) -> scopes.Scope:
    """The binder's scope for the body of a function or class."""
    path: list[NestedScope] = [definition.node]
    around = definition.scope
    while outer := around.cls or (around.frame.function if around.frame else None):
        path.append(outer.node)
        around = outer.scope
    return scopes.Scope.of(definition.scope.module, reversed(path))


def _foreign_base_may_come_first(cls: Class) -> bool:
    """Whether a base that is not seen may hide a method of one that is."""
    is_foreign = any(not base.startswith(("typing.", "abc.")) for base in cls.foreign)
    several = any(len(each.node.bases) > 1 for each in cls.mro)
    return is_foreign and several and len(cls.mro) > 1


def expects_failure(site: Site) -> bool:
    """Whether the code around a place catches what it raises, or is a test that it does."""
    for outer, inner in site.steps():
        node = outer.node
        if isinstance(node, ast.Try) and inner in node.body:
            for kind in (handler.type for handler in node.handlers):
                if kind is None or _CATCHING & {*map(syntax.last_name, ast.walk(kind))}:
                    return True
        elif isinstance(node, ast.With):
            managers = (getattr(item.context_expr, "func", node) for item in node.items)
            if not _EXPECTING.isdisjoint(map(syntax.last_name, managers)):
                return True
    return False
