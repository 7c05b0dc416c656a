"""What the variables of a host function are computed from."""

import ast
from collections.abc import Iterator
from copy import copy
from functools import cached_property
from typing import NamedTuple

from kcheck.engine.entries import Definition
from kcheck.semantic import syntax
from kcheck.semantic.binder import bound_by
from kcheck.semantic.modules import Module
from kcheck.semantic.nodes import blocks, target_names
from kcheck.source.parsing import walk


class Assignment(NamedTuple):
    value: ast.expr
    statement: ast.stmt


def root_of(node: ast.AST) -> str | None:
    """`a` for `a.b[0].c()`."""
    while isinstance(node, (ast.Attribute, ast.Subscript, ast.Call)):
        node = node.func if isinstance(node, ast.Call) else node.value
    return node.id if type(node) is ast.Name else None


def names_in(node: ast.AST) -> set[str]:
    return {part.id for part in walk(node) if type(part) is ast.Name}


class Dependencies:
    """The assignments of one function, without regard to their order."""

    def __init__(self, module: Module, definition: Definition) -> None:
        self.module, self.definition, self.function = module, definition, definition.node
        self.parameters = {arg.arg: arg for arg in syntax.parameters(self.function)}
        owner = definition.parents[-1] if definition.parents else None
        self.owner = owner if type(owner) is ast.ClassDef else None
        static = "staticmethod" in map(syntax.last_name, self.function.decorator_list)
        self.receiver = next(iter(self.parameters), None) if self.owner and not static else None
        self.assignments: dict[str, list[Assignment]] = {}
        self.imports: dict[str, ast.Import | ast.ImportFrom] = {}
        self.compiles: set[ast.AST] = set()
        """The calls that were found to give a compiled kernel."""
        self.checks: list[ast.expr] = []
        """What assertions, and each `if` that raises, make sure of."""
        self._tests: dict[ast.stmt, tuple[ast.expr, ...]] = {}
        self._passed: tuple[ast.expr, ...] = ()
        self._visit(self.function.body, ())

    def _visit(self, body: list[ast.stmt], tests: tuple[ast.expr, ...]) -> None:
        for node in body:
            self._tests[node] = tests
            if type(node) is ast.Assign:
                for target in node.targets:
                    self._assign(target, node.value, node)
            elif isinstance(node, (ast.AnnAssign, ast.AugAssign)) and node.value:
                self._assign(node.target, node.value, node)
            elif type(node) is ast.For:
                self._assign(node.target, node.iter, node)
            elif type(node) is ast.FunctionDef:
                captured: list[ast.expr] = [*syntax.free_names(self.module, node).values()]
                self._assign(ast.Name(node.name), ast.List(captured), node)
            elif type(node) is ast.Assert:
                self.checks.append(node.test)
            elif type(node) is ast.Expr and type(call := node.value) is ast.Call:
                if type(call.func) is ast.Attribute and call.func.attr in ("append", "extend"):
                    self._assign(call.func.value, ast.Tuple(call.args), node)
            elif isinstance(node, (ast.Import, ast.ImportFrom)):
                self.imports |= dict.fromkeys(bound_by(node), node)
            elif type(node) is ast.If and type(node.body[-1]) is ast.Raise:
                self.checks.append(ast.UnaryOp(ast.Not(), node.test))
            for block in blocks(node):
                self._visit(block, (*tests, node.test) if type(node) is ast.If else tests)
            if type(node) is ast.If and type(node.body[-1]) is ast.Return:
                tests = (*tests, node.test)

    def _assign(self, target: ast.expr, value: ast.expr, statement: ast.stmt) -> None:
        if not isinstance(target, (ast.Tuple, ast.List)):
            for name in target_names(target):
                self.assignments.setdefault(name, []).append(Assignment(value, statement))
            return
        plain = not any(type(part) is ast.Starred for part in target.elts)
        for position, part in enumerate(target.elts):
            if plain and type(value) is ast.Tuple and len(value.elts) == len(target.elts):
                self._assign(part, value.elts[position], statement)
            elif plain and syntax.last_name(value) == "shape":
                self._assign(part, ast.Subscript(value, ast.Constant(position)), statement)
            else:
                self._assign(getattr(part, "value", part), value, statement)

    @cached_property
    def lookups(self) -> dict[str, int]:
        """The first line on which each container is asked for an item."""
        found: dict[str, int] = {}
        for node in walk(self.function):
            match node:
                case (
                    ast.Compare(_, [ast.In() | ast.NotIn()], [asked])
                    | ast.Attribute(asked, "get")
                    | ast.Subscript(asked, _, ast.Load())
                ):
                    text = ast.unparse(asked)
                    found[text] = min(asked.lineno, found.get(text, asked.lineno))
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
                if assignment.statement.lineno > statement.lineno:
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
            arms = [set(syntax.statements(b)) for b in blocks(node)] if type(node) is ast.If else []
            for block, arm in zip(blocks(node), arms, strict=False):
                leaves = block and isinstance(block[-1], (ast.Return, ast.Raise))
                if statement not in arm and (leaves or any(statement in other for other in arms)):
                    found |= arm
        return found

    def tests_around(self, statement: ast.stmt) -> tuple[ast.expr, ...]:
        """The tests that decide whether a statement runs."""
        return self._tests[statement]

    def deciding(self, assignments: list[Assignment], one: Assignment) -> list[ast.expr]:
        """The tests that decide whether a name has its value from `one` or from another."""
        tests = self._tests[one.statement] if len(assignments) > 1 else ()
        return [test for test in tests if test not in self._passed]

    def values_of(self, node: ast.expr, depth: int = 0) -> Iterator[ast.expr]:
        """What a name may have been assigned, or a tuple may hold."""
        parts = node.elts if type(node) is ast.Tuple else None
        if type(node) is ast.Name and node.id in self.assignments:
            parts = [assignment.value for assignment in self.assignments[node.id]]
        if parts is None:
            yield node
        for part in parts if parts and depth < 3 else ():
            yield from self.values_of(part, depth + 1)

    def first_value(self, node: ast.expr) -> ast.expr:
        """The expression that a name was first assigned, or else the node."""
        assignments = self.assignments.get(getattr(node, "id", ""))
        first = assignments[0].value if assignments else node
        return first if hasattr(first, "lineno") else node

    def outlives_call(self, cache: ast.expr) -> bool:
        """Whether the cache is there for the next call, and no caller chooses it."""
        root = root_of(cache)
        if root in self.parameters:
            return root == self.receiver
        assignments = self.assignments.get(root or "", ())
        if root in syntax.outline(self.module, self.function).locals and not assignments:
            return False
        return root not in syntax.outline(self.module, self.function).locals or all(
            isinstance(a.value, (ast.Attribute, ast.Subscript, ast.Name, ast.Call))
            and syntax.last_name(getattr(a.value, "func", a.value)) != "dict"
            and root_of(a.value) != root
            and root_of(a.value) not in self.parameters.keys() - {self.receiver}
            for a in assignments
        )

    def is_per_instance(self, cache: ast.expr) -> bool:
        roots = {root_of(value) for value in self.values_of(ast.Name(root_of(cache) or ""))}
        if not self.owner or self.receiver not in roots:
            return not self.owner
        name = syntax.last_name(cache)
        methods = [node for node in self.owner.body if type(node) is ast.FunctionDef]
        return any(name in syntax.stored_attributes(self.module, m) for m in methods) or not any(
            name in target_names(target)
            for node in self.owner.body
            for target in getattr(node, "targets", None) or [getattr(node, "target", node)]
        )

    def constructor_fields(self) -> dict[str, ast.expr]:
        """What `__init__` assigns to each attribute."""
        found: dict[str, ast.expr] = {}
        for method in self.owner.body if self.owner else ():
            if type(method) is ast.FunctionDef and method.name == "__init__":
                given = {arg.arg for arg in syntax.parameters(method)}
                for node in method.body:
                    match node:
                        case ast.Assign([ast.Attribute(_, name)], value) if names_in(value) & given:
                            found[name] = value
        return found
