"""Changes that imported code makes to the compiler."""

import ast
import os
from contextlib import suppress
from typing import NamedTuple

from kcheck.api.patches import Patches
from kcheck.dialects.cute.api import LIBRARY
from kcheck.dialects.cute.rewriter.plans import FOLDS, Folding
from kcheck.dialects.cute.state import CuteInterpreter
from kcheck.engine.closures import Frame
from kcheck.engine.give_ups import Reason
from kcheck.semantic.project import Package, Project
from kcheck.source.files import SourceError
from kcheck.source.skimming import Search

_CAPABILITY = "folds-const-expr-operands"
_REWRITER_METHOD = "visit_If"
_NAMES_METHOD = Search("pattern", _REWRITER_METHOD)
_FOLDING_PACKAGE = "quack"
"""Importing it patches the rewriter for the whole process. Where its source is part of the
project, that is read like any other."""
_SET_BY_QUACK = frozenset(("__getitem__", "to", "clone", "contiguous"))


class _Import(NamedTuple):
    """What importing one file does."""

    patches: bool
    brings_quack: bool = False
    files: tuple[str, ...] = ()


def folds(ev: CuteInterpreter, frame: Frame, must_decide: bool) -> Folding:
    """Whether the rewriter has been taught to fold `if const_expr(a) and b` in a function."""
    release = ev.dsl.release
    if _CAPABILITY in release.overrides:
        return Folding.ALWAYS if release.has(_CAPABILITY) else Folding.NEVER
    limit = ev.limits.imported_files
    paths = dict.fromkeys((frame.module.path, ev.module.path))
    found = [ev.project.ask(_imported_by, path, limit) for path in paths]
    if any(one.patches for one in found):
        return Folding.ALWAYS
    if any(one.brings_quack for one in found):
        if release.differs_in(FOLDS) and not must_decide:
            return Folding.BY_RELEASE
        if release.has(FOLDS):
            return Folding.ALWAYS
    if frame.function and any(one.files for one in found):
        with ev.inside(frame):
            ev.give_up(Reason.IMPORTED_FILES, frame.function.node)
    return Folding.NEVER


def is_patched(ev: CuteInterpreter, name: str) -> bool:
    """Whether imported code may give an object of the library an attribute of this name."""
    known, project = ev.dsl.patched, ev.project
    if name not in known:
        modules, limit = dict.fromkeys((ev.module, ev.frame.module)), ev.limits.imported_files
        imported = (
            project.ask(_imported_by, ev.module.path, limit) if name in _SET_BY_QUACK else None
        )
        known[name] = bool(imported and (imported.brings_quack or imported.patches)) or any(
            Patches(each, project, LIBRARY).sets_by_name(name) for each in modules
        )
    return known[name]


def _imported_by(project: Project, path: str, limit: int) -> _Import:
    """The effects of a file and all that it imports. `files` are those that were left unread."""
    pending, folder = [path], os.path.dirname(path)
    while os.path.dirname(folder) != folder and project.has_file(
        init := os.path.join(folder, "__init__.py")
    ):
        pending.append(init)
        folder = os.path.dirname(folder)
    seen, brings_quack = set(pending), False
    for count, reached in enumerate(pending):
        if count == limit:
            return _Import(False, brings_quack, tuple(pending[count:]))
        own = project.ask(_effects_of_import, reached)
        if own.patches:
            return own
        brings_quack |= own.brings_quack
        pending += [found for found in own.files if found not in seen]
        seen.update(own.files)
    return _Import(False, brings_quack)


def _effects_of_import(project: Project, path: str) -> _Import:
    imports = project.imports_of(path)
    if path in project.passing(_NAMES_METHOD, [path]) and _assigns_method(project, path):
        return _Import(True)
    stems: list[str] = []
    brings_quack = False
    for level, dotted, names in imports:
        if package := project.find(os.path.dirname(path), dotted, level):
            stems += package.stem, *(os.path.join(package.stem, name) for name in names)
            top = project.find(os.path.dirname(path), dotted.partition(".")[0], level)
            stems += [top.stem] if top else []
        elif not level and dotted.partition(".")[0] == _FOLDING_PACKAGE:
            brings_quack = True
    files = (project.file_of(Package(stem)) for stem in stems)
    return _Import(False, brings_quack, tuple(dict.fromkeys(filter(None, files))))


def _assigns_method(project: Project, path: str) -> bool:
    with suppress(SourceError):
        module = project.module(path)
        for node in ast.walk(module.tree) if module else ():
            match node:
                case ast.Attribute(_, name, ast.Store()) if name == _REWRITER_METHOD:
                    return True
                case ast.Call(ast.Name("setattr"), [_, ast.Constant(name), _]):
                    if name == _REWRITER_METHOD:
                        return True
    return False
