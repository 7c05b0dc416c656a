"""The fixtures and their recorded verdicts. fixtures/README.md gives the format."""

import fcntl
import json
import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parent.parent / "fixtures"
MARK = "# <- fault"
SILENT_MARK = f"{MARK}, even where it compiles"

Verdict = dict[str, str]
"""`outcome`, and `code` where the compiler objects."""
Record = dict[str, dict[str, Verdict]]
"""By fixture name, then by release."""


class Fixture(NamedTuple):
    dialect: str
    path: Path
    """A file, or a folder with `main.py`."""

    @property
    def rule(self) -> str:
        return self.path.parent.name

    @property
    def name(self) -> str:
        return f"{self.rule}/{self.path.stem}"

    @property
    def bad(self) -> bool:
        return self.path.stem.endswith("_bad")

    @property
    def entry(self) -> Path:
        return self.path / "main.py" if self.path.is_dir() else self.path

    @property
    def files(self) -> list[Path]:
        return sorted(self.path.rglob("*.py")) if self.path.is_dir() else [self.path]

    def marks(self, mark: str = MARK) -> set[tuple[str, int]]:
        return {
            (str(file), number)
            for file in self.files
            for number, line in enumerate(file.read_text("utf-8").splitlines(), 1)
            if mark in line
        }

    def applies_to(self, release: str) -> bool:
        text = self.entry.read_text("utf-8")
        return all(
            (number(release) >= number(limit)) == (word == "since")
            for word, limit in re.findall(r"^# (since|before): (.+)$", text, re.MULTILINE)
        )

    def is_faulty(self, release: str, verdicts: Mapping[str, Verdict]) -> bool | None:
        """Whether a finding is due on a recorded release, or None if the verdict does not tell."""
        outcome = verdicts[release]["outcome"]
        if not self.bad:
            return None if outcome in ("error", "wrong") else False
        shown = any(verdict["outcome"] in ("error", "wrong") for verdict in verdicts.values())
        if not shown or self.marks(SILENT_MARK):
            return True
        return None if outcome == "not-run" else outcome != "ok"


def number(release: str) -> tuple[int, ...]:
    return tuple(map(int, re.findall(r"\d+", release)[:3]))


def find(dialect: str, root: Path = ROOT) -> list[Fixture]:
    return [
        Fixture(dialect, path)
        for path in sorted((root / dialect).glob("*/*"))
        if path.stem.endswith(("_bad", "_ok")) and (path.is_dir() or path.suffix == ".py")
    ]


def nearest(release: str, recorded: Iterable[str]) -> str:
    """The newest recorded release that is no newer than `release`, or else the oldest."""
    ordered = sorted(recorded, key=number)
    return next((r for r in reversed(ordered) if number(r) <= number(release)), ordered[0])


def load(dialect: str, root: Path = ROOT) -> Record:
    path = root / dialect / "verdicts.json"
    return json.loads(path.read_text()) if path.exists() else {}


def merge(dialect: str, release: str, fresh: Mapping[str, Verdict], root: Path = ROOT) -> None:
    """Add one release's verdicts, and drop those that no longer belong to a fixture."""
    folder = root / dialect
    lock = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(lock, fcntl.LOCK_EX)
        record = load(dialect, root)
        for name, verdict in fresh.items():
            record.setdefault(name, {})[release] = verdict
        rows = []
        for fixture in find(dialect, root):
            verdicts = record.get(fixture.name, {})
            row = {r: verdicts[r] for r in sorted(verdicts, key=number) if fixture.applies_to(r)}
            if row:
                rows.append(f" {json.dumps(fixture.name)}: {json.dumps(row)}")
        draft = folder / "verdicts.json.new"
        draft.write_text("{\n" + ",\n".join(rows) + "\n}\n")
        draft.replace(folder / "verdicts.json")
    finally:
        os.close(lock)
