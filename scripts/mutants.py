"""Single edits to a published package, each with the real compiler's verdict.

The rows of benchmarks/mutants.jsonl hold the edits only; the package is downloaded.
"""

import json
import os
import shutil
import tempfile
from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from corpus import unpack

ROWS = Path(__file__).resolve().parent.parent / "benchmarks" / "mutants.jsonl"
PROTOCOL_ROWS = ROWS.with_name("protocol-mutants.jsonl")
"""Each deletes one step of a pipeline, or one commit or wait. They compile, and none was run."""

Mutant = dict[str, Any]
Found = tuple[str, int, str]
"""Path, line and rule."""
Lint = Callable[[list[str], str, Path], list[Found]]
"""Gives the errors and warnings for files, a target and a working folder."""


def load(rows: Path = ROWS) -> list[Mutant]:
    return [json.loads(row) for row in rows.read_text("utf-8").splitlines()]


def edited(text: str, edits: list[dict[str, Any]]) -> str:
    lines = text.split("\n")
    for edit in sorted(edits, key=lambda edit: (edit["line"], edit["col"]), reverse=True):
        first, last = edit["line"] - 1, edit["end_line"] - 1
        joined = lines[first][: edit["col"]] + edit["text"] + lines[last][edit["end_col"] :]
        lines[first : last + 1] = joined.split("\n")
    return "\n".join(lines)


def added(before: list[Found], after: list[Found], slack: int) -> list[Found]:
    """The new findings. An old one may have moved by `slack` lines."""
    return [
        (path, line, rule)
        for path, line, rule in after
        if not any((path, rule) == (p, r) and abs(line - n) <= slack for p, n, r in before)
    ]


def _judge_file(mutants: list[Mutant], tree: Path, lint: Lint) -> Iterator[list[Found]]:
    path = tree / mutants[0]["file"]
    original = path.read_text("utf-8")
    baselines: dict[tuple[str, ...], list[Found]] = {}
    for mutant in mutants:
        target = f"cute=={mutant['compiler']}"
        files = sorted({mutant["file"], *(mutant["blamed"] or [])[:1]})
        if (key := (target, *files)) not in baselines:
            baselines[key] = lint(files, target, tree)
        text = edited(original, mutant["edits"])
        path.write_text(text, "utf-8")
        after = lint(files, target, tree)
        path.write_text(original, "utf-8")
        yield added(baselines[key], after, abs(text.count("\n") - original.count("\n")))


def judge(mutants: list[Mutant], lint: Lint) -> Iterator[tuple[Mutant, list[Found]]]:
    """Each mutant, and the findings that it adds to its own file or the one that is blamed."""
    groups: defaultdict[tuple[str, str], list[Mutant]] = defaultdict(list)
    for mutant in mutants:
        groups[mutant["package"], mutant["file"]].append(mutant)
    with tempfile.TemporaryDirectory() as scratch:
        for (package, _), group in groups.items():
            tree = Path(os.path.realpath(scratch), package)
            if not tree.exists():
                shutil.copytree(unpack(package), tree)
            yield from zip(group, _judge_file(group, tree, lint), strict=True)
