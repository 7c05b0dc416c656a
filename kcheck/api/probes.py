"""Evaluates, for one release, the tests by which code tells releases apart."""

import ast
import operator
import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from kcheck.api import conventions
from kcheck.api.exits import Exit, catches, exit_of
from kcheck.api.library import Absent, Found, Library
from kcheck.api.uses import imported_names
from kcheck.semantic.nodes import Comprehension, Function, Try, blocks, position
from kcheck.semantic.references import Reference
from kcheck.semantic.resolver import Resolver
from kcheck.semantic.scopes import BindingSite, Site

_INSPECTORS = {"hasattr", "getattr", "dir", "vars", "signature", "getfullargspec", "fields"}
_INSPECTED = {"__dict__", "__all__", "__code__", "__members__", "__dataclass_fields__"}
_PROBED_ERRORS = ("AttributeError", "ModuleNotFoundError", "TypeError", "ValueError")
_COMPARISONS: dict[type, Callable[[Any, Any], bool]] = {
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
    ast.Is: operator.is_,
    ast.IsNot: operator.is_not,
}
_UNRELATED = ("builtins", "torch", "sys", "numpy", "jax", "platform", "packaging")
_MAX_DEPTH = 40

UNKNOWN = object()
_PRESENT = object()


class Value(NamedTuple):
    value: object = UNKNOWN
    by_release: bool = False
    """It depends on the release."""


class Test(NamedTuple):
    """A condition for reaching some place. `holds` is None if that is not known."""

    holds: bool | None
    by_release: bool
    aborts: bool = False
    """Where it does not hold the program stops, rather than going another way."""

    def negated(self) -> "Test":
        return self._replace(holds=None if self.holds is None else not self.holds)


