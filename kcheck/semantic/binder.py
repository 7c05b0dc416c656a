"""What each scope of a module binds and uses. A scope is read once, when it is first asked for.

A table does not refer to its module or to other tables, so a module holds no reference cycle and
is freed without the garbage collector. `scopes.py` chains the tables to look names up.
"""

import ast
import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from kcheck.semantic.nodes import (
    Comprehension,
    Function,
    NestedScope,
    Try,
    blocks,
    declarations,
    inner_parts,
    outer_parts,
    parameters,
    position,
    target_names,
)
from kcheck.semantic.reads import Body, Globals
from kcheck.semantic.rewrapping import replaced_by_key
from kcheck.source.parsing import children


class Import(NamedTuple):
    """`import module`, or `from module import name` with `level` leading dots."""

    module: str
    name: str | None = None
    level: int = 0
    below: str = ""
    """The rest of the path in `import module.below`, which binds only the first part."""


@dataclass(slots=True, eq=False)
class Binding:
    """One place that gives a name, or an attribute, a value."""

    node: ast.AST
    """The target, parameter, alias, definition, handler or pattern."""
    statement: ast.stmt
    """For a parameter, its `def`. A lambda or a comprehension stands as a statement of its own."""
    conditional: bool
    """The statement is in a block of its scope, as under `if`, `try` or a loop."""
    value: ast.expr | None = None
    """What a plain assignment gives it."""
    imported: Import | None = None


class SymbolTable:
    """The names that one scope binds, and the expressions in it that use names."""

    def __init__(self, node: ast.Module | NestedScope) -> None:
        self.node = node
        self.body = body if type(body := getattr(node, "body", None)) is Body else None
        """To use the table is to depend on this."""
        self.bindings: dict[str, list[Binding]] = {}
        """In the order of their statements. Star imports are listed under `*`."""
        self.outer_bindings: dict[str, list[Binding]] = {}
        """Those of the names that are declared `global` or `nonlocal`."""
        self.globals: set[str] = set()
        self.nonlocals: set[str] = set()
        self.declared: set[str] = set()
        """Names that `del` or a bare annotation makes local."""
        self.type_parameters: set[str] = set()
        self.reads: list[ast.Name] = []
        self.chains: dict[str, list[ast.Attribute]] = {}
        """The whole chains of attributes (`a.b.c`, and not `a.b` as well) by the variable at which
        they start. Those that start at another expression are under the empty string."""
        self.attribute_names: set[str] = set()
        self.attribute_bindings: list[Binding] = []
        self.calls: list[ast.Call] = []
        self.loops: list[ast.For] = []
        self.imports: list[ast.Import | ast.ImportFrom] = []
        self.nested: list[NestedScope] = []
        self.is_generator = False

    def all_chains(self) -> Iterator[ast.Attribute]:
        return (chain for chains in self.chains.values() for chain in chains)

    @cached_property
    def locals(self) -> frozenset[str]:
        """The variables of the scope, parameters included."""
        return frozenset({*self.bindings, *self.declared} - self.globals - self.nonlocals)

    @cached_property
    def parents(self) -> dict[ast.AST, ast.AST]:
        """The parent of each node in the scope."""
        parents: dict[ast.AST, ast.AST] = dict.fromkeys(inner_parts(self.node), self.node)
        for node in (pending := list(parents)):
            if type(node) is not ast.Name and type(node) is not ast.Constant:
                pending += (parts := outer_parts(node))
                for part in parts:
                    parents[part] = node
        return parents


class _TopTable(SymbolTable):
    """A module's. To use more than its imports and single names is to depend on its outline."""

    def __init__(self, tree: ast.Module, body: Body) -> None:
        self._whole = whole = body.reads.ignoring(bind, tree)
        self._outline = body
        self.node, self.body, self.imports, self.declared = (
            tree,
            None,
            whole.imports,
            whole.declared,
        )
        self.outer_bindings, self.type_parameters = whole.outer_bindings, whole.type_parameters
        self.bindings = Globals(whole.bindings, body.key.partition("\0")[0], body.reads)

    def __getattr__(self, name: str) -> Any:
        self._outline.reads.keys.add(self._outline.key)
        return getattr(self._whole, name)

    @property
    def locals(self) -> frozenset[str]:
        self._outline.reads.keys.add(self._outline.key)
        return self._whole.locals

    @cached_property
    def parents(self) -> dict[ast.AST, ast.AST]:
        """What lies around a node is read with it."""
        return self._outline.reads.ignoring(lambda: self._whole.parents)


