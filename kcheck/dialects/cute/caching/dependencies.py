"""What the variables of a host function are computed from."""

import ast
from bisect import bisect_right
from collections.abc import Iterator
from copy import copy
from functools import cached_property
from itertools import dropwhile
from typing import NamedTuple, TypeGuard

from kcheck.semantic import syntax
from kcheck.semantic.binder import Binding
from kcheck.semantic.nodes import Function, blocks, parameters, position, statements
from kcheck.semantic.resolver import Resolver
from kcheck.semantic.scopes import Scope, Site
from kcheck.source.parsing import walk

_MAX_ALIASES = 3
_ADDING = ("append", "extend", "add", "update")


class Assignment(NamedTuple):
    value: ast.expr
    statement: ast.stmt


class Check(NamedTuple):
    """What an assertion, or an `if` that raises, makes sure of."""

    test: ast.expr
    statement: ast.stmt


def root_of(node: ast.AST) -> str | None:
    """`a` for `a.b[0].c()`."""
    while isinstance(node, (ast.Attribute, ast.Subscript, ast.Call)):
        node = node.func if isinstance(node, ast.Call) else node.value
    return node.id if type(node) is ast.Name else None


def name_of(node: ast.AST) -> str:
    """The identifier of a plain name; else the empty string, which no variable has."""
    return node.id if type(node) is ast.Name else ""


def names_in(node: ast.AST) -> set[str]:
    return {part.id for part in walk(node) if type(part) is ast.Name}


def by_name(
    positional: list[str], args: list[ast.expr], keywords: list[ast.keyword]
) -> dict[str, ast.expr]:
    """The arguments whose parameter is known."""
    given = {keyword.arg: keyword.value for keyword in keywords if keyword.arg}
    for name, argument in zip(positional, args, strict=False):
        if _is_starred(argument):
            break
        given[name] = argument
    return given


def _is_starred(argument: ast.expr) -> bool:
    return type(argument) is ast.Starred