class Probes:
    def __init__(self, resolver: Resolver, library: Library, release: str, guessing: bool) -> None:
        """When `guessing`, what is defined out of sight is judged by its name."""
        self.resolver = resolver
        self._library = library
        self._release = release
        self._guessing = guessing
        self._values: dict[ast.AST, Value] = {}
        self._after: dict[ast.AST, list[Test]] = {}
        self._depth = 0
        self._followed: dict[Reference, object] = {}
        self._knows_version = False

    def stands_for(self, release: str) -> bool:
        """Whether another release would have given all the same answers so far."""
        follow = self._library.follow
        return release == self._release or (
            not self._knows_version
            and all(_gist(follow(name, release)) == was for name, was in self._followed.items())
        )

    def on_the_way(self, site: Site, local: bool = False, exited: bool = True) -> Iterator[Test]:
        """The tests around a place and the exits before it; if `local`, only in its function."""
        for outer, inner in site.steps():
            node = outer.node
            if isinstance(node, (ast.If, ast.IfExp, ast.While)) and inner is not node.test:
                test = self.test(outer.child(node.test))
                taken = inner in node.body if isinstance(node.body, list) else inner is node.body
                if taken or not isinstance(node, ast.While):
                    yield test if taken else test.negated()
            elif isinstance(node, ast.BoolOp):
                for earlier in _before(inner, node.values):
                    test = self.test(outer.child(earlier))
                    yield test if isinstance(node.op, ast.And) else test.negated()
            elif isinstance(node, ast.match_case) and outer.parent:
                assert isinstance(outer.parent.node, ast.Match)
                yield Test(
                    None, self.value(outer.parent.child(outer.parent.node.subject)).by_release
                )
            elif isinstance(node, Try):
                yield from self._within_try(outer, node, inner)
            elif isinstance(node, Comprehension):
                clauses = node.generators
                if not any(inner in (each.target, each.iter, *each.ifs) for each in clauses):
                    yield from (self.test(outer.child(t)) for each in clauses for t in each.ifs)
            if exited and isinstance(inner, ast.stmt):
                for statement in _before(inner, _block_of(inner, node)):
                    yield from self._passed(outer.child(statement))
            if isinstance(node, Function | ast.ClassDef):
                if local:
                    return
                for decorator in map(outer.child, node.decorator_list):
                    if decorator.node is not inner and self._may_refuse(decorator):
                        yield Test(None, self.value(decorator).by_release)

    def test(self, site: Site) -> Test:
        value, by_release = self.value(site)
        node = site.node
        if isinstance(node, ast.Call) and node.args and self._is_conversion(site):
            node = node.args[0]
        # A plain flag, such as `DEBUG = False`, is there to be changed.
        settled = by_release or isinstance(node, ast.Constant)
        return Test(bool(value) if settled and value is not UNKNOWN else None, by_release)

    def value(self, site: Site) -> Value:
        if site.node not in self._values:
            if self._depth > _MAX_DEPTH:
                return Value()
            self._values[site.node] = Value()  # for a definition in terms of itself
            self._depth += 1
            self._values[site.node] = self._evaluate(site)
            self._depth -= 1
        return self._values[site.node]

    def _within_try(self, site: Site, node: Try, inner: ast.AST) -> Iterator[Test]:
        if inner in node.body:
            before = self._succeeds(site, node, node.body[: node.body.index(inner)])
            yield Test(before.holds is not False, before.by_release)
        elif inner not in node.finalbody:
            outcome = self._succeeds(site, node, node.body)
            yield outcome if inner in node.orelse else outcome.negated()

    def _succeeds(self, site: Site, node: Try, body: Sequence[ast.stmt]) -> Test:
        """Whether statements that may be there to probe the library get through."""
        if not any(catches(h.type, error) for h in node.handlers for error in _PROBED_ERRORS):
            return Test(None, False)
        ends: list[Found | Absent | None] = []
        has_calls = False
        for statement in body:
            for inner in () if isinstance(statement, Function) else site.child(statement).walk():
                references = [query.reference for _, query in imported_names(inner)]
                if isinstance(inner.node, ast.Attribute):
                    references += filter(None, [self.resolver.reference(inner)])
                has_calls |= isinstance(inner.node, ast.Call)
                ends += [self._follow(each) for each in references if self._is_own(each)]
        if any(isinstance(end, Absent) for end in ends):
            return Test(False, True)
        return Test(True if ends and all(ends) and not has_calls else None, bool(ends))

    def _passed(self, site: Site) -> list[Test]:
        """What must hold for a statement to be left at its end."""
        if site.node not in self._after:
            self._after[site.node] = []
            if self._depth < _MAX_DEPTH:
                self._depth += 1
                self._after[site.node] = [
                    test for test in self._exit_tests(site) if test.by_release
                ]
                self._depth -= 1
        return self._after[site.node]

    def _exit_tests(self, site: Site) -> Iterator[Test]:
        node = site.node
        branches: list[tuple[list[ast.stmt], Callable[[], Test]]] = []
        if isinstance(node, ast.Assert):
            yield self.test(site.child(node.test))._replace(aborts=True)
        elif isinstance(node, ast.If):
            test = site.child(node.test)
            branches = [
                (node.body, lambda: self.test(test).negated()),
                (node.orelse, lambda: self.test(test)),
            ]
        elif isinstance(node, Try):
            tried = node
            branches = [
                (h.body, lambda: self._succeeds(site, tried, tried.body)) for h in node.handlers
            ]
            branches.append(
                (node.body + node.orelse, lambda: self._succeeds(site, tried, tried.body).negated())
            )
        elif isinstance(node, ast.Expr) and isinstance(node.value, ast.Call):
            yield from self._requirements(site.child(node.value), node.value)
        for block, avoided in branches:
            if how := exit_of(block):
                yield avoided()._replace(aborts=how is Exit.ABORT)
            for statement in block:
                for nested in self._passed(site.child(statement)):
                    if nested.holds is not True and avoided().holds is not True:
                        yield nested._replace(holds=None)

    def _requirements(self, site: Site, call: ast.Call) -> Iterator[Test]:
        """The tests in a function that is called to refuse unfit releases."""
        if not self._may_refuse(site):
            return
        definitions = self.resolver.definitions(site.child(call.func))
        functions = [each.site for each in definitions if isinstance(each.node, Function)]
        if not functions and self._guessing:
            yield Test(None, self.value(site).by_release, aborts=True)
        for function in functions:
            for statement in function.children():
                yield from (test for test in self._passed(statement) if test.aborts)

    def _may_refuse(self, site: Site) -> bool:
        """Whether a call or a decorator may be there to refuse some releases."""
        if self._is_own(self.resolver.reference(site)):
            return False
        return not self._guessing or conventions.refuses(self.resolver.original_name(site))

    def _is_own(self, reference: Reference | None) -> bool:
        return reference is not None and reference.package == self._library.package

    def _own_reference(self, site: Site) -> Reference | None:
        reference = self.resolver.reference(site)
        return reference if self._is_own(reference) else None

    def _is_conversion(self, call: Site) -> bool:
        return self.resolver.original_name(call) in ("bool", *self._library.static_tests)

    def _sounds_like_release(self, name: str) -> bool:
        return self._guessing and conventions.tells_release(name, self._library)

    def _follow(self, reference: Reference) -> Found | Absent | None:
        end = self._library.follow(reference, self._release)
        self._followed[reference] = _gist(end)
        return end

    def _version(self) -> Value:
        self._knows_version = True
        return Value(self._release, True)

    def _evaluate(self, site: Site) -> Value:
        node = site.node
        if isinstance(node, ast.Constant):
            return Value(node.value)
        if isinstance(node, (ast.Name, ast.Attribute)):
            return self._named(site)
        if isinstance(node, ast.Call):
            return self._called(site, node)
        if isinstance(node, ast.NamedExpr):
            return self.value(site.child(node.value))
        parts = [self.value(part) for part in site.children()]
        by_release = any(part.by_release for part in parts)
        if isinstance(node, ast.BoolOp):
            decisive = isinstance(node.op, ast.Or)
            known = [bool(p.value) for p in parts if p.by_release and p.value is not UNKNOWN]
            if decisive in known or len(known) == len(parts):
                return Value(decisive if decisive in known else not decisive, True)
            return Value(UNKNOWN, any(p.by_release and p.value is UNKNOWN for p in parts))
        if isinstance(node, ast.IfExp) and ast.Name not in (type(node.body), type(node.orelse)):
            # Nothing that is asked of one of two unknown objects tells which it is.
            if all(self.value(site.child(arm)) == Value() for arm in (node.body, node.orelse)):
                return Value()
        values = [part.value for part in parts]
        if UNKNOWN in values:
            return Value(UNKNOWN, by_release)
        if isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.Not):
            return Value(not values[0], by_release)
        if isinstance(node, ast.Compare) and len(values) == 2:
            compare = _COMPARISONS.get(type(node.ops[0]))
            comparable = None in values or type(values[0]) is type(values[1])
            if compare and comparable and values.count(_PRESENT) < 2:
                try:
                    return Value(compare(*values), by_release)
                except TypeError:
                    pass
        return Value(UNKNOWN, by_release)

    def _named(self, site: Site) -> Value:
        node, name = site.node, self.resolver.original_name(site)
        if name == "TYPE_CHECKING":
            return Value(False, True)
        referents = self.resolver.referents(site)
        if reference := self._own_reference(site):
            if reference.dotted == f"{reference.package}.__version__":
                return self._version()
            if any(part in _INSPECTED or _is_version(part) for part in reference.segments):
                return Value(UNKNOWN, True)
            is_alias = len(referents) == 1 and not reference.passes_instance
            if isinstance(node, ast.Attribute) or is_alias:
                return Value()
        # Where a name has several bindings, which of its imports is reached tells the release.
        if isinstance(node, ast.Name) and len(referents) > 1:
            definitions = site.scope.lookup(node.id) or self.resolver.definitions(site)
        else:
            definitions = self.resolver.definitions(site)
        # What its own function assigns further down has not happened yet, as in `if READY: return`.
        definitions = [each for each in definitions if not _comes_later(each, site)] or definitions
        if definitions:
            if self._sounds_like_release(name) and ast.arg in (type(d.node) for d in definitions):
                return Value(UNKNOWN, True)
            return self._merged(
                [each.site for each in definitions], list(map(self._bound, definitions))
            )
        if any(isinstance(r, Reference) and r.package in _UNRELATED for r in referents):
            return Value()
        owner = self.value(site.child(node.value)) if isinstance(node, ast.Attribute) else Value()
        return Value(UNKNOWN, owner.by_release or self._sounds_like_release(name))

    def _merged(self, definitions: list[Site], values: list[Value]) -> Value:
        """The value of the last definition that is reached, if the release decides which."""
        result, by_release = Value(), False
        for definition, value in zip(definitions, values, strict=True):
            is_return = isinstance(definition.node, ast.Return)
            tests = list(self.on_the_way(definition, local=True, exited=is_return))
            by_release |= value.by_release or (
                len(definitions) > 1 and any(t.by_release for t in tests)
            )
            if all(test.holds for test in tests) or len(definitions) == 1:
                result = value
            elif all(test.holds is not False for test in tests):
                result = Value()
        scopes = {next(definition.scope.functions(), None) for definition in definitions}
        return Value(result.value if len(scopes) == 1 else UNKNOWN, by_release)

    def _bound(self, bound: BindingSite) -> Value:
        node = bound.node
        if isinstance(node, Function):
            return Value(UNKNOWN, self._returned(bound.site).by_release)
        if isinstance(node, ast.alias):
            return Value(_PRESENT)
        if bound.value:
            return self.value(bound.value)
        match bound.binding.statement:
            case ast.Assign(value=source) | ast.AugAssign(value=source) | ast.For(iter=source):
                return Value(UNKNOWN, self.value(Site(bound.scope, source)).by_release)
        if isinstance(comprehension := bound.scope.node, Comprehension):
            sources = (bound.scope.site.child(clause.iter) for clause in comprehension.generators)
            return Value(UNKNOWN, any(self.value(source).by_release for source in sources))
        return Value()

    def _returned(self, function: Site) -> Value:
        if function.node not in self._values:
            self._values[function.node] = Value()
            returns = {s: s.node.value for s in function.walk() if isinstance(s.node, ast.Return)}
            values = [self.value(s.child(v)) if v else Value(None) for s, v in returns.items()]
            self._values[function.node] = self._merged(list(returns), values)
        return self._values[function.node]

    def _called(self, site: Site, call: ast.Call) -> Value:
        name, library = self.resolver.original_name(site), self._library
        arguments = [self.value(site.child(argument)) for argument in call.args]
        first = arguments[0] if arguments else Value()
        inspected = self._own_reference(site.child(call.args[0])) if call.args else None
        if name in _INSPECTORS and inspected:
            return self._inspected(name, inspected, [argument.value for argument in arguments[1:]])
        if self._is_conversion(site) and len(arguments) == 1:
            return Value(
                first.value if first.value is UNKNOWN else bool(first.value), first.by_release
            )
        if name == "version" and first.value == library.distribution:
            return self._version()
        text = first.value if isinstance(first.value, str) else ""
        if name in ("Version", "parse", "parse_version") and re.fullmatch(r"\d+(\.\d+){0,2}", text):
            return Value((*map(int, text.split(".")), 0, 0)[:3], first.by_release)
        if name in ("find_spec", "import_module") and text == library.package:
            return Value()  # asks whether the DSL is there, not which release it is
        callee = site.child(call.func)
        by_release = any(self.value(part).by_release for part in site.children())
        by_release |= text.replace("_", "-").startswith((library.package, library.distribution))
        match self.resolver.definitions(callee):
            case [function] if isinstance(function.node, Function) and not call.args:
                return Value(self._returned(function.site).value, by_release)
        return Value(UNKNOWN, by_release)

    def _inspected(self, how: str, owner: Reference, rest: list[object]) -> Value:
        if how not in ("hasattr", "getattr") or not rest or not isinstance(rest[0], str):
            return Value(UNKNOWN, True)
        if rest[0] == "__version__" or owner.passes_instance:
            return Value(UNKNOWN, True)
        end = self._follow(owner.child(rest[0]))
        # A submodule is an attribute only once something has imported it.
        if end is None or (isinstance(end, Found) and end.entry.kind == "module"):
            return Value(UNKNOWN, True)
        if how == "hasattr":
            return Value(isinstance(end, Found), True)
        if isinstance(end, Found):
            return Value(UNKNOWN if end.entry.kind == "constant" else _PRESENT, True)
        return Value(rest[1] if len(rest) > 1 else UNKNOWN, True)


def _gist(end: Found | Absent | None) -> object:
    """As much of a name's fate as a probe can tell."""
    return end.entry.kind if isinstance(end, Found) else type(end)


def _is_version(name: str) -> bool:
    """Whether a name of the library's own gives a version."""
    return "version" in name.lower().split("_")


def _before(node: ast.AST, siblings: Sequence[ast.AST]) -> Sequence[ast.AST]:
    return siblings[: siblings.index(node)]


def _block_of(statement: ast.stmt, parent: ast.AST) -> list[ast.stmt]:
    if isinstance(
        parent, ast.Module | Function | ast.ClassDef | ast.ExceptHandler | ast.match_case
    ):
        return parent.body
    assert isinstance(parent, ast.stmt)
    return next(block for block in blocks(parent) if statement in block)


def _comes_later(bound: BindingSite, read: Site) -> bool:
    if bound.scope != read.scope or not isinstance(read.scope.node, Function):
        return False
    return isinstance(read.node, ast.expr) and position(bound.binding.statement) > position(
        read.node
    )
