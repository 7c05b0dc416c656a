"""Looks through a whole project for something that explains what one module does not."""

import os
import re
from collections.abc import Callable, Iterator

from kcheck.semantic.modules import Module
from kcheck.semantic.project import PROJECT_MARKERS, Project
from kcheck.semantic.reads import PRESENCE, key
from kcheck.source.files import SourceError
from kcheck.source.skimming import Search

_MAX_FILES = 20_000
_INSTALLED = ("site-packages", "dist-packages", "node_modules")
_ENVIRONMENT_MARKS = ("pyvenv.cfg", "conda-meta/history")


def any_module(
    project: Project, near: Module, word: str, test: Callable[[Module], bool], pattern: str = ""
) -> bool:
    """Whether some module of the project passes a test. The nearest are tried first.

    Only those whose text has the `word`, and a match for the `pattern`, are parsed. A yes stays
    true whatever else changes, so only a no makes the result depend on every file.
    """
    files, looked_at = project.ask(_files_around, near.folder)
    search = Search("pattern", word, pattern or re.escape(word) + r"\b")
    for path in project.passing(search, (near.path, *files)):
        try:
            module = project.module(path)
        except SourceError:
            return True  # it may hold anything
        if module and test(module):
            return True
    project.touched.update(looked_at)
    return len(files) > _MAX_FILES


def entries(project: Project, folder: str) -> list[str]:
    """`Sources.entries`, on which the result then depends."""
    project.touched.add(os.path.join(folder, ""))
    return project.sources.entries(folder)


def root_of(project: Project, folder: str) -> str | None:
    """The nearest folder that marks a project, or else the outermost package."""
    outermost = None
    while os.path.basename(folder) not in ("", *_INSTALLED):
        if any(project.has_file(os.path.join(folder, marker)) for marker in PROJECT_MARKERS):
            return folder
        if project.has_file(os.path.join(folder, "__init__.py")):
            outermost = folder
        folder = os.path.dirname(folder)
    return outermost


def _files_around(project: Project, folder: str) -> tuple[list[str], frozenset[str]]:
    """The modules of the project, nearest first, and what this list depends on."""
    root = root_of(project, folder)
    files, looked_at = project.ask(_files_below, root or folder, root is not None)
    folders = set(map(os.path.dirname, files))
    nearness = {each: len(os.path.commonpath([each, folder])) for each in folders}
    return sorted(files, key=lambda path: -nearness[os.path.dirname(path)]), looked_at


def _files_below(project: Project, root: str, deep: bool) -> tuple[list[str], frozenset[str]]:
    unrecorded = Project(project.sources)
    files = []
    for path in _walk(unrecorded, root, deep):
        files.append(path)
        if len(files) > _MAX_FILES:
            break
    return files, frozenset({*(key(path, PRESENCE) for path in files), *unrecorded.touched})


def _walk(project: Project, root: str, deep: bool) -> Iterator[str]:
    for folder in (pending := [root]):
        for name in entries(project, folder):
            path = os.path.join(folder, name.removesuffix(os.sep))
            if name.endswith(".py"):
                yield path
            elif deep and name.endswith(os.sep) and _belongs(path):
                pending.append(path)


def _belongs(folder: str) -> bool:
    is_environment = any(os.path.exists(os.path.join(folder, mark)) for mark in _ENVIRONMENT_MARKS)
    return not (is_environment or os.path.basename(folder) in _INSTALLED or os.path.islink(folder))
