"""The DSL versions that a project pins or requires, read as its own tools read them.

Nothing is imported or run.
"""

import fnmatch
import os
from collections.abc import Callable, Iterator
from typing import NamedTuple

from kcheck.settings.declarations import conda, locks, manifests, requirements, setuptools
from kcheck.settings.declarations.model import Origin, Role, Search, names_in
from kcheck.settings.declarations.resolution import resolve
from kcheck.settings.targets import Choice

_Reader = Callable[[Search, Origin], None]
_MALFORMED = (AttributeError, LookupError, RecursionError, TypeError, ValueError)
"""What a reader raises for a file of another syntax or shape than its tool takes."""


class _Kind(NamedTuple):
    patterns: str
    read: _Reader
    role: Role = Role.REQUIREMENT
    is_extra: bool = False


_PIP = requirements.read_requirements_file
_KINDS = (
    _Kind("pyproject.toml", manifests.read_pyproject),
    _Kind("uv.toml", manifests.read_uv_toml),
    _Kind("pixi.toml", manifests.read_pixi_toml),
    _Kind("Pipfile", manifests.read_pipfile),
    _Kind("setup.cfg", setuptools.read_setup_cfg),
    _Kind("setup.py", setuptools.read_setup_py),
    _Kind("environment.yml environment.yaml", conda.read_environment),
    _Kind("uv.lock poetry.lock pdm.lock pylock*.toml", locks.read_toml_lock, Role.LOCK),
    _Kind("pixi.lock conda-lock.yml", locks.read_yaml_lock, Role.LOCK),
    _Kind("Pipfile.lock", locks.read_pipfile_lock, Role.LOCK),
    _Kind("requirements.txt requirements.in", _PIP),
    _Kind("constraints.txt constraints.in", _PIP, Role.CONSTRAINT),
    _Kind("*requirements*.txt *requirements*.in *constraints*.txt", _PIP, is_extra=True),
    _Kind("environment*.yml environment*.yaml", conda.read_environment, is_extra=True),
)


class Declared(NamedTuple):
    choice: Choice | None = None
    unreadable: tuple[str, ...] = ()
    """The files that name the DSL in a form that gives no version."""
    opened: frozenset[str] = frozenset()


def declared(folder: str, dialect: str, distribution: str) -> Declared:
    """What the files in one folder ask for."""
    search = Search(distribution)
    for origin, read in _files(folder):
        try:
            read(search, origin)
        except _MALFORMED:
            if search.is_mentioned(search.text(origin.path)):
                search.add(None, origin)
    unreadable = tuple(dict.fromkeys(search.unreadable))
    return Declared(resolve(dialect, search.found), unreadable, frozenset(search.opened))


def _files(folder: str) -> Iterator[tuple[Origin, _Reader]]:
    names = [name for name in names_in(folder) if name == "setup.py" or not name.endswith(".py")]
    if "requirements" in names:
        names += [f"requirements/{name}" for name in names_in(os.path.join(folder, "requirements"))]
    kinds: dict[str, _Kind] = {}
    for kind in _KINDS:
        for pattern in kind.patterns.split():
            for name in fnmatch.filter(names, pattern):
                kinds.setdefault(name, kind)
    for name, kind in kinds.items():
        path = os.path.normpath(os.path.join(folder, name))
        # `dev.in` and the `dev.txt` that is compiled from it are one extra.
        extra = os.path.splitext(path)[0] if kind.is_extra else None
        yield Origin(path, kind.role, extra), kind.read
