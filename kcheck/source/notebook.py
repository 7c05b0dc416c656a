"""The Python in a Jupyter notebook."""

import json
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from kcheck.source.parsing import Refusal

_PYTHON_CELL_MAGICS = ("capture", "debug", "prun", "python", "python3", "time", "timeit")
_MAGIC = (
    r"[%!?]"
    r"|[\w.*]+\?\??\s*$"
    r"|(?:pip|conda|mamba|uv|cd|ls|cat|env|mkdir|run|load_ext|matplotlib)"
    r" +(?:[\w~$]|[-./]+[\w/]|\.+$)[^=]*(?:$|==|>=)"
)
_ASSIGNED_MAGIC = r"(\s*[\w.,()\[\] ]+=\s*)(?:!|%\w)"
_TOKEN = r"""\\.|\"\"\"|'''|["'#()\[\]{}]"""


class Cell(NamedTuple):
    number: int
    """Counts all cells, markdown too, from 1."""
    start: int
    """Its first line in the text made of all Python cells."""
    lines: tuple[str, ...]
    python: tuple[str, ...]
    """`lines`, with plain Python in place of each magic."""


def read_cells(data: bytes) -> tuple[Cell, ...]:
    if not data.strip():
        return ()
    try:
        notebook = json.loads(data)
        sources = list(_python_sources(notebook))
    except json.JSONDecodeError as error:
        raise Refusal(f"the notebook is not JSON: {error.msg}", error.lineno, error.colno) from None
    except (ValueError, RecursionError, AttributeError, KeyError, TypeError):
        raise Refusal("the file is not a Jupyter notebook of format 4") from None

    cells = []
    start = 1
    for number, source in sources:
        lines = re.split(r"\r\n|\r|\n", source.encode(errors="replace").decode())
        magic = re.match(r"\s*%%(\w+)", source)
        if not magic or magic[1] in _PYTHON_CELL_MAGICS:
            cells.append(Cell(number, start, tuple(lines), tuple(_mask_magics(lines))))
            start += len(lines)
    return tuple(cells)


def _python_sources(notebook: Any) -> Iterator[tuple[int, str]]:
    metadata = notebook.get("metadata") or {}
    language = (metadata.get("kernelspec") or {}).get("language")
    language = language or (metadata.get("language_info") or {}).get("name") or "python"
    for number, cell in enumerate(notebook["cells"], 1):
        editor = (cell.get("metadata") or {}).get("vscode") or {}
        if cell["cell_type"] == "code" and "python" in editor.get("languageId", language).lower():
            yield number, "".join(cell["source"])


def _mask_magics(lines: list[str]) -> Iterator[str]:
    """A magic counts only where a statement may start: `% 2` inside brackets is arithmetic."""
    depth, quote, continued, in_magic = 0, "", False, False
    for line in lines:
        code = line.lstrip()
        at_start = not (depth or quote or continued)
        continued = line.endswith("\\")
        if in_magic:
            yield ""
        elif at_start and re.match(_MAGIC, code):
            in_magic = True
            yield line.removesuffix(code) + "pass"
        elif at_start and (assigned := re.match(_ASSIGNED_MAGIC, line)):
            in_magic = True
            yield assigned[1] + "get_ipython()"
        else:
            depth, quote = _scan(line, depth, quote)
            yield line
        in_magic = in_magic and continued


def _scan(line: str, depth: int, quote: str) -> tuple[int, str]:
    """The open brackets and the open string after `line`."""
    for token in re.findall(_TOKEN, line):
        if quote:
            quote = "" if token.startswith(quote) else quote
        elif token == "#":
            break
        elif token[0] in "\"'":
            quote = token
        elif token in "([{":
            depth += 1
        elif token in ")]}":
            depth = max(depth - 1, 0)
    return depth, quote if len(quote) == 3 or line.endswith("\\") else ""
