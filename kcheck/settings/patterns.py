"""File patterns, in the syntax of `.gitignore`."""

import os
import re
from collections.abc import Iterable
from typing import Any, NamedTuple


class _Pattern(NamedTuple):
    regex: re.Pattern[str]
    excludes: bool
    folders_only: bool


class Patterns:
    """Patterns that are relative to the folder `root`."""

    def __init__(self, root: str, lines: Iterable[str], skip_malformed: bool = False) -> None:
        """Raises ValueError for a malformed pattern, which git would pass over."""
        from pathspec import GitIgnoreSpec

        self._prefix = os.path.join(root, "")
        self._last_first: list[_Pattern] = []
        for line in lines:
            bare = line.rstrip().removesuffix("/") if line.rstrip().endswith("/") else line
            try:
                compiled: Any = GitIgnoreSpec.from_lines([bare]).patterns
            except (ValueError, re.error) as error:
                if skip_malformed:
                    continue
                raise ValueError(error) from None
            for pattern in compiled:
                if pattern.include is not None:
                    self._last_first.insert(
                        0, _Pattern(pattern.regex, pattern.include, bare != line)
                    )

    @classmethod
    def written(cls, root: str, texts: Iterable[str]) -> "Patterns":
        """Patterns from a flag or a configuration, where `./a` and an absolute path work too."""
        inside = rf"^(!?)(\./|{re.escape(os.path.join(root, ''))})"
        return cls(root, [re.sub(inside, r"\1/", text) for text in texts])

    def verdict(self, path: str, is_folder: bool = False) -> bool | None:
        """True if `path` is matched, False if a `!` pattern takes it back, None if neither."""
        if not path.startswith(self._prefix):
            return None
        relative = path[len(self._prefix) :].replace(os.sep, "/")
        # As in git, a pattern decides only for what it names. pathspec also matches all that lies
        # below, through the group `ps_d`, and then `!*/` would take every file back.
        for regex, excludes, folders_only in self._last_first:
            match = regex.search(relative) if is_folder or not folders_only else None
            if match and not match.groupdict().get("ps_d"):
                return excludes
        return None

    def covers(self, path: str, is_folder: bool = False) -> bool:
        """Whether `path` is matched, or lies in a folder that is."""
        while path.startswith(self._prefix) and path != self._prefix:
            verdict = self.verdict(path, is_folder)
            if verdict is not None:
                return verdict
            path, is_folder = os.path.dirname(path), True
        return False
