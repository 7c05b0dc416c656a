"""Faults that public projects shipped and later fixed.

Each row of benchmarks/history.jsonl names a fix, and the faulty lines at its parent. The code is
taken from the project's git history.
"""

import json
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any

from compare import CACHE, clone_with, export

ROWS = Path(__file__).resolve().parent.parent / "benchmarks" / "history.jsonl"

Json = dict[str, Any]
Check = Callable[[list[str], list[str], Path], Json]
"""Gives the report of errors and warnings for files, targets and a working folder."""


def load() -> list[Json]:
    return [json.loads(row) for row in ROWS.read_text("utf-8").splitlines()]


def is_caught(row: Json, check: Check, mirrors: Path | None) -> bool:
    """Whether a finding points into the faulty lines before the fix, and is gone with it."""

    def findings(revision: str) -> list[Json]:
        folder = _checkout(row, revision, mirrors)
        return check([row["file"]], [row["target"]], folder)["diagnostics"]

    before = findings(row["fix"] + "^")
    hits = {_identity(found) for found in before if _points_at(found, row)}
    if not hits:
        return False
    gone = Counter(map(_identity, before)) - Counter(map(_identity, findings(row["fix"])))
    return not hits.isdisjoint(gone)


def _checkout(row: Json, revision: str, mirrors: Path | None) -> Path:
    roots = "+".join(row["root"]).replace("/", ".")
    folder = CACHE / "history" / revision.replace("^", "-parent") / roots
    if not folder.exists():
        clone = clone_with(row["repo"], row["fix"], mirrors, depth=2)
        export(clone, revision, folder, (".py",), row["root"])
    return folder


def _points_at(found: Json, row: Json) -> bool:
    return any(
        place["path"] == row["file"] and first <= place["line"] <= last
        for place in (found, *found["labels"])
        for first, last in row["lines"]
    )


def _identity(found: Json) -> tuple[str, ...]:
    """What stays the same when a finding's lines move."""
    return found["rule"], found["path"], found["function"], found["message"]
