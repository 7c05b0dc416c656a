"""File patterns, in the syntax of `.gitignore`."""

import os
import re
from collections.abc import Iterable


class Patterns:
    """Patterns that are relative to the folder `root`."""

    def __init__(self, root: str, lines: Iterable[str]) -> None:
        """Raises ValueError for a malformed pattern."""
        from pathspec import GitIgnoreSpec

        self._prefix = os.path.join(root, "")
        try:
            self._spec = GitIgnoreSpec.from_lines(lines)
        except re.error as error:
            raise ValueError(error) from None

    @classmethod
    def written(cls, root: str, texts: Iterable[str]) -> "Patterns":
        """Patterns from a flag or a configuration, where `./a` and an absolute path work too."""
        inside = rf"^(!?)(\./|{re.escape(os.path.join(root, ''))})"
        return cls(root, [re.sub(inside, r"\1/", text) for text in texts])

    def verdict(self, path: str, is_folder: bool = False) -> bool | None:
        """True if `path` is matched, False if a `!` pattern takes it back, None if neither."""
        if not path.startswith(self._prefix):
            return None
        relative = path[len(self._prefix) :] + ("/" if is_folder else "")
        return self._spec.check_file(relative).include

    def covers(self, path: str, is_folder: bool = False) -> bool:
        """Whether `path` is matched, or lies in a folder that is."""
        while path.startswith(self._prefix) and path != self._prefix:
            verdict = self.verdict(path, is_folder)
            if verdict is not None:
                return verdict
            path, is_folder = os.path.dirname(path), True
        return False
