"""A file's content at one moment, and reading it afresh."""

import io
import linecache
import os
from collections.abc import Sequence

from kcheck.support.decoding import decode_source


class Text:
    """`path` is absolute, or the made-up name of text that only `linecache` holds."""

    def __init__(self, path: str, data: bytes, text: str | None = None) -> None:
        self.path = path
        self.data = data
        self._text = text
        self._lines: list[str] | None = None

    @property
    def lines(self) -> list[str]:
        """As `linecache` gives them. Bytes that do not decode, as in a torn write, are replaced."""
        if self._lines is None:
            try:
                text = self._text or decode_source(self.data, "replace")
            except (SyntaxError, LookupError, UnicodeError):
                text = self.data.decode(errors="replace")
            lines = io.StringIO(text, None).readlines()
            if lines and not lines[-1].endswith("\n"):
                lines[-1] += "\n"
            self._lines = lines
        return self._lines

    @property
    def source(self) -> str:
        return "".join(self.lines)


class _Lent(list[str]):
    """Lines that the guard put into `linecache`."""


def read(filename: str) -> Text | None:
    """What a DSL would find under `filename` now, never judged by size or time."""
    if filename.startswith("<"):
        return _registered(filename)
    try:
        path = filename if os.path.isabs(filename) else os.path.join(os.getcwd(), filename)
        with open(path, "rb", buffering=0) as file:
            found = Text(path, file.read())
    except NotADirectoryError:
        return _from_archive(path)
    except (OSError, ValueError):
        return _registered(filename)
    return _registered(filename) or found


def _registered(filename: str) -> Text | None:
    """Text that a notebook or a code generator gave `linecache` in place of a file."""
    entry: Sequence[object] = linecache.cache.get(filename, ())
    if len(entry) < 3 or entry[1] is not None:
        return None
    lines = entry[2]
    if isinstance(lines, _Lent) or not isinstance(lines, list):
        return None
    source = "".join(line if line.endswith("\n") else line + "\n" for line in lines)
    return Text(filename, source.encode(errors="replace"), source)


def _from_archive(path: str) -> Text | None:
    """A member of a zip file. The importer's own index of the archive may be out of date."""
    import zipfile
    import zlib

    archive = path
    while not os.path.isfile(archive) and archive != os.path.dirname(archive):
        archive = os.path.dirname(archive)
    try:
        with zipfile.ZipFile(archive) as members:
            return Text(path, members.read(os.path.relpath(path, archive).replace(os.sep, "/")))
    except (OSError, KeyError, EOFError, zipfile.BadZipFile, zlib.error):
        return None


def lend(filename: str, text: Text) -> None:
    """Show `text` to every reader of `linecache`: tracebacks, IR locations, cache keys."""
    if _registered(filename) is None:
        linecache.cache[filename] = (len(text.data), None, _Lent(text.lines), filename)


def is_lent(filename: str) -> bool:
    entry: Sequence[object] = linecache.cache.get(filename, ())
    return len(entry) > 2 and isinstance(entry[2], _Lent)


def take_back(*filenames: str) -> None:
    """Undo `lend`."""
    for filename in filter(is_lent, filenames):
        linecache.cache.pop(filename, None)
