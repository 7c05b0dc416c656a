"""Gathers what the code asks of a DSL at the suspect places. Nothing here knows a release."""

import ast
import re
import shlex
from collections.abc import Iterable, Iterator
from typing import Literal, NamedTuple

from kcheck.api.reference import Reference, library
from kcheck.api.scopes import Scopes, assigned_value
from kcheck.api.sites import FUNCTIONS, Site, last_name, offsets, sites_at
from kcheck.semantic.modules import Module

HOLE = "\0"
"""Stands for a part of a string that is computed."""


class NameUse(NamedTuple):
    """A dotted name that is read or imported. Segments before `first` were bound elsewhere."""

    site: Site
    reference: Reference
    first: int


class KeywordUse(NamedTuple):
    """A keyword of a call. `callee` is a word for those calls that no signature describes."""

    site: Site
    callee: Reference | Literal["launch", "range"]
    keyword: str


class StringUse(NamedTuple):
    """A string literal that is an argument, given by keyword or position."""

    site: Site
    callee: Reference
    parameter: str | int
    value: str


class OptionUse(NamedTuple):
    """The words of `cute.compile`'s options, or a key of a TileLang pass configuration."""

    site: Site
    kind: Literal["compile", "pass-config"]
    words: tuple[str, ...]


Use = NameUse | KeywordUse | StringUse | OptionUse


def gather(module: Module, scopes: Scopes, positions: Iterable[int]) -> Iterator[Use]:
    for site in sites_at(module, positions):
        node, above = site.node, site.above
        if isinstance(node, (ast.Import, ast.ImportFrom)):
            yield from imported_names(site, scopes)
        elif isinstance(node, ast.Call):
            yield from _arguments(site, node, scopes)
        elif isinstance(node, ast.Attribute) and not isinstance(above, ast.Attribute):
            read = site if isinstance(node.ctx, ast.Load) else site.child(node.value)
            root, length = read.node, 0
            while isinstance(root, ast.Attribute):
                root, length = root.value, length + 1
            if length and (reference := scopes.reference(read)):
                yield NameUse(read, reference, len(reference.segments) - length)


def imported_names(site: Site, scopes: Scopes) -> Iterator[NameUse]:
    node = site.node
    if isinstance(node, ast.Import):
        for alias in node.names:
            if reference := library(alias.name, alias.name.count(".") + 1):
                yield NameUse(site.child(alias), reference, 0)
    elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
        length = node.module.count(".") + 1
        if source := library(node.module, length):
            yield NameUse(site, source, 0)
            for alias in node.names:
                if alias.name != "*":
                    yield NameUse(site.child(alias), source.child(alias.name), length)


def _arguments(site: Site, call: ast.Call, scopes: Scopes) -> Iterator[Use]:
    named = [(keyword.arg, site.child(keyword)) for keyword in call.keywords if keyword.arg]
    if not named and not any(isinstance(argument, ast.Constant) for argument in call.args):
        return
    function = call.func.value if isinstance(call.func, ast.Subscript) else call.func
    callee = scopes.reference(site.child(function))
    special: Literal["launch", "range"] | None = None
    if named and _is_launch(site, call, scopes):
        special = "launch"
    elif named and _is_loop_header(site, call, callee, scopes):
        special = "range"
    if special:
        yield from (KeywordUse(where, special, name) for name, where in named)
    if special or callee is None:
        return
    for name, where in named:
        value = where.child(where.node.value)  # type: ignore[attr-defined]
        if callee.dotted.endswith(".cute.compile"):
            yield from _compile_options(where, name, value, callee, scopes)
        elif callee.dialect == "tilelang" and name == "pass_configs":
            yield from _pass_configs(value, scopes)
        if function is call.func:
            yield KeywordUse(where, callee, name)
            if isinstance(value.node, ast.Constant) and isinstance(value.node.value, str):
                yield StringUse(value, callee, name, value.node.value)
    for position, argument in enumerate(call.args if function is call.func else ()):
        if isinstance(argument, ast.Starred):
            break
        if isinstance(argument, ast.Constant) and isinstance(argument.value, str):
            yield StringUse(site.child(argument), callee, position, argument.value)


