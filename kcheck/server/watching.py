"""The files whose changes the editor is asked to tell."""

import os
import re
from collections.abc import Iterable

from lsprotocol import types
from pygls.uris import from_fs_path

_SUFFIXES = ("py", "toml", "json", "lock", "txt", "in", "cfg", "yml", "yaml")
_NAMES = ("Pipfile", ".gitignore")


class Watchers:
    def __init__(self, root: str, has_relative_patterns: bool) -> None:
        self._inside = os.path.join(root, "")
        self._has_relative_patterns = has_relative_patterns
        self._named: set[str] = set()

    def by_kind(self) -> types.RegistrationParams:
        """Modules, configurations, baselines and declarations, also those that do not exist yet."""
        patterns = [f"**/*.{{{','.join(_SUFFIXES)}}}", *(f"**/{name}" for name in _NAMES)]
        return _registration("files", patterns)

    def by_name(self, paths: Iterable[str]) -> types.RegistrationParams | None:
        """Those of `paths` that nothing watches yet: outside the workspace, or oddly named."""
        new = sorted(path for path in paths if path not in self._named and not self._is_usual(path))
        self._named.update(new)
        return _registration(f"files-{len(self._named)}", map(self._pattern, new)) if new else None

    def _is_usual(self, path: str) -> bool:
        name = os.path.basename(path)
        is_known = name in _NAMES or os.path.splitext(name)[1][1:] in _SUFFIXES
        return is_known and path.startswith(self._inside)

    def _pattern(self, path: str) -> str | types.RelativePattern:
        folder, name = os.path.split(path)
        if self._has_relative_patterns:
            return types.RelativePattern(from_fs_path(folder) or "", _escaped(name))
        return _escaped(path.replace(os.sep, "/"))


def _escaped(path: str) -> str:
    return re.sub(r"[*?\[{]", r"[\g<0>]", path)


def _registration(
    name: str, patterns: Iterable[str | types.RelativePattern]
) -> types.RegistrationParams:
    watchers = [types.FileSystemWatcher(pattern) for pattern in patterns]
    options = types.DidChangeWatchedFilesRegistrationOptions(watchers)
    method = types.WORKSPACE_DID_CHANGE_WATCHED_FILES
    return types.RegistrationParams([types.Registration(name, method, options)])
