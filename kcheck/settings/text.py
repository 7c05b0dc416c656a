"""Configuration and requirement files as text."""

import json
import sys
from typing import Any

from kcheck.source.files import read_bytes


def read_text(path: str) -> str | None:
    """The file with `\\n` line ends, in whichever encoding an editor or a shell saved it."""
    data = read_bytes(path)
    if data is None:
        return None
    try:
        text = data.decode(json.detect_encoding(data))
    except UnicodeDecodeError:
        text = data.decode("cp1252", "replace")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def parse_toml(text: str) -> dict[str, Any]:
    """Raises ValueError."""
    if sys.version_info >= (3, 11):
        import tomllib
    else:
        import tomli as tomllib
    return tomllib.loads(text)
