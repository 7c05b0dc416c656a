"""Evaluates, for one release, the tests by which code tells releases apart."""

import ast
import builtins
import operator
import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Literal, NamedTuple

from kcheck.api.reference import CALL, DIALECTS, INSTANCE, Absent, Found, Reference, follow
from kcheck.api.scopes import Scopes, assigned_value
from kcheck.api.sites import FUNCTIONS, Site, last_name, offsets, sites_at
from kcheck.api.uses import imported_names
from kcheck.releases import DISTRIBUTIONS

_VERSION = re.compile(r"(?<!compute_)(?<!sm_)(?<!arch_)(?<!con)version", re.I)
# An identifier whose definition is out of sight is judged by its name.
_TELLING = re.compile(
    rf"(?!.*(?:available|installed)).*(?:{_VERSION.pattern}|cutlass|dsl|tilelang|(?:^|_)api(?:_|$))",
    re.I,
)
_DISTRIBUTION = re.compile(r"(?:nvidia.)?cutlass[\w.-]*|tilelang[\w.-]*")
_INSPECTORS = {"hasattr", "getattr", "dir", "vars", "signature", "getfullargspec", "fields"}
_INSPECTED = {"__dict__", "__all__", "__code__", "__members__", "__dataclass_fields__"}
_PROBED_ERRORS = ("AttributeError", "ModuleNotFoundError", "TypeError", "ValueError")
_ABORTS = {"exit", "skip", "skipTest", "fail"}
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
_OPERATORS = (ast.boolop, ast.unaryop, ast.cmpop, ast.operator, ast.expr_context)
_UNRELATED = ("torch.", "sys.", "triton.", "numpy.", "jax.", "platform.", "packaging.")
_MAX_DEPTH = 40

UNKNOWN = object()
_PRESENT = object()


class Value(NamedTuple):
    value: object = UNKNOWN
    related: bool = False
    """It depends on the release."""


class Test(NamedTuple):
    """A condition for reaching some place. `holds` is None if that is not known."""

    holds: bool | None
    related: bool
    aborts: bool = False
    """Where it does not hold the program stops, rather than going another way."""

    def negated(self) -> "Test":
        return self._replace(holds=None if self.holds is None else not self.holds)