class Dependencies:
    """The assignments of one function, without regard to their order."""

    def __init__(self, resolver: Resolver, scope: Scope) -> None:
        assert isinstance(scope.node, Function)
        self.resolver, self.scope, self.function = resolver, scope, scope.node
        self.parameters = {arg.arg: arg for arg in parameters(self.function)}
        self.receiver = scope.receiver
        self.assignments: dict[str, list[Assignment]] = {}
        table = scope.table
        for name, bindings in (table.bindings | table.outer_bindings).items():
            for binding in bindings:
                if value := self._source(binding):
                    self._assign(name, value, binding.statement)
        self.compiles: set[ast.AST] = set()
        """The calls that were found to give a compiled kernel."""
        self.checks: list[Check] = []
        self._tests: dict[ast.stmt, tuple[ast.expr, ...]] = {}
        self._passed: tuple[ast.expr, ...] = ()
        self._callees: dict[ast.AST, Dependencies] = {}
        self._names: dict[ast.AST, set[str]] = {}
        self._visit(self.function.body, ())
        self._statements = sorted(self._tests, key=position)
        for assignments in self.assignments.values():
            assignments.sort(key=lambda assignment: position(assignment.statement))

    def of_callee(self, scope: Scope) -> "Dependencies":
        if scope.node not in self._callees:
            made = self._callees[scope.node] = Dependencies(self.resolver, scope)
            made._callees = self._callees
        return self._callees[scope.node]

    def site(self, node: ast.AST) -> Site:
        return Site(self.scope, node)

    def is_field(self, node: ast.AST) -> TypeGuard[ast.Attribute]:
        """Whether a node is an attribute of the receiver."""
        return type(node) is ast.Attribute and name_of(node.value) == self.receiver

    def variables_in(self, node: ast.AST) -> set[str]:
        """The parameters and locals that an expression reads."""
        if (names := self._names.get(node)) is None:
            names = self._names[node] = names_in(node)
        return {name for name in names if name in self.parameters or name in self.assignments}

    def arguments_for(self, name: str, call: ast.Call) -> list[ast.expr]:
        """What a call of this function may give to a parameter."""
        args = self.function.args
        if name == self.receiver:
            return [call.func.value] if type(call.func) is ast.Attribute else []
        if name not in self.parameters:
            return []
        positional = [arg.arg for arg in (*args.posonlyargs, *args.args)][bool(self.receiver) :]
        if self.parameters[name] is args.vararg:
            return [a for i, a in enumerate(call.args) if i >= len(positional) or _is_starred(a)]
        if self.parameters[name] is args.kwarg:
            return [each.value for each in call.keywords if each.arg not in self.parameters]
        if given := by_name(positional, call.args, call.keywords).get(name):
            return [given]
        unplaced = dropwhile(lambda argument: not _is_starred(argument), call.args)
        return [*unplaced, *(each.value for each in call.keywords if not each.arg)]

    def _source(self, binding: Binding) -> ast.expr | None:
        """An expression that mentions all from which a variable gets its value."""
        if binding.value:
            return binding.value
        match binding.node, binding.statement:
            case ast.FunctionDef() as nested, _:
                return ast.List([*self.scope.module.binder.free_names(nested).values()])
            case target, ast.Assign([ast.Tuple(parts) | ast.List(parts)], value) if (
                syntax.last_name(value) == "shape" and set(map(type, parts)) == {ast.Name}
            ):
                axis = next(axis for axis, part in enumerate(parts) if part is target)
                return ast.Subscript(value, ast.Constant(axis))
            case _, ast.Assign(value=value) | ast.AugAssign(value=value) | ast.For(iter=value):
                return value
        return None

    def _assign(self, name: str, value: ast.expr, statement: ast.stmt) -> None:
        self.assignments.setdefault(name, []).append(Assignment(value, statement))

    def _visit(self, body: list[ast.stmt], tests: tuple[ast.expr, ...]) -> None:
        for node in body:
            self._tests[node] = tests
            match node:
                case ast.Assert(test):
                    self.checks.append(Check(test, node))
                case ast.If(test, [*_, ast.Raise()]):
                    self.checks.append(Check(ast.UnaryOp(ast.Not(), test), node))
                case ast.Expr(ast.Call(ast.Attribute(ast.Name(name), method), args)):
                    if method in _ADDING:
                        self._assign(name, ast.Tuple(args), node)
            for block in blocks(node):
                self._visit(block, (*tests, node.test) if type(node) is ast.If else tests)
            if type(node) is ast.If and type(node.body[-1]) is ast.Return:
                tests = (*tests, node.test)

    @cached_property
    def lookups(self) -> dict[str, tuple[int, int]]:
        """The position at which each container is first asked for an item."""
        found: dict[str, tuple[int, int]] = {}
        for node in walk(self.function):
            match node:
                case (
                    ast.Compare(_, [ast.In() | ast.NotIn()], [asked])
                    | ast.Attribute(asked, "get")
                    | ast.Subscript(asked, _, ast.Load())
                ):
                    text = ast.unparse(asked)
                    found[text] = min(position(asked), found.get(text, position(asked)))
        return found

    @cached_property
    def calls_given(self) -> dict[str, list[ast.Call]]:
        """The calls that have each name as an argument."""
        found: dict[str, list[ast.Call]] = {}
        for call in self.scope.table.calls:
            for argument in (*call.args, *(keyword.value for keyword in call.keywords)):
                found.setdefault(name_of(argument), []).append(call)
        return found

    def at(self, statement: ast.stmt) -> "Dependencies":
        """The same, with only the assignments that a statement may see."""
        narrowed, tests = copy(self), self._tests[statement]
        narrowed.assignments, narrowed._passed = {}, tests
        apart = self._apart_from(statement)
        for name, assignments in self.assignments.items():
            seen: list[Assignment] = []
            for assignment in assignments:
                own = self._tests[assignment.statement]
                if position(assignment.statement) > position(statement):
                    break
                if assignment.statement in apart:
                    continue
                replaces = type(assignment.statement) is ast.Assign and own == tests[: len(own)]
                if replaces and name not in names_in(assignment.value):
                    seen = []
                seen.append(assignment)
            if seen:
                narrowed.assignments[name] = seen
        return narrowed

    def _apart_from(self, statement: ast.stmt) -> set[ast.stmt]:
        """The statements in another arm of an `if`, or in one that leaves the function."""
        found: set[ast.stmt] = set()
        for node in self._tests:
            arms = [set(statements(b)) for b in blocks(node)] if type(node) is ast.If else []
            for block, arm in zip(blocks(node), arms, strict=False):
                leaves = block and isinstance(block[-1], (ast.Return, ast.Raise))
                if statement not in arm and (leaves or any(statement in other for other in arms)):
                    found |= arm
        return found

    def statement_of(self, node: ast.expr) -> ast.stmt:
        """The last statement that starts no later than an expression."""
        begun = bisect_right(self._statements, position(node), key=position)
        return self._statements[max(begun - 1, 0)]

    def tests_around(self, statement: ast.stmt) -> tuple[ast.expr, ...]:
        """The tests that decide whether a statement runs."""
        return self._tests[statement]

    def deciding(self, assignments: list[Assignment], one: Assignment) -> list[ast.expr]:
        """The tests that decide whether a name has its value from `one` or from another."""
        return self.conditions_of(one.statement) if len(assignments) > 1 else []

    def conditions_of(self, statement: ast.stmt) -> list[ast.expr]:
        """The tests around a statement, less those around the one that this is narrowed to."""
        return [test for test in self._tests[statement] if test not in self._passed]

    def values_of(self, node: ast.expr, depth: int = 0) -> Iterator[ast.expr]:
        """What a name may have been assigned, or a tuple may hold."""
        parts = node.elts if type(node) is ast.Tuple else None
        if type(node) is ast.Name and node.id in self.assignments:
            parts = [assignment.value for assignment in self.assignments[node.id]]
        if parts is None:
            yield node
        for part in parts if parts and depth < _MAX_ALIASES else ():
            yield from self.values_of(part, depth + 1)

    def first_value(self, node: ast.expr) -> ast.expr:
        """The expression that a name was first assigned, or else the node."""
        assignments = self.assignments.get(name_of(node))
        first = assignments[0].value if assignments else node
        return first if hasattr(first, "lineno") else node

    def outlives_call(self, cache: ast.expr) -> bool:
        """Whether the cache is there for the next call, and no caller chooses it."""
        root = root_of(cache)
        if root in self.parameters:
            return root == self.receiver
        if root is None or root not in self.scope.table.locals:
            return True
        return root in self.assignments and all(
            isinstance(value, (ast.Attribute, ast.Subscript, ast.Name, ast.Call))
            and self.resolver.original_name(self.site(value)) != "dict"
            and root_of(value) != root
            and root_of(value) not in self.parameters.keys() - {self.receiver}
            for value, _ in self.assignments[root]
        )

    def is_per_instance(self, cache: ast.expr) -> bool:
        """Whether the fields of the receiver, if there is one, are the same on each use."""
        owner = self.scope.parent
        if owner is None or not isinstance(owner.node, ast.ClassDef):
            return True
        roots = {root_of(value) for value in self.values_of(ast.Name(root_of(cache) or ""))}
        if self.receiver not in roots:
            return False
        members = self.resolver.members(owner, syntax.last_name(cache) or "")
        return not members or not all(type(member.node) is ast.Name for member in members)

    def constructor_fields(self) -> dict[str, ast.expr]:
        """What `__init__` always assigns to each attribute, where that comes from a parameter."""
        found: dict[str, ast.expr] = {}
        owner = self.scope.parent
        for method in self.resolver.members(owner, "__init__") if owner and self.receiver else ():
            if isinstance(method.node, Function):
                given = {arg.arg for arg in parameters(method.node)}
                for binding in method.scope.enter(method.node).table.attribute_bindings:
                    match binding:
                        case Binding(ast.Attribute(_, name), _, False, ast.expr() as value):
                            found |= {name: value} if names_in(value) & given else {}
        return found
