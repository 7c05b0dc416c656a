"""Putting changed text back into a file, in the form in which it was saved."""

import codecs
import contextlib
import errno
import os
import stat
import tempfile

from kcheck.fixes.lines import origins
from kcheck.fixes.notebook import encode_notebook
from kcheck.source.files import Source, read_bytes
from kcheck.support.decoding import source_encoding


def write_back(source: Source, data: bytes) -> bool:
    """Replace the file atomically, or return False if it has changed since it was read.

    Raises `OSError` if it cannot be written, and then leaves it as it was.
    """
    if read_bytes(source.path) != source.data:
        return False
    if data == source.data:
        return True
    path = os.path.realpath(source.path)
    # Renaming over a file needs only the directory's permission.
    if not os.access(path, os.W_OK):
        raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), source.path)
    status = os.stat(path)
    handle, temporary = tempfile.mkstemp(prefix=".kcheck-", dir=os.path.dirname(path))
    try:
        with open(handle, "wb") as file:
            file.write(data)
            file.flush()
            os.fsync(handle)
        with contextlib.suppress(OSError, AttributeError):
            os.chown(temporary, status.st_uid, status.st_gid)
        os.chmod(temporary, stat.S_IMODE(status.st_mode))
        if read_bytes(source.path) != source.data:
            return False
        os.replace(temporary, path)
        return True
    finally:
        with contextlib.suppress(FileNotFoundError):
            os.unlink(temporary)


def encode(source: Source, new_text: str) -> bytes:
    """The bytes of `source` with `new_text` in place of its text."""
    if new_text == source.text:
        return source.data
    if source.is_notebook:
        return encode_notebook(source, new_text)
    mark = codecs.BOM_UTF8 if source.data.startswith(codecs.BOM_UTF8) else b""
    saved = source.data.removeprefix(mark).splitlines(keepends=True) or [b""]
    encoding = source_encoding(source.data).removesuffix("-sig")
    bodies = [line.rstrip(b"\r\n") for line in saved]
    ends = [line.removeprefix(body) for line, body in zip(saved, bodies, strict=True)]

    new = new_text.split("\n")
    parts = [mark]
    for line, (origin, same) in zip(new, origins(source.lines, new), strict=True):
        nearest = min(origin, len(saved) - 1)
        parts.append(bodies[origin] if same and origin == nearest else line.encode(encoding))
        parts.append(ends[nearest] or ends[nearest - 1] or b"\n")
    return b"".join(parts[:-1])