class Conditions:
    def __init__(self, scopes: Scopes, dialect: str, release: str) -> None:
        self._scopes = scopes
        self._dialect = dialect
        self._release = release
        self._values: dict[ast.AST, Value] = {}
        self._after: dict[ast.AST, list[Test]] = {}
        self._depth = 0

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
                for earlier in node.values[: node.values.index(inner)]:  # type: ignore[arg-type]
                    test = self.test(outer.child(earlier))
                    yield test if isinstance(node.op, ast.And) else test.negated()
            elif isinstance(node, ast.match_case) and outer.parent:
                assert isinstance(outer.parent.node, ast.Match)
                yield Test(None, self.value(outer.parent.child(outer.parent.node.subject)).related)
            elif isinstance(node, ast.Try):
                yield from self._within_try(outer, node, inner)
            elif hasattr(node, "generators") and not isinstance(inner, ast.comprehension):
                for generator in map(outer.child, node.generators):
                    yield from (self.test(generator.child(t)) for t in generator.node.ifs)  # type: ignore[attr-defined]
            if exited and isinstance(inner, ast.stmt):
                block = next(
                    b for _, b in ast.iter_fields(node) if isinstance(b, list) and inner in b
                )
                for statement in block[: block.index(inner)]:
                    yield from self._passed(outer.child(statement))
            if isinstance(node, (*FUNCTIONS, ast.ClassDef)):
                if local:
                    return
                for decorator in node.decorator_list:
                    if decorator is not inner and re.search(
                        "skip|xfail|require", last_name(decorator)
                    ):
                        yield Test(None, self.value(outer.child(decorator)).related)

    def test(self, site: Site) -> Test:
        value, related = self.value(site)
        node = site.node
        if last_name(node) == "const_expr" and isinstance(node, ast.Call) and node.args:
            node = node.args[0]
        # A plain flag, such as `DEBUG = False`, is there to be changed.
        settled = related or isinstance(node, ast.Constant)
        return Test(bool(value) if settled and value is not UNKNOWN else None, related)

    def value(self, site: Site) -> Value:
        if site.node not in self._values:
            if self._depth > _MAX_DEPTH:
                return Value()
            self._values[site.node] = Value()  # for a definition in terms of itself
            self._depth += 1
            self._values[site.node] = self._evaluate(site)
            self._depth -= 1
        return self._values[site.node]

    def _within_try(self, site: Site, node: ast.Try, inner: ast.AST) -> Iterator[Test]:
        if inner in node.body:
            before = self._succeeds(site, node, node.body[: node.body.index(inner)])
            yield Test(before.holds is not False, before.related)
        elif inner not in node.finalbody:
            outcome = self._succeeds(site, node, node.body)
            yield outcome if inner in node.orelse else outcome.negated()

    def _succeeds(self, site: Site, node: ast.Try, body: Sequence[ast.stmt]) -> Test:
        """Whether statements that may be there to probe the library get through."""
        if not any(catches(h.type, error) for h in node.handlers for error in _PROBED_ERRORS):
            return Test(None, False)
        ends: list[Found | Absent | None] = []
        has_calls = False
        for statement in body:
            for inner in (
                () if isinstance(statement, FUNCTIONS) else site.child(statement).walk(False)
            ):
                references = [use.reference for use in imported_names(inner, self._scopes)]
                if isinstance(inner.node, ast.Attribute) and (
                    found := self._scopes.reference(inner)
                ):
                    references.append(found)
                has_calls |= isinstance(inner.node, ast.Call)
                ends += [self._follow(reference) for reference in references]
        if any(isinstance(end, Absent) for end in ends):
            return Test(False, True)
        return Test(True if ends and all(ends) and not has_calls else None, bool(ends))

    def _passed(self, site: Site) -> list[Test]:
        """What must hold for a statement to be left at its end."""
        if site.node not in self._after:
            self._after[site.node] = []
            if self._depth < _MAX_DEPTH:
                self._depth += 1
                self._after[site.node] = [test for test in self._exit_tests(site) if test.related]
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
        elif isinstance(node, ast.Try):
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
            if how := exits(block):
                yield avoided()._replace(aborts=how == "abort")
            for statement in block:
                for nested in self._passed(site.child(statement)):
                    if nested.holds is not True and avoided().holds is not True:
                        yield nested._replace(holds=None)

    def _requirements(self, site: Site, call: ast.Call) -> Iterator[Test]:
        """The tests in a function that is called to refuse unfit releases."""
        if not re.search("require|check|ensure|assert|skip", last_name(call)):
            return
        functions = [
            d for d in self._definitions(site.child(call.func)) if isinstance(d.node, FUNCTIONS)
        ]
        if not functions:
            yield Test(None, self.value(site).related, aborts=True)
        for function in functions:
            for statement in function.children():
                yield from (test for test in self._passed(statement) if test.aborts)

    def _follow(self, reference: Reference) -> Found | Absent | None:
        return follow(reference, self._release) if reference.dialect == self._dialect else None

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
        parts = [
            self.value(part) for part in site.children() if not isinstance(part.node, _OPERATORS)
        ]
        related = any(part.related for part in parts)
        if isinstance(node, ast.BoolOp):
            decisive = isinstance(node.op, ast.Or)
            known = [bool(p.value) for p in parts if p.related and p.value is not UNKNOWN]
            if decisive in known or len(known) == len(parts):
                return Value(decisive if decisive in known else not decisive, True)
            return Value(UNKNOWN, any(p.related and p.value is UNKNOWN for p in parts))
        values = [part.value for part in parts]
        if UNKNOWN in values:
            return Value(UNKNOWN, related)
        if isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.Not):
            return Value(not values[0], related)
        if isinstance(node, ast.Compare) and len(values) == 2:
            compare = _COMPARISONS.get(type(node.ops[0]))
            comparable = None in values or type(values[0]) is type(values[1])
            if compare and comparable and values.count(_PRESENT) < 2:
                try:
                    return Value(compare(*values), related)
                except TypeError:
                    pass
        return Value(UNKNOWN, related)

    def _named(self, site: Site) -> Value:
        node, name = site.node, last_name(site.node)
        if name == "TYPE_CHECKING":
            return Value(False, True)
        if reference := self._scopes.reference(site):
            if reference.dotted == f"{reference.package}.__version__":
                return Value(self._release if reference.dialect == self._dialect else UNKNOWN, True)
            if any(part in _INSPECTED or _VERSION.search(part) for part in reference.segments):
                return Value(UNKNOWN, True)
            if isinstance(node, ast.Attribute) or len(self._scopes.meanings(site)) == 1:
                return Value()
        if definitions := self._definitions(site):
            found = self._merged(definitions)
            unseen = any(isinstance(definition.node, ast.arg) for definition in definitions)
            return Value(UNKNOWN, True) if unseen and _TELLING.match(name) else found
        meanings = self._scopes.meanings(site)
        if any(isinstance(m, str) and m.startswith(_UNRELATED) for m in meanings):
            return Value()
        owner = self.value(site.child(node.value)) if isinstance(node, ast.Attribute) else Value()
        return Value(UNKNOWN, owner.related or bool(_TELLING.match(name)))

    def _definitions(self, site: Site) -> list[Site]:
        """The project's nodes that bind a name, or an attribute of `self`."""
        node = site.node
        if isinstance(node, ast.Attribute) and last_name(node.value) in ("self", "cls"):
            text = site.module.source.text
            patterns = (f"{node.attr} =", f"{node.attr}:", f"def {node.attr}(")
            return [
                found
                for found in sites_at(site.module, (p for w in patterns for p in offsets(text, w)))
                if _binds_attribute(found, node.attr)
            ]
        meanings = self._scopes.meanings(site)
        if isinstance(node, ast.Name) and len(meanings) > 1:
            return self._scopes.local_binders(site)
        return [meaning for meaning in meanings if isinstance(meaning, Site)]

    def _merged(self, definitions: list[Site]) -> Value:
        """The value of the last definition that is reached, if the release decides which."""
        result, related = Value(), False
        for definition in definitions:
            node = definition.node
            is_return = isinstance(node, ast.Return)
            tests = list(self.on_the_way(definition, local=True, exited=is_return))
            value = self._defined(definition)
            related |= value.related or (len(definitions) > 1 and any(t.related for t in tests))
            if all(test.holds for test in tests) or len(definitions) == 1:
                result = value
            elif all(test.holds is not False for test in tests):
                result = Value()
        scopes = {next((f.node for f in d.functions()), None) for d in definitions}
        return Value(result.value if len(scopes) == 1 else UNKNOWN, related)

    def _defined(self, site: Site) -> Value:
        node = site.node
        if isinstance(node, ast.Return):
            return self.value(site.child(node.value)) if node.value else Value(None)
        if isinstance(node, FUNCTIONS):
            if node not in self._values:
                self._values[node] = Value()
                returns = [s for s in site.walk(nested=False) if isinstance(s.node, ast.Return)]
                self._values[node] = self._merged(returns)
            return Value(UNKNOWN, self._values[node].related)
        if isinstance(node, ast.alias):
            return Value(_PRESENT)
        if value := assigned_value(site):
            return self.value(value)
        for outer, _ in site.steps():
            if isinstance(outer.node, (ast.stmt, ast.comprehension)):
                source = getattr(outer.node, "value", None) or getattr(outer.node, "iter", None)
                return Value(
                    UNKNOWN, source is not None and self.value(outer.child(source)).related
                )
        return Value()

    def _called(self, site: Site, call: ast.Call) -> Value:
        name = last_name(call)
        arguments = [self.value(site.child(argument)) for argument in call.args]
        first = arguments[0] if arguments else Value()
        inspected = self._scopes.reference(site.child(call.args[0])) if call.args else None
        if name in _INSPECTORS and inspected:
            return self._inspected(name, inspected, [argument.value for argument in arguments[1:]])
        if name in ("const_expr", "bool") and len(arguments) == 1:
            return Value(
                first.value if first.value is UNKNOWN else bool(first.value), first.related
            )
        if name == "version" and first.value == DISTRIBUTIONS[self._dialect]:
            return Value(self._release, True)
        text = first.value if isinstance(first.value, str) else ""
        if name in ("Version", "parse", "parse_version") and re.fullmatch(r"\d+(\.\d+){0,2}", text):
            return Value((*map(int, text.split(".")), 0, 0)[:3], first.related)
        if name in ("find_spec", "import_module") and text in DIALECTS:
            return Value()  # asks whether the DSL is there, not which release it is
        callee = site.child(call.func)
        related = any(self.value(part).related for part in site.children())
        related |= _DISTRIBUTION.fullmatch(text) is not None
        match self._definitions(callee):
            case [function] if isinstance(function.node, FUNCTIONS) and not call.args:
                return Value(self._values.get(function.node, Value()).value, related)
        return Value(UNKNOWN, related)

    def _inspected(self, how: str, owner: Reference, rest: list[object]) -> Value:
        on_instance = CALL in owner.segments or INSTANCE in owner.segments
        if how not in ("hasattr", "getattr") or not rest or not isinstance(rest[0], str):
            return Value(UNKNOWN, True)
        if rest[0] == "__version__" or on_instance:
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