def decorators(function: Site, scopes: Scopes) -> set[str]:
    """The DSL's decorators on a function, each as its dialect and last name: `cute.kernel`."""
    found = set()
    for node in getattr(function.node, "decorator_list", ()):
        reference = scopes.reference(
            function.child(node.func if isinstance(node, ast.Call) else node)
        )
        if reference:
            found.add(f"{reference.dialect}.{reference.segments[-1]}")
    return found


def _is_loop_header(site: Site, call: ast.Call, callee: Reference | None, scopes: Scopes) -> bool:
    if not isinstance(site.above, ast.For) or last_name(call) not in ("range", "range_dynamic"):
        return False
    if callee:
        return callee.dialect == "cute"
    is_builtin = isinstance(call.func, ast.Name) and not scopes.meanings(site.child(call.func))
    staged = {"cute.jit", "cute.kernel"}
    return is_builtin and any(decorators(outer, scopes) & staged for outer in site.functions())


def _is_launch(site: Site, call: ast.Call, scopes: Scopes) -> bool:
    if not isinstance(call.func, ast.Attribute) or call.func.attr != "launch":
        return False
    bound = _sole_value(site.child(call.func.value), scopes)
    if not isinstance(bound.node, ast.Call):
        return False
    kernel = bound.child(bound.node.func)
    definitions = [meaning for meaning in scopes.meanings(kernel) if isinstance(meaning, Site)]
    if isinstance(kernel.node, ast.Attribute) and last_name(kernel.node.value) == "self":
        name = kernel.node.attr
        candidates = sites_at(site.module, offsets(site.module.source.text, f"def {name}("), True)
        definitions = [
            s for s in candidates if isinstance(s.node, FUNCTIONS) and s.node.name == name
        ]
        if not definitions:  # inherited from another file
            in_jit = any("cute.jit" in decorators(outer, scopes) for outer in site.functions())
            return in_jit and any(keyword.arg in ("grid", "block") for keyword in call.keywords)
    return bool(definitions) and all("cute.kernel" in decorators(d, scopes) for d in definitions)


def _sole_value(site: Site, scopes: Scopes) -> Site:
    """The expression behind a name that is assigned once; else the expression itself."""
    match scopes.meanings(site):
        case [Site() as binder] if binder.module is site.module:
            return assigned_value(binder) or site
    return site


def _compile_options(
    keyword: Site, name: str, value: Site, callee: Reference, scopes: Scopes
) -> Iterator[Use]:
    value = _sole_value(value, scopes)
    alternatives = [value]
    if isinstance(value.node, ast.IfExp):
        alternatives = [value.child(value.node.body), value.child(value.node.orelse)]
    for alternative in alternatives:
        text = _template(alternative.node)
        if name == "option" and text.startswith("--"):
            yield OptionUse(keyword, "compile", (name,))
        elif name == "options":
            try:
                # What stands in braces goes to a pass, unread.
                words = shlex.split(re.sub(r"\{.*\}", HOLE, text))
            except ValueError:
                continue
            yield OptionUse(alternative, "compile", tuple(words))


def _template(node: ast.AST, depth: int = 0) -> str:
    if isinstance(node, ast.Constant) and isinstance(node.value, str):
        return node.value
    if isinstance(node, ast.JoinedStr):
        return "".join(map(_template, node.values))
    if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Add) and depth < 20:
        return _template(node.left, depth + 1) + _template(node.right, depth + 1)
    return HOLE


def _pass_configs(value: Site, scopes: Scopes) -> Iterator[Use]:
    value = _sole_value(value, scopes)
    for key in value.node.keys if isinstance(value.node, ast.Dict) else ():
        if isinstance(key, ast.Constant) and isinstance(key.value, str):
            yield OptionUse(value.child(key), "pass-config", (key.value,))