class Binder:
    """The symbol tables of one module."""

    def __init__(self, tree: ast.Module) -> None:
        self._tree = tree
        self._tables: dict[ast.AST, SymbolTable] = {}
        self._free: dict[ast.AST, dict[str, ast.Name]] = {}

    def table(self, node: ast.Module | NestedScope) -> SymbolTable:
        if (table := self._tables.get(node)) is None:
            if type(node) is ast.Module and type(node.body) is Body:
                table = _TopTable(node, node.body)
            else:
                table = bind(node)
            self._tables[node] = table
        elif (body := table.body) is not None:
            body.reads.keys.add(body.key)
        return table

    def tables_within(self, node: ast.Module | NestedScope) -> Iterator[SymbolTable]:
        """The table of a scope, and of every scope in it at any depth."""
        for scope in (pending := [node]):
            yield (table := self.table(scope))
            pending += table.nested

    def free_names(self, node: NestedScope) -> dict[str, ast.Name]:
        """The names that a scope takes from those around it, each with its first use, in order."""
        table = self.table(node)
        # What a class takes depends on its methods, and so asks for their tables each time.
        if node not in self._free or type(node) is ast.ClassDef:
            own = table.locals | table.type_parameters
            uses = [read for read in table.reads if read.id not in own]
            written = (b.node for bindings in table.outer_bindings.values() for b in bindings)
            uses += (target for target in written if isinstance(target, ast.Name))
            # The names of a class are not visible in the scopes within it.
            hidden = () if isinstance(node, ast.ClassDef) else own
            for inner in table.nested:
                uses += (use for name, use in self.free_names(inner).items() if name not in hidden)
            found = self._free[node] = {}
            for use in sorted(uses, key=position):
                found.setdefault(use.id, use)
        return self._free[node]

    @cached_property
    def rebound_globals(self) -> frozenset[str]:
        """The names that some scope declares `global`, or that are replaced through `globals()`."""
        declared = (n for s in self._declarations if type(s) is ast.Global for n in s.names)
        return frozenset((*declared, *replaced_by_key(self._tree)))

    @cached_property
    def rebound_names(self) -> frozenset[str]:
        """The names that some scope declares `global` or `nonlocal`."""
        return frozenset(name for statement in self._declarations for name in statement.names)

    @cached_property
    def _declarations(self) -> list[ast.Global | ast.Nonlocal]:
        return declarations(self._tree)


def import_bindings(node: ast.Import | ast.ImportFrom) -> Iterable[tuple[str, Import]]:
    """The names that an import statement binds, `*` among them: one for each alias."""
    for alias in node.names:
        if isinstance(node, ast.ImportFrom):
            yield alias.asname or alias.name, Import(node.module or "", alias.name, node.level)
        elif alias.asname:
            yield alias.asname, Import(alias.name)
        else:
            top, _, below = alias.name.partition(".")
            yield top, Import(top, below=below)


def receiver_stores(table: SymbolTable) -> frozenset[str]:
    """The attributes that a method assigns on its first parameter."""
    assert isinstance(table.node, Function)
    receiver = [arg.arg for arg in (*table.node.args.posonlyargs, *table.node.args.args)][:1]
    found = set()
    for binding in table.attribute_bindings:
        match binding.node:
            case ast.Attribute(ast.Name(owner), name) if owner in receiver:
                found.add(name)
    return frozenset(found)


def bound_by(node: ast.stmt) -> list[str]:
    """The names that a statement binds itself, leaving out its blocks and any `:=`."""
    if type(node) is ast.Assign:
        return [name for target in node.targets for name in target_names(target)]
    if isinstance(node, (ast.AugAssign, ast.For, ast.AsyncFor)):
        return target_names(node.target)
    if type(node) is ast.AnnAssign:
        return target_names(node.target) if node.value else []
    if isinstance(node, (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)):
        return [node.name]
    if isinstance(node, (ast.With, ast.AsyncWith)):
        return [n for i in node.items if i.optional_vars for n in target_names(i.optional_vars)]
    if isinstance(node, (ast.Import, ast.ImportFrom)):
        return [name for name, _ in import_bindings(node)]
    return []