def _binds_attribute(site: Site, name: str) -> bool:
    node = site.node
    if isinstance(node, FUNCTIONS):
        return node.name == name and isinstance(site.above, ast.ClassDef)
    if not isinstance(getattr(node, "ctx", None), ast.Store) or last_name(node) != name:
        return False
    in_class = site.parent is not None and isinstance(site.parent.above, ast.ClassDef)
    return in_class or isinstance(node, ast.Attribute)


def catches(caught: ast.expr | None, error: str) -> bool:
    """Whether `except` with this type, or none, handles the error of that name."""
    if isinstance(caught, ast.Tuple):
        return any(catches(item, error) for item in caught.elts)
    name = last_name(caught)
    if error == "ModuleNotFoundError" and name == "ImportError":
        return True
    # A name that is not a built-in error's may be a tuple of them, or the DSL's wrapper for one.
    return name in (error, "Exception", "BaseException") or not hasattr(builtins, name)


def exits(block: Sequence[ast.stmt]) -> Literal["abort", "leave"] | None:
    last = block[-1] if block else None
    if isinstance(last, ast.Raise) or (
        isinstance(last, ast.Expr) and last_name(last.value) in _ABORTS
    ):
        return "abort"
    return "leave" if isinstance(last, (ast.Return, ast.Continue, ast.Break)) else None
