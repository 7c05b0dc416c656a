"""Where the parts of valid JSON lie in its text, which `json` does not tell."""

import json
import re
from collections.abc import Iterator

_DECODER = json.JSONDecoder()
_GAP = re.compile(r"[\s,:]*")


def items(text: str, opening: int) -> Iterator[slice]:
    """Where the values of an array are, or the keys and values of an object."""
    end = opening + 1
    while (gap := _GAP.match(text, end)) and text[gap.end()] not in "]}":
        end = _DECODER.raw_decode(text, gap.end())[1]
        yield slice(gap.end(), end)


def member(text: str, opening: int, key: str) -> slice:
    parts = list(items(text, opening))
    members = zip(parts[::2], parts[1::2], strict=True)
    return {json.loads(text[name]): value for name, value in members}[key]
