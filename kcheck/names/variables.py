"""Variables that no scope binds."""

import ast
import builtins
import os
import re
from collections.abc import Iterator
from functools import partial

from kcheck.names import dynamic
from kcheck.names.facts import Guess, Missing
from kcheck.names.paths import Reach, reach
from kcheck.semantic import search, syntax
from kcheck.semantic.modules import Module
from kcheck.semantic.project import Package, Project
from kcheck.semantic.resolver import Resolver
from kcheck.semantic.scopes import Scope, Site
from kcheck.source.parsing import walk

_TEMPLATE_NAMES = 8
"""A module that lacks this many names, and that nothing imports, may be filled in as text."""

_BUILTINS = frozenset(
    {
        *dir(builtins),
        *("exit", "quit", "help", "copyright", "credits", "license", "WindowsError"),
        *("ExceptionGroup", "BaseExceptionGroup", "PythonFinalizationError"),
    }
) - {"_"}
_IPYTHON = re.compile(r"display|get_ipython|In|Out|_+|_[io]h|_i{0,3}\d*")
_BINDING_MAGIC = re.compile(r"\s*(%*(run|store|pylab|load)\b|%%(capture +\w|.*--(out|err)))")
_RUNNERS = frozenset({"exec", "run_path", "run_module", "exec_module"})


def undefined(module: Module, resolver: Resolver) -> Iterator[Missing]:
    project, reads = resolver.project, list(_unbound_reads(module))
    names = {name for name in {read.id for _, read in reads} if lacks(project, module, name)}
    uses = [(Site(scope, read), read.id) for scope, read in reads if read.id in names]
    uses = [(site, name) for site, name in uses if not _is_used_as_text(site.scope, resolver)]
    reaches = {site: reach(site, resolver, "NameError") for site, _ in uses}
    names = {name for site, name in uses if reaches[site] is not Reach.NEVER}
    if len(names) >= _TEMPLATE_NAMES and not _is_imported(project, module):
        site, name = next(use for use in uses if use[1] in names)
        yield Missing("variable", site, name, "", (), Reach.ALWAYS, Guess.NO_TEMPLATE)
        return
    # Where a name is asked for with care in one place, the others rely on the answer.
    names -= {name for site, name in uses if _is_probed(site)}
    names = {name for name in sorted(names) if not is_injected(project, module, name)}
    for site, name in uses:
        if name in names:
            visible = {n for scope in site.scope.outward() for n in _visible(scope, site.scope)}
            yield Missing("variable", site, name, "", visible | _BUILTINS, reaches[site])


def _is_imported(project: Project, module: Module) -> bool:
    def imports(other: Module) -> bool:
        return any(
            project.file_of(Package(stem)) == module.path
            for level, dotted, names in project.imports_of(other.path)
            if (package := project.find(other.folder, dotted, level))
            for stem in (package.stem, *(os.path.join(package.stem, name) for name in names))
        )

    is_package = module.path.endswith("__init__.py")
    pattern = rf"""{re.escape(module.name)}\b(?!\.py\b|["'])"""
    return is_package or search.any_module(project, module, module.name, imports, pattern)


def _is_used_as_text(scope: Scope, resolver: Resolver) -> bool:
    """Whether the scope that defines a function asks for its source, to run that elsewhere."""
    return any(
        [*map(syntax.last_name, call.args)] == [getattr(function.node, "name", "")]
        and resolver.original_name(Site(function.parent, call)) == "getsource"
        for function in scope.outward()
        if function.parent
        for call in function.parent.table.calls
    )


def _is_probed(site: Site) -> bool:
    return any(
        isinstance(outer.node, ast.Try)
        and inner in outer.node.body
        and any(h.type and syntax.last_name(h.type) == "NameError" for h in outer.node.handlers)
        for outer, inner in site.steps()
    )


def _visible(scope: Scope, within: Scope) -> frozenset[str]:
    is_hidden = isinstance(scope.node, ast.ClassDef) and scope != within
    return frozenset() if is_hidden else scope.table.locals


def _unbound_reads(module: Module) -> Iterator[tuple[Scope, ast.Name]]:
    """The reads of globals that the module's own statements do not bind."""
    top = Scope.of(module)
    bound = top.table.locals | module.reassigned | _BUILTINS
    for scope in top.walk():
        if module.source.is_notebook and not any(scope.functions()):
            continue  # a cell may use what one that was since deleted has left
        table = scope.table
        unbound = {read.id for read in table.reads} - table.locals - bound
        unbound = {name for name in unbound if scope.owner_of(name).parent is None}
        for inner in table.nested if unbound else ():
            unbound -= module.binder.table(inner).type_parameters
        if unbound:
            yield from ((scope, read) for read in table.reads if read.id in unbound)


