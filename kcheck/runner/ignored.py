"""Which files a checkout ignores. Git is asked; where it cannot be, `.gitignore` is read."""

import os
import unicodedata
from contextlib import suppress
from functools import cache
from typing import Protocol

from kcheck.settings.patterns import Patterns
from kcheck.settings.text import read_text
from kcheck.support.repository import repository_top

_SET_FOR_HOOKS = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_PREFIX")
"""They would point git at the hook's repository, whichever one is asked about."""


class Ignores(Protocol):
    def ignores(self, path: str, is_folder: bool) -> bool: ...

    def entering(self, folder: str) -> "Ignores":
        """What holds inside a folder that has a `.gitignore`."""


class Checkouts:
    """Asks git once for each tree that a run walks."""

    def __init__(self) -> None:
        self._listings: dict[tuple[str, str], _Listing] = {}
        """By the top of the repository and the folder that was listed."""
        self._unanswered: set[str] = set()
        self._patterns = cache(_read_ignore_file)

    def at(self, root: str) -> Ignores:
        """What holds where a walk starts. Whoever names an ignored folder wants it checked."""
        top = repository_top(root)
        return (top and self._listing(top, root)) or self._inherited(top, root)

    def _listing(self, top: str, root: str) -> "_Listing | None":
        for (other_top, listed), listing in self._listings.items():
            if other_top == top and (listed == root or listing.holds(root)):
                return listing
        if top in self._unanswered:
            return None
        output = _git(top, root, "ls-files", "-z", "--cached", "--others", "--exclude-standard")
        if output is None:
            self._unanswered.add(top)
        if output is None or (not output and _git_ignores(top, root)):
            return None
        self._listings[top, root] = _Listing(top, root, output)
        return self._listings[top, root]

    def _inherited(self, top: str | None, root: str) -> "_IgnoreFiles":
        """The ignore files above `root`. Outside a repository, up to the working directory."""
        if top is None:
            top = root
            with suppress(FileNotFoundError):  # a server outlives its working directory
                here = os.getcwd()
                top = here if root.startswith(os.path.join(here, "")) else root
        ignores = _IgnoreFiles(self, self._patterns(top, ".git/info/exclude"))
        folder = top
        for name in os.path.relpath(root, top).split(os.sep) if root != top else ():
            ignores = ignores.entering(folder)
            folder = os.path.join(folder, name)
            if ignores.ignores(folder, True):
                ignores = _IgnoreFiles(self, ())
        return ignores

    def patterns(self, folder: str) -> tuple[Patterns, ...]:
        return self._patterns(folder, ".gitignore")


class _Listing:
    """The files below a folder that git tracks or would add, and the folders that hold them."""

    def __init__(self, top: str, root: str, output: bytes) -> None:
        self._top = top
        self._prefix = os.path.join(root, "")
        self._kept: set[str] = set()
        for name in _folded(os.fsdecode(output)).split("\0"):
            name = name.removesuffix("/")
            while name and name not in self._kept:
                self._kept.add(name)
                name = name.rpartition("/")[0]

    def holds(self, path: str) -> bool:
        name = path.removeprefix(self._prefix).replace(os.sep, "/")
        return path.startswith(self._prefix) and _folded(name) in self._kept

    def ignores(self, path: str, is_folder: bool) -> bool:
        if self.holds(path):
            return False
        # Git lists nothing in a folder that it cannot read either, and that must be reported.
        is_closed = is_folder and not os.access(path, os.R_OK | os.X_OK)
        return not is_closed or _git_ignores(self._top, path)

    def entering(self, folder: str) -> "_Listing":
        return self


class _IgnoreFiles:
    def __init__(self, checkouts: Checkouts, outermost_first: tuple[Patterns, ...]) -> None:
        self._checkouts = checkouts
        self._files = outermost_first

    def ignores(self, path: str, is_folder: bool) -> bool:
        verdicts = (patterns.verdict(path, is_folder) for patterns in reversed(self._files))
        return next((verdict for verdict in verdicts if verdict is not None), False)

    def entering(self, folder: str) -> "_IgnoreFiles":
        return _IgnoreFiles(self._checkouts, self._files + self._checkouts.patterns(folder))


def _folded(name: str) -> str:
    """On some file systems, git's index spells a name in another case or form than the disk."""
    return unicodedata.normalize("NFC", name).lower()


def _git_ignores(top: str, path: str) -> bool:
    return path != top and bool(_git(top, top, "check-ignore", "--no-index", "--", path))


def _git(top: str, folder: str, *words: str) -> bytes | None:
    """The output, or None if git is missing, fails, or does not trust the repository's owner."""
    import subprocess

    environment = {name: value for name, value in os.environ.items() if name not in _SET_FOR_HOOKS}
    environment["GIT_CEILING_DIRECTORIES"] = os.path.dirname(top)
    # A file system monitor is a program that the repository's configuration names.
    command = ["git", "-C", folder, "-c", "core.fsmonitor=", *words]
    try:
        done = subprocess.run(
            command, env=environment, stdin=subprocess.DEVNULL, capture_output=True, check=True
        )
    except (OSError, subprocess.CalledProcessError):
        return None
    return done.stdout


def _read_ignore_file(folder: str, name: str) -> tuple[Patterns, ...]:
    text = read_text(os.path.join(folder, name))
    return (Patterns(folder, text.split("\n"), skip_malformed=True),) if text else ()
