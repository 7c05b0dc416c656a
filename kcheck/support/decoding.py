"""From the bytes of a module to its text."""

import io
import tokenize


def source_encoding(data: bytes) -> str:
    """Raises SyntaxError for a bad coding declaration."""
    # The compiler reads a declaration beside bytes that are not UTF-8; `tokenize` alone does not.
    head = io.TextIOWrapper(io.BytesIO(data), "utf-8", "replace")
    return tokenize.detect_encoding(lambda: head.readline().encode())[0]


def decode_source(data: bytes, errors: str = "strict") -> str:
    """The text as Python reads it, with `\\n` line ends.

    Raises SyntaxError, LookupError or ValueError for bytes that Python would refuse.
    """
    return io.TextIOWrapper(io.BytesIO(data), source_encoding(data), errors).read()