def lacks(project: Project, module: Module, name: str, seen: set[str] | None = None) -> bool:
    """Whether nothing in a module, or in those that it takes all names from, gives it a global.

    What modules take from one another in a circle depends on which is imported first.
    """
    seen = seen if seen is not None else set()
    if module.path in seen:
        return False
    seen.add(module.path)
    if name.startswith("__") or name in module.bindings or name in module.reassigned:
        return False
    if name in Scope.of(module).table.declared:
        return False
    if module.source.is_notebook and (_IPYTHON.fullmatch(name) or _has_unseen_cells(module)):
        return False
    if module.path.endswith("__init__.py"):  # importing a submodule binds its name
        if name in module_names(project, module.folder):
            return False
    if not _put_into_globals(module, module.tree).isdisjoint((name, None)):
        return False
    for binding in module.bindings.get("*", ()):
        assert binding.imported
        package = project.find(module.folder, binding.imported.module, binding.imported.level)
        other = project.load(package) if package else None
        if other is None or "__getattr__" in other.bindings:
            return False
        if not lacks(project, other, name, seen):
            return False
    return True


def module_names(project: Project, folder: str) -> set[str]:
    return {re.split(r"[./\\]", entry)[0] for entry in search.entries(project, folder)}


def _has_unseen_cells(module: Module) -> bool:
    lines = (pair for c in module.source.cells for pair in zip(c.lines, c.python, strict=False))
    return bool(module.source.cell_errors) or any(
        written != python and _BINDING_MAGIC.match(written) for written, python in lines
    )


@syntax.remembered
def _put_into_globals(module: Module, tree: ast.Module) -> frozenset[str | None]:
    """The names that a module may add to its own namespace as it runs. None stands for any."""
    found: set[str | None] = set()
    for scope in Scope.of(module).walk():
        for call in scope.table.calls:
            match call:
                case ast.Call(ast.Name("globals")):
                    found.update(dynamic.written(Site(scope, call)))
                case ast.Call(ast.Name("locals" | "vars"), []) if scope.parent is None:
                    found.update(dynamic.written(Site(scope, call)))
                case ast.Call(ast.Name("exec"), [_]) if scope.parent is None:
                    found.add(None)
        for part in dynamic.attributes_in(scope) if _may_reach_itself(scope) else ():
            is_own = any(read.id == "__name__" for read in scope.table.reads)
            if part.attr in ("__globals__", "f_globals"):
                found.update(dynamic.written(Site(scope, part)))
            elif part.attr == "modules" and is_own:
                found.add(None)
    return frozenset(found)


def _may_reach_itself(scope: Scope) -> bool:
    return not scope.table.attribute_names.isdisjoint(("modules", "__globals__", "f_globals"))


def is_injected(project: Project, module: Module, name: str) -> bool:
    """Whether some code of the project may put a global into a module from outside."""
    return dynamic.is_set_from_outside(project, module, name) or search.any_module(
        project, module, module.name, partial(_fills, project, module, name), _filling(module)
    )


def _filling(module: Module) -> str:
    """A pattern that spares parsing the files that only import the module."""
    return rf"""{re.escape(module.name)}(?:\.py)?["']|setattr|__dict__|vars\b"""


def _fills(project: Project, module: Module, name: str, other: Module) -> bool:
    """Whether `other` opens the module's namespace, or runs or rewrites its text."""
    resolver, scopes = Resolver(project), list(Scope.of(other).walk())
    for store in (store for scope in scopes for store in dynamic.stores(scope)):
        for owner in resolver.referents(store.owner) if store.name is None else ():
            if isinstance(owner, Package) and project.file_of(owner) == module.path:
                return True
    texts = [] if other is module else _strings(other, other.tree)
    file = os.path.basename(module.path)
    if not any(re.split(r"[./\\]", t)[-1] == module.name or t.endswith(file) for t in texts):
        return False
    called = {syntax.last_name(call.func) for scope in scopes for call in scope.table.calls}
    return not called.isdisjoint(_RUNNERS) or any(re.search(rf"\b{name}\b", t) for t in texts)


@syntax.remembered
def _strings(module: Module, tree: ast.Module) -> list[str]:
    """The string literals that are used, as docstrings are not."""
    nodes = walk(tree)
    unused = {node.value for node in nodes if type(node) is ast.Expr}
    constants = (node for node in nodes if type(node) is ast.Constant and node not in unused)
    return [node.value for node in constants if isinstance(node.value, str)]
