"""What the interpreter asks about a function or a block. Answers are kept with the module."""

import ast
from dataclasses import dataclass

from kcheck.semantic.binder import bind, receiver_stores
from kcheck.semantic.modules import Module
from kcheck.semantic.modules import remembered as remembered
from kcheck.semantic.nodes import Function, hands_on_receiver, position
from kcheck.semantic.nodes import parameters as parameters
from kcheck.semantic.nodes import statements as statements
from kcheck.semantic.reads import BODY, KEEPS_RECEIVER, STORES, Body, key


def binds_above(site: ast.AST, use: ast.AST) -> bool:
    """Whether a binding is complete before a use. An assignment's right side comes first."""
    if not isinstance(use, ast.stmt | ast.expr):
        return False
    if isinstance(site, ast.Assign | ast.AugAssign | ast.AnnAssign | ast.NamedExpr):
        last: ast.stmt | ast.expr = site
    elif isinstance(site, ast.For):
        last = site.iter
    else:
        placed = ast.stmt | ast.expr | ast.arg | ast.excepthandler | ast.pattern
        return not isinstance(site, placed) or (site.lineno, site.col_offset) < position(use)
    return (last.end_lineno or 0, last.end_col_offset or 0) <= position(use)


@remembered
def assigned(module: Module, node: ast.stmt) -> dict[str, ast.stmt]:
    """The names bound in the body of a function or compound statement, with the first binding."""
    if isinstance(node, ast.FunctionDef):
        table = module.binder.table(node)
    else:
        table = bind(ast.Module([node], []))
    found: dict[str, ast.stmt] = {}
    for name, bindings in (table.bindings | table.outer_bindings).items():
        # Of the header's own bindings, only a `:=` has a value.
        inside = (b.statement for b in bindings if b.statement is not node or b.value)
        if first := next(inside, None):
            found[name] = first
    return dict(sorted(found.items(), key=lambda item: position(item[1])))


@dataclass(slots=True)
class Outline:
    positional: list[str]
    keywords: frozenset[str]
    required: list[str]
    defaults: dict[str, ast.expr]
    annotated: dict[str, ast.arg]
    vararg: str | None
    kwarg: str | None
    locals: frozenset[str]
    is_generator: bool
    is_abstract: bool
    """The body is a placeholder for what a subclass does."""


@remembered
def outline(module: Module, node: ast.FunctionDef | ast.Lambda) -> Outline:
    args = node.args
    positional = [arg.arg for arg in (*args.posonlyargs, *args.args)]
    keyword_only = [arg.arg for arg in args.kwonlyargs]
    defaults = dict(zip(positional[::-1], args.defaults[::-1], strict=False))
    defaults |= {n: d for n, d in zip(keyword_only, args.kw_defaults, strict=True) if d}
    table = module.binder.table(node)
    return Outline(
        positional,
        frozenset((*positional[len(args.posonlyargs) :], *keyword_only)),
        [name for name in (*positional, *keyword_only) if name not in defaults],
        defaults,
        {a.arg: a for a in (*args.posonlyargs, *args.args, *args.kwonlyargs) if a.annotation},
        args.vararg.arg if args.vararg else None,
        args.kwarg.arg if args.kwarg else None,
        table.locals,
        table.is_generator,
        isinstance(node, ast.FunctionDef) and _is_placeholder(node.body),
    )


def _is_placeholder(body: list[ast.stmt]) -> bool:
    """Whether a body, apart from any strings, does nothing or raises `NotImplementedError`."""
    match [node for node in body if not is_inert(node)]:
        case [ast.Raise(ast.Call(error) | (ast.expr() as error))]:
            return last_name(error) in ("NotImplementedError", "NotImplemented")
        case rest:
            return not rest


def is_inert(node: ast.stmt) -> bool:
    """Whether a statement does nothing, as a docstring does."""
    return type(node) is ast.Pass or (type(node) is ast.Expr and type(node.value) is ast.Constant)


