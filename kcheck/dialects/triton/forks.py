"""Tells code that is written for a vendor's fork of Triton, or for its AMD backend."""

import ast
import os
import re

from kcheck.semantic.modules import Module
from kcheck.semantic.project import Project
from kcheck.semantic.scopes import Site
from kcheck.semantic.syntax import remembered

_FORK_MODULE = re.compile(
    r"triton\.language\.extra\.(?!(?:cuda|hip|libdevice)\b)"
    r"|triton\.backends\.(?!(?:nvidia|amd|compiler|driver|backends)\b)"
    r"|triton\.experimental\.(?!gluon\b|gsan\b)"
    r"|(?:torch|triton)_(?:npu|mlu|musa|gcu|txda|xmlir)\b"
)
# A guess: projects keep such code in a folder or file that is named after the vendor or its chip.
_VENDORS = frozenset(
    {"aipu", "ascend", "cambricon", "enflame", "gcu", "hygon", "iluvatar", "kunlunxin", "metax"}
    | {"mlu", "mthreads", "musa", "npu", "tsingmicro", "xpu"}
)
_AMD = re.compile(r"(?<![a-z])(?:amd|hip|rocm|gfx|cdna|aiter)(?![a-z])")


def targets_fork(module: Module, project: Project) -> bool:
    """Whether a module cannot be imported without a fork, or lies in a vendor's package."""
    stem = os.path.splitext(module.path)[0]
    return _imports_fork(module, module.tree) or project.ask(_is_vendors, stem)


def is_for_fork(site: Site, project: Project) -> bool:
    """Whether a place is in such a module, or under a test that compares with a vendor's name."""
    if targets_fork(site.module, project):
        return True
    tests = (outer.node.test for outer, _ in site.steps() if isinstance(outer.node, ast.If))
    words = {node.value for test in tests for node in ast.walk(test) if type(node) is ast.Constant}
    return not _VENDORS.isdisjoint(words)


@remembered
def _imports_fork(module: Module, tree: ast.Module) -> bool:
    for node in tree.body:
        if isinstance(node, ast.Import | ast.ImportFrom):
            prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            if any(_FORK_MODULE.match(prefix + alias.name) for alias in node.names):
                return True
    return False


def _is_vendors(project: Project, path: str) -> bool:
    """Only names inside a package count, so that where a project is kept decides nothing."""
    parent, name = os.path.split(path)
    if parent == path:
        return False
    is_named = not _VENDORS.isdisjoint(name.lower().split("_"))
    if is_named and project.ask(Project.is_in_package, parent):
        return True
    return project.ask(_is_vendors, parent)


@remembered
def knows_of_amd(module: Module, tree: ast.Module) -> bool:
    """A guess: whether a name, an attribute or a short string of a module speaks of AMD's GPUs."""
    for node in ast.walk(tree):
        for _, word in ast.iter_fields(node):
            if isinstance(word, str) and word.isidentifier() and _AMD.search(word.lower()):
                return True
    return False
