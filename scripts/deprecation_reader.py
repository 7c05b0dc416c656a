"""Finds the deprecation warnings in a release's source. It knows no name of any library."""

import ast
import re
from collections.abc import Iterator
from typing import NamedTuple

from kcheck.semantic.modules import Module
from kcheck.semantic.nodes import Function, parameters, statements
from kcheck.semantic.project import Defined, Project
from kcheck.semantic.syntax import last_name

CONSTRUCTORS = ("__init__", "__post_init__")


class Deprecated(NamedTuple):
    name: str
    """Within its module: `function`, `Class` or `Class.member`."""
    message: str
    forwards: bool = False
    """It stands for an object that has another name too."""
    keyword: str = ""
    """Only this argument is deprecated."""
    quiet: tuple[object, ...] = ()
    """The values of that argument which draw no warning."""


class Reader:
    def __init__(self, project: Project, module: Module) -> None:
        self.project, self.module = project, module

    def read(self) -> list[Deprecated]:
        found = list(self.block(self.module.tree.body, ""))
        return [*found, *self.instances(found), *self.passed_on(found)]

    def block(self, body: list[ast.stmt], prefix: str) -> Iterator[Deprecated]:
        for node in statements(body):
            match node:
                case ast.FunctionDef("__getattr__") if not prefix:
                    yield from self.aliases(node)
                case ast.FunctionDef():
                    yield from self.function(node, prefix, body)
                case ast.ClassDef(name):
                    if message := self.decoration(node):
                        forwards = any(str(last_name(b)).strip("_") == name for b in node.bases)
                        yield Deprecated(prefix + name, message, forwards)
                    else:
                        yield from self.block(node.body, f"{prefix}{name}.")
                case ast.Assign([ast.Name(name)], ast.Call(ast.Call() as decorator)):
                    if message := self.warning(decorator):
                        yield Deprecated(prefix + name, message, forwards=True)
                case ast.Assign(_, ast.Dict(keys, values)):
                    yield from self.members(keys, values)

    def function(
        self, node: ast.FunctionDef, prefix: str, siblings: list[ast.stmt]
    ) -> Iterator[Deprecated]:
        name = prefix[:-1] if prefix and node.name in CONSTRUCTORS else prefix + node.name
        decorators = [last_name(getattr(each, "func", each)) for each in node.decorator_list]
        if (message := self.decoration(node)) and "overload" in decorators:
            others = [each for each in siblings if isinstance(each, Function) and each is not node]
            kept = {p.arg for each in others if each.name == node.name for p in parameters(each)}
            dropped = (p.arg for p in parameters(node) if p.arg not in kept)
            yield from (Deprecated(name, "", keyword=keyword) for keyword in dropped)
        elif message:
            yield Deprecated(name, message, "wraps" in decorators)
        given = {parameter.arg for parameter in parameters(node)}
        for statement in node.body:
            if message := self.warned_in([statement]):
                yield Deprecated(name, message)
            elif isinstance(statement, ast.If) and (message := self.warned_in(statement.body)):
                if ast.unparse(statement.test) == f"type(self) is {name}":
                    yield Deprecated(name, message)
                for keyword, quiet in arguments_tested(statement.test):
                    if keyword in given:
                        yield Deprecated(name, message, keyword=keyword, quiet=quiet)

    def aliases(self, hook: ast.FunctionDef) -> Iterator[Deprecated]:
        """The names for which a module's `__getattr__` warns."""
        for node in hook.body:
            match node:
                case ast.If(ast.Compare(_, [ast.Eq() | ast.In()], [asked]), body):
                    for name, item in self.listed(asked):
                        values = {hook.args.args[0].arg: name}
                        for statement in body:  # the item of a dictionary of aliases
                            if isinstance(statement, ast.Assign) and item:
                                targets = ast.walk(statement.targets[0])
                                names = (each.id for each in targets if isinstance(each, ast.Name))
                                values |= dict.fromkeys(names, self.text(item))
                        if message := self.warned_in(body, values):
                            yield Deprecated(name, message, forwards=True)

    def listed(self, node: ast.expr) -> Iterator[tuple[str, ast.expr | None]]:
        match self.constant(node):
            case ast.Constant(str(name)):
                yield name, None
            case ast.Tuple(items) | ast.List(items) | ast.Set(items):
                yield from ((self.text(item), None) for item in items)
            case ast.Dict(keys, values):
                yield from ((self.text(k), v) for k, v in zip(keys, values, strict=True) if k)

    def members(self, keys: list[ast.expr | None], values: list[ast.expr]) -> Iterator[Deprecated]:
        """A dictionary from the members of an enum to their warnings."""
        for key, value in zip(keys, values, strict=True):
            if isinstance(key, ast.Attribute) and "deprecated" in (message := self.text(value)):
                yield Deprecated(ast.unparse(key).removesuffix(".value"), message)

    def instances(self, found: list[Deprecated]) -> Iterator[Deprecated]:
        """An object that stands in for a function is deprecated with its `__call__`."""
        calls = {each.name: each for each in found if not each.keyword}
        for name, bindings in self.module.bindings.items():
            for made in (binding.value for binding in bindings):
                if isinstance(made, ast.Call) and f"{last_name(made.func)}.__call__" in calls:
                    yield calls[f"{last_name(made.func)}.__call__"]._replace(name=name)

    def passed_on(self, found: list[Deprecated]) -> Iterator[Deprecated]:
        """A function that hands its own argument to a deprecated keyword."""
        keywords = {(each.name, each.keyword): each for each in found if each.keyword}
        for node in self.module.tree.body if keywords else ():
            if isinstance(node, ast.FunctionDef):
                given = {parameter.arg for parameter in parameters(node)}
                for call in (each for each in ast.walk(node) if isinstance(each, ast.Call)):
                    for passed in call.keywords:
                        inner = keywords.get((last_name(call.func) or "", passed.arg or ""))
                        if inner and passed.arg in given and last_name(passed.value) == passed.arg:
                            yield inner._replace(name=node.name)

    def decoration(self, node: ast.FunctionDef | ast.ClassDef) -> str:
        calls = (each for each in node.decorator_list if isinstance(each, ast.Call))
        return next(filter(None, map(self.warning, calls)), "")

    def warned_in(self, body: list[ast.stmt], values: dict[str, str] | None = None) -> str:
        """The message of a warning that a block gives whenever it runs."""
        calls = (s.value for s in body if isinstance(s, ast.Expr) and isinstance(s.value, ast.Call))
        return next(filter(None, (self.warning(call, values) for call in calls)), "")

    def warning(self, call: ast.Call, values: dict[str, str] | None = None) -> str:
        """The message of a call, if it warns of a deprecation or makes a decorator that does."""
        called = last_name(call.func) or ""
        if not re.search(r"(?:^|_)(?:warn|deprecat)", called):
            return ""
        if not (call.args or call.keywords):
            helpers = (binding.node for binding in self.module.bindings.get(called, ()))
            return "".join(self.warned_in(h.body) for h in helpers if isinstance(h, Function))
        texts = [
            self.text(each, values) for each in (*call.args, *(k.value for k in call.keywords))
        ]
        if not re.search("deprecat", " ".join([ast.unparse(call), *texts]), re.IGNORECASE):
            return ""
        # A decorator may take the old spelling and the new one, and make the sentence itself.
        is_pair = len(texts) > 1 and all(text and " " not in text for text in texts[:2])
        return f"use {texts[1]} instead" if is_pair else texts[0] or "deprecated"

    def text(self, node: ast.expr, values: dict[str, str] | None = None) -> str:
        match node:
            case ast.Name(name) if values and name in values:
                return values[name]
            case ast.FormattedValue(inner):
                return self.text(inner, values) or "?"
        match self.constant(node):
            case ast.Constant(str(text)):
                return text
            case ast.JoinedStr(parts) | ast.Tuple(parts):
                return "".join(self.text(part, values) for part in parts)
        return ""

    def constant(self, node: ast.expr) -> ast.expr:
        """What a global was assigned, or else the expression."""
        found = self.project.lookup(self.module, node.id) if isinstance(node, ast.Name) else None
        return (found.bindings[-1].value or node) if isinstance(found, Defined) else node


def arguments_tested(test: ast.expr) -> Iterator[tuple[str, tuple[object, ...]]]:
    """The names that are each enough to make a test true, with the values that do not."""
    match test:
        case ast.BoolOp(ast.Or(), operands):
            for operand in operands:
                yield from arguments_tested(operand)
        case ast.Name(name):
            yield name, (None, False, 0)
        case ast.Compare(ast.Name(name), [ast.IsNot()], [ast.Constant(None)]):
            yield name, (None,)
        case ast.Compare(ast.Name(name), [ast.NotIn()], [ast.Tuple(items)]):
            if all(isinstance(item, ast.Constant) for item in items):
                yield name, tuple(map(ast.literal_eval, items))