def bind(node: ast.Module | NestedScope) -> SymbolTable:
    """Read one scope, without entering those within it."""
    table = SymbolTable(node)
    reader = _Reader(table)
    if isinstance(node, (ast.Lambda, ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)):
        reader.statement = ast.copy_location(ast.Expr(node), node)
    elif not isinstance(node, ast.Module):
        reader.statement = node
        if sys.version_info >= (3, 12):
            kinds = ast.TypeVar | ast.ParamSpec | ast.TypeVarTuple
            table.type_parameters.update(p.name for p in node.type_params if isinstance(p, kinds))
    if isinstance(node, Function | ast.Lambda):
        for parameter in parameters(node):
            reader.bind(parameter.arg, parameter)
    if isinstance(node, ast.Lambda | Comprehension):
        reader.read(inner_parts(node))
    else:
        reader.read_block(node.body)
    if not isinstance(node, ast.Module):
        for name in sorted((table.globals | table.nonlocals) & table.bindings.keys()):
            table.outer_bindings[name] = table.bindings.pop(name)
    return table


class _Reader:
    """Fills in a table. It keeps its own stacks, as a tree may be thousands of levels deep."""

    statement: ast.stmt

    def __init__(self, table: SymbolTable) -> None:
        self.table = table
        self.conditional = False

    def bind(self, name: str, node: ast.AST, value: ast.expr | None = None) -> Binding:
        binding = Binding(node, self.statement, self.conditional, value)
        self.table.bindings.setdefault(name, []).append(binding)
        return binding

    def read_block(self, body: list[ast.stmt]) -> None:
        for outermost in body:
            pending = [outermost]
            while pending:
                self.statement = node = pending.pop()
                self.conditional = node is not outermost
                if type(node) is ast.Assign:
                    parts: list[ast.AST] = [node.value]
                    for target in node.targets:
                        self._assign(target, node.value, parts)
                    self.read(parts)
                elif type(node) is ast.Expr:
                    self.read([node.value])
                else:
                    self.read(self._header(node))
                    for block in reversed(blocks(node)):
                        pending += reversed(block)

    def _header(self, node: ast.stmt) -> list[ast.AST]:
        """Bind what the statement itself names, and give its parts outside any block."""
        table = self.table
        parts: list[ast.AST] = []
        if isinstance(node, (ast.If, ast.While)):
            parts.append(node.test)
        elif isinstance(node, ast.For):
            table.loops.append(node)
            parts = [node.target, node.iter]
        elif isinstance(node, (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)):
            self.bind(node.name, node)
            table.nested.append(node)
            parts = outer_parts(node)
        elif isinstance(node, (ast.Import, ast.ImportFrom)):
            table.imports.append(node)
            for alias, (name, imported) in zip(node.names, import_bindings(node), strict=True):
                self.bind(name, alias).imported = imported
        elif isinstance(node, ast.AnnAssign):
            parts = [node.annotation]
            if node.value:
                parts.append(node.value)
                self._assign(node.target, node.value, parts)
            elif isinstance(node.target, ast.Name):
                table.declared.add(node.target.id)
            else:
                parts.append(node.target)
        elif isinstance(node, ast.Global):
            table.globals.update(node.names)
        elif isinstance(node, ast.Nonlocal):
            table.nonlocals.update(node.names)
        elif isinstance(node, Try):
            for handler in node.handlers:
                parts += filter(None, [handler.type])
                if handler.name:
                    self.bind(handler.name, handler).conditional = True
        elif isinstance(node, ast.Match):
            parts = [node.subject]
            parts += (part for case in node.cases for part in (case.pattern, case.guard) if part)
        else:
            parts = [child for child in children(node) if not isinstance(child, ast.stmt)]
        return parts

    def _assign(self, target: ast.expr, value: ast.expr, unread: list[ast.AST]) -> None:
        """Bind a target to a value. The parts of it that are still to be read go to `unread`."""
        if type(target) is ast.Name:
            self.bind(target.id, target, value)
        elif type(target) is ast.Attribute:
            self.table.attribute_bindings.append(
                Binding(target, self.statement, self.conditional, value)
            )
            self._chain(target, unread)
        elif (
            isinstance(target, (ast.Tuple, ast.List))
            and isinstance(value, (ast.Tuple, ast.List))
            and len(target.elts) == len(value.elts)
            and ast.Starred not in map(type, (*target.elts, *value.elts))
        ):
            for part, item in zip(target.elts, value.elts, strict=True):
                self._assign(part, item, unread)
        else:
            unread.append(target)

    def _chain(self, last: ast.Attribute, unread: list[ast.AST]) -> None:
        table = self.table
        owner: ast.expr = last
        while type(owner) is ast.Attribute:
            table.attribute_names.add(owner.attr)
            owner = owner.value
        if type(owner) is ast.Name:
            table.reads.append(owner)
            table.chains.setdefault(owner.id, []).append(last)
        else:
            unread.append(owner)
            table.chains.setdefault("", []).append(last)

    def read(self, pending: list[ast.AST]) -> None:
        """Read expressions. The commonest kinds come first."""
        table = self.table
        for node in pending:
            if type(node) is ast.Name:
                if type(node.ctx) is ast.Load:
                    table.reads.append(node)
                elif type(node.ctx) is ast.Store:
                    self.bind(node.id, node)
                else:
                    table.declared.add(node.id)
            elif type(node) is ast.Attribute:
                self._chain(node, pending)
                if type(node.ctx) is ast.Store:
                    table.attribute_bindings.append(Binding(node, self.statement, self.conditional))
            elif type(node) is ast.Constant:
                pass
            elif type(node) is ast.Call:
                table.calls.append(node)
                pending.append(node.func)
                pending += node.args
                pending += node.keywords
            elif type(node) is ast.BinOp:
                pending += node.left, node.right
            elif type(node) is ast.keyword:
                pending.append(node.value)
            elif type(node) is ast.Subscript:
                pending += node.value, node.slice
            elif type(node) is ast.Tuple or type(node) is ast.List:
                pending += node.elts
            elif type(node) is ast.Compare:
                pending += node.left, *node.comparators
            elif type(node) is ast.UnaryOp:
                pending.append(node.operand)
            elif type(node) is ast.BoolOp:
                pending += node.values
            elif type(node) is ast.arg:
                pending += [node.annotation] if node.annotation else ()
            elif type(node) in _BINDING_OR_NESTED:
                self._read_rare(node, pending)
            else:
                pending += children(node)

    def _read_rare(self, node: ast.AST, pending: list[ast.AST]) -> None:
        table = self.table
        match node:
            case ast.NamedExpr(target, value):
                pending.append(value)
                if not isinstance(table.node, Comprehension):
                    self.bind(target.id, target, value)
                return
            case ast.Yield() | ast.YieldFrom():
                table.is_generator = True
            case ast.MatchAs(name=str(name)) | ast.MatchStar(str(name)):
                self.bind(name, node).conditional = True
            case ast.MatchMapping(rest=str(name)):
                self.bind(name, node).conditional = True
        if isinstance(node, ast.Lambda | Comprehension):
            table.nested.append(node)
        if isinstance(node, Comprehension) and not isinstance(table.node, Comprehension):
            for target in _escaping_targets(node):
                self.bind(target.id, target).conditional = True
        pending += outer_parts(node)


_BINDING_OR_NESTED = {
    *(ast.NamedExpr, ast.Yield, ast.YieldFrom, ast.MatchAs, ast.MatchStar, ast.MatchMapping),
    *(ast.Lambda, ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp),
}


def _escaping_targets(comprehension: Comprehension) -> Iterator[ast.Name]:
    """The targets of `:=` in a comprehension, which belong to the scope around it."""
    for node in (pending := inner_parts(comprehension)):
        if isinstance(node, ast.NamedExpr):
            yield node.target
        if not isinstance(node, (ast.Lambda, ast.Name)):
            pending += children(node)
