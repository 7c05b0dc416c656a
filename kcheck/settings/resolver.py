"""The settings that apply to each file: flags over the nearest configuration over defaults."""

import os
from collections.abc import Callable
from functools import cache
from typing import NamedTuple

from kcheck.diagnostics.render.report import shown_path
from kcheck.dialects.registry import DIALECTS, DISTRIBUTIONS
from kcheck.options import Options
from kcheck.settings.config import FILE_NAMES, Config, load_config
from kcheck.settings.declarations import Declared, declared
from kcheck.settings.errors import UsageError
from kcheck.settings.installed import installed, own_folders, site_folders
from kcheck.settings.patterns import Patterns
from kcheck.settings.selection import RuleSeverities, Selection, check_selectors
from kcheck.settings.targets import Choice, newest, parse_targets
from kcheck.support.repository import repository_top


class Flags(NamedTuple):
    """What the command line says about settings."""

    targets: tuple[str, ...] = ()
    selection: Selection = Selection()
    exclude: tuple[str, ...] = ()
    config: str | None = None
    isolated: bool = False


class Resolver:
    """Reads each file once. Every method may raise `UsageError`."""

    def __init__(self, flags: Flags, rules: Callable[[], RuleSeverities]) -> None:
        self.rules = rules
        self.files_read: set[str] = set()
        """The configurations and declarations that the answers so far rest on."""
        self._flags = flags
        self._here = os.path.join(os.getcwd(), "")
        self._targets = parse_targets(flags.targets, "from --target")
        chosen = flags.selection
        if selectors := (chosen.select or frozenset()) | chosen.extend_select | chosen.ignore:
            check_selectors(sorted(selectors), rules())
        self._exclude = Config(exclude=_flag_patterns(flags.exclude))
        self._fixed = self._fixed_config()
        self.config = cache(self._config)
        self.options = cache(self._options)
        self._declared = cache(self._find_declared)
        self._in_project = cache(self._find_in_project)
        self._installed = cache(lambda dialect: installed(dialect, own_folders()))

    def _fixed_config(self) -> Config | None:
        path = self._flags.config
        if path is None:
            return Config() if self._flags.isolated else None
        if self._flags.isolated:
            raise UsageError("--config and --isolated cannot be used together")
        if not os.path.isfile(path):
            raise UsageError(f"{path}: no such configuration file")
        return load_config(os.path.abspath(path), self.rules) or Config()

    def _config(self, folder: str) -> Config:
        if self._fixed is not None:
            return self._fixed
        for name in FILE_NAMES:
            if os.path.exists(path := os.path.join(folder, name)):
                self.files_read.add(path)
                if config := load_config(path, self.rules):
                    return config
        parent = os.path.dirname(folder)
        return Config() if parent == folder else self.config(parent)

    def excludes(self, path: str, is_folder: bool = False) -> bool:
        """Whether the flags exclude `path`, or any configuration from here down to it does.

        The outermost is asked first, so that a broken one in an excluded folder is never read.
        """
        if self._exclude.excludes(path, is_folder):
            return True
        folders = [os.path.dirname(path)]
        while folders[-1].startswith(self._here) and folders[-1] != self._here:
            folders.append(os.path.dirname(folders[-1]))
        return any(self.config(folder).excludes(path, is_folder) for folder in reversed(folders))

    def selection(self, folder: str) -> Selection:
        return self.config(folder).selection.overridden_by(self._flags.selection)

    def choice(self, folder: str, dialect: str) -> Choice:
        if given := self._targets.get(dialect) or self.config(folder).targets.get(dialect):
            return given
        found = self._declared(folder, dialect)
        choice = (
            found.choice
            or self._installed(dialect)
            or self._in_project(folder, dialect)
            or newest(dialect)
        )
        if not found.unreadable:
            return choice
        files = " and ".join(map(shown_path, found.unreadable))
        return choice._replace(reason=f"{choice.reason}; cannot read the version in {files}")

    def _options(self, folder: str) -> Options:
        config = self.config(folder)
        return Options(
            targets=tuple(self.choice(folder, dialect).target for dialect in DIALECTS),
            source_roots=config.source_roots,
            jit_decorators=config.jit_decorators,
            kernel_decorators=config.kernel_decorators,
            capabilities=config.capabilities,
            architecture=config.architecture,
        )

    def _find_declared(self, folder: str, dialect: str) -> Declared:
        if self._flags.isolated:
            return Declared()
        found = declared(folder, dialect, DISTRIBUTIONS[dialect])
        self.files_read |= found.opened
        if found.choice or not (parent := _parent_in_repository(folder)):
            return found
        above = self._declared(parent, dialect)
        return above._replace(unreadable=(*found.unreadable, *above.unreadable))

    def _find_in_project(self, folder: str, dialect: str) -> Choice | None:
        """A hook runs in an environment of its own, so look into the project's as well."""
        if self._flags.isolated:
            return None
        found = installed(dialect, site_folders(os.path.join(folder, ".venv")))
        parent = _parent_in_repository(folder)
        return found or (self._in_project(parent, dialect) if parent else None)


def _parent_in_repository(folder: str) -> str | None:
    parent = os.path.dirname(folder)
    return None if folder in (parent, repository_top(folder)) else parent


def _flag_patterns(texts: tuple[str, ...]) -> Patterns | None:
    try:
        return Patterns.written(os.getcwd(), texts) if texts else None
    except ValueError as error:
        raise UsageError(f"bad pattern in --exclude: {error}") from None
