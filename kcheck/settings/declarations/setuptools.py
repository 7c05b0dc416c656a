"""`setup.cfg`, and `setup.py`, which is read and never run."""

import ast
from collections import defaultdict
from collections.abc import Iterator

from kcheck.settings.declarations.model import Origin, Search, beside
from kcheck.settings.declarations.requirements import (
    read_pip_lines,
    read_requirements,
    read_requirements_file,
)
from kcheck.source.parsing import Refusal, parse

_BRANCHES = (ast.If, ast.IfExp, ast.Try, ast.Match)


def read_setup_cfg(search: Search, origin: Origin) -> None:
    import configparser

    parser = configparser.ConfigParser(interpolation=None, strict=False)
    try:
        parser.read_string(search.text(origin.path))
    except configparser.Error as error:
        raise ValueError(error) from None
    values = [(origin, parser.get("options", "install_requires", fallback=""))]
    if parser.has_section(extras := "options.extras_require"):
        values += [(origin.in_extra(name), value) for name, value in parser.items(extras)]
    for where, value in values:
        if value.strip().startswith("file:"):
            for name in value.partition(":")[2].split(","):
                path = beside(origin.path, name.strip())
                read_requirements_file(search, where._replace(path=path))
        else:
            read_pip_lines(search, value.split("\n" if "\n" in value else ";"), where)


def read_setup_py(search: Search, origin: Origin) -> None:
    text = search.text(origin.path)
    if not (search.is_mentioned(text) or ".txt" in text or ".in" in text):
        return
    try:
        script = _Script(parse(text))
    except Refusal as refusal:
        raise ValueError(refusal.message) from None
    before = len(search.found), len(search.unreadable)
    for keyword in ("install_requires", "extras_require"):
        for node in script.strings_in(script.arguments[keyword]):
            is_always = keyword == "install_requires" and node not in script.conditional
            _read_string(search, script.text(node), origin if is_always else _apart(node, origin))
    if before == (len(search.found), len(search.unreadable)):
        # The list reaches `setup` by some way that was not followed.
        for node in script.strings_in([script.tree]):
            if search.is_required_by(script.text(node)):
                read_requirements(search, [script.text(node)], _apart(node, origin))


def _apart(node: ast.expr, origin: Origin) -> Origin:
    return origin.in_extra(f"{node.lineno}:{node.col_offset}")


def _read_string(search: Search, text: str, origin: Origin) -> None:
    if text.endswith((".txt", ".in")):
        read_requirements_file(search, origin._replace(path=beside(origin.path, text)))
    else:
        read_pip_lines(
            search, filter(search.is_required_by, map(str.strip, text.split("\n"))), origin
        )


class _Script:
    """Which strings may flow into an argument of `setup`. Scopes and order are not told apart."""

    def __init__(self, tree: ast.Module) -> None:
        self.tree = tree
        self.arguments = defaultdict[str, list[ast.AST]](list)
        """What is passed under each keyword, or stored under each string key."""
        self.conditional: set[ast.AST] = set()
        """The nodes in a branch, which may or may not run."""
        self._bound = defaultdict[str, list[ast.AST]](list)
        for node in ast.walk(tree):
            self._note(node)

    def _note(self, node: ast.AST) -> None:
        if node in self.conditional or (isinstance(node, _BRANCHES) and not _is_main_guard(node)):
            self.conditional.update(ast.iter_child_nodes(node))
        match node:
            case ast.keyword(arg=str(name)):
                self.arguments[name].append(node.value)
            case ast.Dict():
                for key, value in zip(node.keys, node.values, strict=True):
                    if isinstance(key, ast.Constant):
                        self.arguments[str(key.value)].append(value)
            case ast.FunctionDef():
                self._bound[node.name] += node.body
            case ast.Assign():
                for target in node.targets:
                    self._bind(target, node.value)
            case ast.AugAssign() | ast.AnnAssign() if node.value:
                self._bind(node.target, node.value)
            case ast.withitem(optional_vars=ast.Name() as target):
                self._bind(target, node.context_expr)
            case ast.For():
                self._bind(node.target, node.iter)
            case ast.Call(func=ast.Attribute(attr="append" | "extend" | "insert") as method):
                for argument in node.args:
                    self._bind(method.value, argument)

    def _bind(self, target: ast.expr, value: ast.expr) -> None:
        match target:
            case ast.Name():
                self._bound[target.id].append(value)
            case ast.Subscript(
                slice=ast.Constant(value="install_requires" | "extras_require" as key)
            ):
                self.arguments[key].append(value)
            case ast.Subscript():
                self._bind(target.value, value)

    def strings_in(self, roots: list[ast.AST]) -> Iterator[ast.expr]:
        pending, seen = list(roots), set[ast.AST]()
        for node in pending:
            if node in seen:
                continue
            seen.add(node)
            if isinstance(node, ast.expr) and self.text(node) and not isinstance(node, ast.Name):
                yield node
            elif isinstance(node, ast.Name):
                pending += self._bound[node.id]
            else:
                pending += ast.iter_child_nodes(node)

    def text(self, node: ast.expr) -> str:
        """The string that an expression builds, with `?` for what is unknown; or empty."""
        match node:
            case ast.Constant(value=str(text)):
                return text
            case ast.Name() if len(values := self._bound[node.id]) == 1:
                return self.text(values[0]) if isinstance(values[0], ast.Constant) else ""
            case ast.FormattedValue():
                return self.text(node.value)
            case ast.JoinedStr():
                return "".join(self.text(part) or "?" for part in node.values)
            case ast.BinOp(op=ast.Add()) if left := self.text(node.left):
                return left + (self.text(node.right) or "?")
            case ast.BinOp(op=ast.Div()) if right := self.text(node.right):
                return _joined([self.text(node.left), right])
            case ast.Call(func=ast.Attribute(value=ast.Attribute(attr="path"), attr="join")):
                return _joined([self.text(part) for part in node.args])
        return ""


def _joined(parts: list[str]) -> str:
    """A path. Its unknown start is taken for the script's own folder."""
    return "/".join(filter(None, parts))


def _is_main_guard(node: ast.AST) -> bool:
    match node:
        case ast.If(test=ast.Compare(left=ast.Name(id="__name__"))):
            return True
    return False
