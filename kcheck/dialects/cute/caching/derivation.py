"""Which variables can be told from a value: it holds them, or was computed from one alone.

`(width, causal)` tells both. `tile_for(width, causal)` tells neither, unless that function hands
them back.
"""

import ast
from collections.abc import Iterator
from typing import NamedTuple

from kcheck.dialects.cute.caching import options
from kcheck.dialects.cute.caching.dependencies import Assignment, Dependencies, name_of
from kcheck.semantic import syntax
from kcheck.semantic.modules import Module
from kcheck.semantic.nodes import Function, statements
from kcheck.semantic.scopes import Scope
from kcheck.source.parsing import walk

_MAX_CALLS = 4
_REDUCTIONS = ("min", "max", "gcd", "lcm", "cdiv", "ceil_div", "divmod")
_VIEWS = ("items", "values", "copy", "_asdict", "tolist", "encode", "digest", "hexdigest")
_SOME_PART = ""
PRESENCE = " "
"""The part of a value that a test for None tells."""


class Told(NamedTuple):
    name: str
    part: str | int | None
    """The attribute or item that is told, or None for the whole."""


class Derivation:
    def __init__(self, flow: Dependencies, calls: int = 0) -> None:
        self._flow, self._calls = flow, calls
        self._seen: set[tuple[ast.AST | str, str | int | None]] = set()

    def told(self, node: ast.AST, part: str | int | None = None) -> Iterator[Told]:
        """What a value tells, or one attribute or item of it."""
        if (key := (name_of(node) or node, part)) in self._seen:
            return
        self._seen.add(key)
        match node:
            case ast.Name(name):
                yield Told(name, part)
                yield from self._of_variable(name, part)
            case ast.Attribute(owner, attribute):
                yield from self.told(owner, attribute)
            case ast.Subscript(owner, ast.Constant(str() | int() as item)):
                yield from self.told(owner, item)
            case ast.Call(ast.Attribute(owner, method), [], []) if method in _VIEWS:
                yield from self.told(owner, part)
            case ast.Tuple(items) if isinstance(part, int) and _has_item(items, part):
                yield from self.told(items[part])
            case ast.Call():
                yield from self._of_call(node, part)
            case ast.IfExp(_, body, orelse) if self.combines(node):
                yield from (*self.told(body, part), *self.told(orelse, part))
            case ast.BoolOp(ast.Or(), [first, *_]) if self.combines(node):
                yield from self.told(first, part)
            case ast.Compare(left, [ast.Is() | ast.IsNot()], _):
                yield from self.told(left, PRESENCE if options.tested(node) else _SOME_PART)
            case _ if not self.combines(node) and not self._is_one_of_many(node, part):
                for child in ast.iter_child_nodes(node):
                    yield from self.told(child, None if part is None else _SOME_PART)

    def combines(self, node: ast.AST) -> bool:
        """Whether an operation, or a call of a function, makes one value of several variables."""
        if isinstance(node, ast.Call):
            is_reduction = self._flow.resolver.original_name(self._flow.site(node)) in _REDUCTIONS
            is_one = is_reduction or bool(self._callees(node))
        else:
            is_one = isinstance(node, ast.IfExp | ast.BoolOp | ast.Compare) or (
                isinstance(node, ast.BinOp) and not self._is_sequence(node)
            )
        return is_one and len(self._flow.variables_in(node)) > 1

    def _is_one_of_many(self, node: ast.AST, part: str | int | None) -> bool:
        """Whether only a part is known, of something that several variables went into."""
        args, variables = self._flow.function.args, self._flow.variables_in(node)
        has_rest = any(rest and rest.arg in variables for rest in (args.vararg, args.kwarg))
        return part is not None and (has_rest or len(variables) > 1)

    def _is_sequence(self, node: ast.BinOp) -> bool:
        """Whether it joins tuples or strings, or packs bits."""
        sequences = ast.Tuple | ast.List | ast.JoinedStr | ast.LShift | ast.BitOr
        return any(
            isinstance(part, sequences)
            or (isinstance(part, ast.Constant) and isinstance(part.value, str))
            or name_of(part) in ("tuple", "str", "repr")
            or (isinstance(part, ast.Name) and isinstance(self._flow.first_value(part), sequences))
            for part in ast.walk(node)
        )

    def _of_variable(self, name: str, part: str | int | None) -> Iterator[Told]:
        assignments = self._flow.assignments.get(name, [])
        for assignment in assignments:
            item = _item_taken(assignment, name)
            yield from self.told(assignment.value, part if item is None else item)
        # A choice that one variable makes is taken to tell it.
        tests = [t for each in assignments for t in self._flow.deciding(assignments, each)]
        yield from self._of_choice(tests)

    def _of_choice(self, tests: list[ast.expr]) -> Iterator[Told]:
        if len(variables := {name for t in tests for name in self._flow.variables_in(t)}) == 1:
            yield from self.told(ast.Name(variables.pop()), _SOME_PART)

    def _of_call(self, call: ast.Call, part: str | int | None) -> Iterator[Told]:
        arguments = [*call.args, *(keyword.value for keyword in call.keywords)]
        callees = self._callees(call)
        for callee in callees if self._calls < _MAX_CALLS else ():
            yield from self._through(self._flow.of_callee(callee), call, part)
        if named := [each.value for each in call.keywords if each.arg and each.arg == part]:
            yield from () if callees else self.told(named[0])
        elif not self.combines(call) and not self._is_one_of_many(call, part):
            is_whole = part is None and self._keeps_arguments(call)
            for argument in (call.func, *arguments):
                yield from self.told(argument, None if is_whole else _SOME_PART)

    def _keeps_arguments(self, call: ast.Call) -> bool:
        """A class, a library's function and a string's method are taken to."""
        resolver, callee = self._flow.resolver, self._flow.site(call.func)
        is_string = type(call.func) is ast.Attribute and type(call.func.value) is ast.Constant
        is_class = any(type(found.node) is ast.ClassDef for found in resolver.definitions(callee))
        return is_string or is_class or resolver.reference(callee) is not None

    def _through(
        self, callee: Dependencies, call: ast.Call, part: str | int | None
    ) -> Iterator[Told]:
        inner = Derivation(callee, self._calls + 1)
        returns = [s for s in statements(callee.function.body) if isinstance(s, ast.Return)]
        found = [told for each in returns if each.value for told in inner.told(each.value, part)]
        found += inner._of_choice([test for each in returns for test in callee.tests_around(each)])
        rest = callee.function.args.kwarg
        for name, attribute in found:
            if rest and name == rest.arg and attribute is not None:
                given = (each.value for each in call.keywords if each.arg == attribute)
                yield from (told for argument in given for told in self.told(argument))
                continue
            for argument in callee.arguments_for(name, call):
                yield from self.told(argument, attribute)

    def _callees(self, call: ast.Call) -> list[Scope]:
        """The project's functions that may be called, if they return what they compute."""
        flow = self._flow
        aliased = (each.value for each in flow.assignments.get(name_of(call.func), ()))
        return [
            function
            for callee in (call.func, *aliased)
            for found in flow.resolver.definitions(flow.site(callee))
            if isinstance(found.node, Function)
            if not (function := found.scope.enter(found.node)).table.is_generator
        ]