@remembered
def size(module: Module, node: ast.FunctionDef | ast.Lambda | ast.For) -> int:
    """The statements in a body that do something, at any depth, without those of nested `def`s."""
    if isinstance(node, ast.Lambda):
        return 1
    return sum(not is_inert(inner) for inner in statements(node.body))


def free_names(module: Module, node: ast.FunctionDef | ast.Lambda) -> dict[str, ast.Name]:
    """The names that a function uses without binding them, with the first use of each."""
    return module.binder.free_names(node)


@remembered
def keeps_receiver(module: Module, node: Function) -> bool:
    """If so, an edit to the method matters only if it makes that untrue."""
    if type(node.body) is not Body or hands_on_receiver(node):
        return False
    module.reads.keys.add(key(module.path, KEEPS_RECEIVER, _name_of(node.body)))
    return True


def _name_of(body: Body) -> str:
    return body.key.partition(f"\0{BODY} ")[2]


@remembered
def stored_attributes(module: Module, node: ast.FunctionDef) -> frozenset[str]:
    """The attributes that a method assigns on its first parameter."""
    if type(node.body) is not Body:
        return receiver_stores(module.binder.table(node))
    found = receiver_stores(module.reads.ignoring(module.binder.table, node))
    name = _name_of(node.body)
    module.reads.keys.add(key(module.path, STORES, f"{','.join(sorted(found))} {name}"))
    return found


@remembered
def attributes(module: Module, node: ast.FunctionDef) -> frozenset[str]:
    """The attributes that the code of a function's body uses, at any depth."""
    found: set[str] = set()
    for table in module.binder.tables_within(node):
        found |= table.attribute_names
    return frozenset(found)


@remembered
def mentions(module: Module, node: ast.FunctionDef) -> frozenset[str]:
    """The last names of what a function uses and no variable of its own holds: attributes,
    globals, its nested definitions, and for an import the name that it has at its source."""
    found = {*attributes(module, node), *free_names(module, node)}
    bindings = [b for name in free_names(module, node) for b in module.bindings.get(name, ())]
    for table in module.binder.tables_within(node):
        bindings += (b for each in table.bindings.values() for b in each)
    for binding in bindings:
        if binding.imported and binding.imported.name:
            found.add(binding.imported.name)
        elif isinstance(binding.node, ast.FunctionDef | ast.ClassDef):
            found.add(binding.node.name)
    return frozenset(found)


@remembered
def variables(module: Module, node: ast.FunctionDef) -> frozenset[str]:
    """The variables that the code of a function's body reads or assigns, at any depth."""
    found: set[str] = set()
    for table in module.binder.tables_within(node):
        found.update(read.id for read in table.reads)
        found.update(
            name for name, each in table.bindings.items() if each[-1].statement is not node
        )
    return frozenset(found)


@remembered
def type_tested(module: Module, node: ast.FunctionDef | ast.Lambda) -> frozenset[str]:
    """The names of which a function asks `isinstance`."""
    return frozenset(
        call.args[0].id
        for table in module.binder.tables_within(node)
        for call in table.calls
        if type(call.func) is ast.Name
        and call.func.id == "isinstance"
        and len(call.args) == 2
        and type(call.args[0]) is ast.Name
    )


def first_name(node: ast.AST) -> str | None:
    """`a` for `a` or `a.b.c`."""
    while type(node) is ast.Attribute:
        node = node.value
    return node.id if type(node) is ast.Name else None


def last_name(node: ast.AST) -> str | None:
    """`c` for `c` or `a.b.c`."""
    if type(node) is ast.Name:
        return node.id
    return node.attr if type(node) is ast.Attribute else None


def owner_of(node: ast.AST) -> ast.AST:
    """`a` for `a.b` or `a[b]`; any other node as it is."""
    return node.value if isinstance(node, (ast.Attribute, ast.Subscript)) else node


def quoted(node: ast.AST, limit: int = 40) -> str:
    """An expression between backticks, for a message."""
    text = node.arg if type(node) is ast.arg else ast.unparse(node).partition("\n")[0]
    return f"`{text if len(text) <= limit else text[: limit - 3] + '...'}`"
