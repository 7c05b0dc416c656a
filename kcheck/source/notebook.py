"""The Python in a Jupyter notebook."""

import json
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from kcheck.source.ipython import translate
from kcheck.source.parsing import Refusal


class Cell(NamedTuple):
    number: int
    """Counts all cells, markdown too, from 1."""
    start: int
    """Its first line in the text made of all Python cells."""
    lines: tuple[str, ...]
    margins: tuple[str, ...]
    """What IPython strips from each line: a prompt, or the indentation of the whole cell."""
    python: tuple[str, ...]
    """`lines` without their margins, and with plain Python in place of each magic."""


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
        if translated := translate(lines):
            margins, python = translated
            cells.append(Cell(number, start, tuple(lines), tuple(margins), tuple(python)))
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
