"""Which files a run covers."""

import os
from collections.abc import Container, Iterable, Iterator
from typing import NamedTuple

from kcheck.runner.ignored import Checkouts
from kcheck.settings.errors import UsageError
from kcheck.settings.resolver import Resolver

SKIPPED_FOLDERS = frozenset(
    {
        *(".git", ".hg", ".svn", ".direnv", ".eggs", ".nox", ".pixi", ".tox", ".venv"),
        *(".ipynb_checkpoints", ".kcheck_cache", ".mypy_cache", ".pytest_cache", ".ruff_cache"),
        *("__pycache__", "__pypackages__", "dist-packages", "node_modules", "site-packages"),
    }
)
_SUFFIXES = (".py", ".ipynb")
_ENVIRONMENT_MARKS = ("pyvenv.cfg", "conda-meta")


class File(NamedTuple):
    path: str
    named: bool
    """Given by the user, not found in a folder."""


class Discovery:
    def __init__(self, settings: Resolver, overlays: Container[str] = ()) -> None:
        self._settings = settings
        self._overlays = overlays
        self._checkouts = Checkouts()

    def files(self, paths: Iterable[str]) -> list[File]:
        """Each file once, under its own name rather than a link's if both turn up.

        A folder that cannot be listed comes back as a file, so that it is reported as unreadable.
        """
        found: dict[str, File] = {}
        for given in paths:
            path = self._absolute(given)
            is_folder = path not in self._overlays and os.path.isdir(path)
            if self._settings.excludes(path, is_folder):
                continue
            real = os.path.realpath(path)
            for member, target in self._walk(path, real) if is_folder else [(path, real)]:
                earlier = found.get(target)
                name = member if earlier is None or member == target else earlier.path
                found[target] = File(name, not is_folder or bool(earlier and earlier.named))
        return sorted(found.values())

    def neighbours(self, files: Iterable[str], walked: Iterable[str]) -> list[str]:
        """The other modules of each file's top-level package, or the scripts beside it."""
        paths = set(files)
        covered = tuple(os.path.join(os.path.abspath(path), "") for path in walked)
        found: set[str] = set()
        for root, is_package in {top_folder(folder) for folder in set(map(os.path.dirname, paths))}:
            if not os.path.join(root, "").startswith(covered):
                found.update(self.modules(root, deep=is_package))
        return sorted(found - paths)

    def modules(self, folder: str, deep: bool) -> list[str]:
        members = self._walk(folder, os.path.realpath(folder), deep)
        return [path for path, _ in members if path.endswith(".py")]

    def _absolute(self, given: str) -> str:
        path = os.path.abspath(given)
        if os.pardir in given.split(os.sep) and os.path.realpath(path) != os.path.realpath(given):
            path = os.path.realpath(given)  # `link/..` is not the folder that holds the link.
        if path not in self._overlays:
            try:
                os.stat(given)
            except OSError as error:
                raise UsageError(f"{given}: {str(error.strerror).lower()}") from None
        return path

    def _walk(self, root: str, real_root: str, deep: bool = True) -> Iterator[tuple[str, str]]:
        """Pairs of a path and its real path. Links to folders are not followed, as in git."""
        pending = [(root, real_root, self._checkouts.at(root))]
        while pending:
            folder, real, ignores = pending.pop()
            try:
                with os.scandir(folder) as listing:
                    entries = {entry.name: entry for entry in listing}
            except OSError:
                yield folder, real
                continue
            if folder != root and any(mark in entries for mark in _ENVIRONMENT_MARKS):
                continue
            if folder != root and ".git" in entries:
                ignores = self._checkouts.at(folder)
            if ".gitignore" in entries:
                ignores = ignores.entering(folder)
            for name, entry in sorted(entries.items()):
                is_folder = entry.is_dir(follow_symlinks=False)
                if is_folder:
                    wanted = deep and name not in SKIPPED_FOLDERS
                else:
                    wanted = name.lower().endswith(_SUFFIXES) and os.path.isfile(entry.path)
                if not wanted or ignores.ignores(entry.path, is_folder):
                    continue
                if self._settings.excludes(entry.path, is_folder):
                    continue
                if is_folder:
                    pending.append((entry.path, os.path.join(real, name), ignores))
                elif entry.is_symlink():
                    yield entry.path, os.path.realpath(entry.path)
                else:
                    yield entry.path, os.path.join(real, name)


def top_folder(folder: str) -> tuple[str, bool]:
    """The top-level package around `folder`, or else `folder`; and whether it is a package.

    One folder without `__init__.py` between two that have it does not end the package.
    """
    top, misses, current = None, 0, folder
    while misses < 2 and current != os.path.dirname(current):
        if os.path.isfile(os.path.join(current, "__init__.py")):
            top, misses = current, 0
        else:
            misses += 1
        current = os.path.dirname(current)
    return top or folder, top is not None