def unused_arguments(flow: Dependencies, call: ast.Call) -> list[ast.expr]:
    """Those that a constructor in this module never reads, or only keeps in an unread field;
    and those for which it accepts only one value.
    """
    resolver, callee = flow.resolver, flow.site(call.func)
    is_own = any(type(b.node) is ast.ClassDef for b in flow.scope.lookup(name_of(call.func)))
    cls = resolver.class_of(callee) if is_own else None
    match resolver.own_members(cls, "__init__") if cls else []:
        case [found] if isinstance(found.node, Function):
            constructor = Dependencies(resolver, found.scope.enter(found.node))
            reads = {name for scope in constructor.scope.walk() for name in scope.table.reads}
            read = {name.id for name in reads - _only_stored(constructor.scope)}
            unread = set() if "locals" in read else constructor.parameters.keys() - read
            unread |= _pinned(constructor, call)
            return [each for name in unread for each in constructor.arguments_for(name, call)]
    return []


def _pinned(constructor: Dependencies, call: ast.Call) -> set[str]:
    """The parameters that must equal a constant, or the default of one that is not passed."""

    def is_fixed(node: ast.expr) -> bool:
        name = name_of(node)
        is_default = name in constructor.parameters and not constructor.arguments_for(name, call)
        return type(node) is ast.Constant or (is_default and name not in constructor.assignments)

    found = set()
    for test, statement in constructor.checks:
        match test:
            case ast.Compare(a, [ast.Eq()], [b]) | ast.UnaryOp(
                ast.Not(), ast.Compare(a, [ast.NotEq()], [b])
            ) if not constructor.tests_around(statement):
                found |= {name_of(one) for one, other in ((a, b), (b, a)) if is_fixed(other)}
    return found - constructor.assignments.keys()


def _only_stored(constructor: Scope) -> set[ast.expr | None]:
    """The values that go into fields which nothing in the module reads."""
    cls = constructor.site.scope.node
    if not isinstance(cls, ast.ClassDef) or cls.bases:
        return set()
    loaded = _attributes_loaded(constructor.module, constructor.module.tree)
    stores = constructor.table.attribute_bindings
    return {each.value for each in stores if syntax.last_name(each.node) not in loaded}


@syntax.remembered
def _attributes_loaded(module: Module, tree: ast.Module) -> set[str]:
    nodes = (node for node in walk(tree) if type(node) is ast.Attribute)
    return {node.attr for node in nodes if type(node.ctx) is ast.Load}


def _has_item(items: list[ast.expr], index: int) -> bool:
    return index < len(items) and ast.Starred not in map(type, items)


def _item_taken(assignment: Assignment, name: str) -> int | None:
    """Which item of a value an unpacking gives to a name."""
    match assignment.statement:
        case ast.Assign([ast.Tuple(targets)], value) if value is assignment.value:
            names = list(map(name_of, targets))
            return names.index(name) if name in names and all(names) else None
    return None
