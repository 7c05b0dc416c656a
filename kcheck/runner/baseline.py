"""A file of accepted findings, so that only new ones fail a run."""

import json
import os
from collections.abc import Callable, Sequence
from functools import cache
from typing import NamedTuple

from kcheck.diagnostics.fingerprint import fingerprints
from kcheck.diagnostics.model import Diagnostic
from kcheck.diagnostics.render.report import Lines, shown_path
from kcheck.runner.findings import Coverage
from kcheck.settings.errors import UsageError
from kcheck.settings.selection import UNCHECKED_CODE
from kcheck.settings.text import read_text
from kcheck.support import json_places
from kcheck.support.writing import replace_file

VERSION = 1


class Entry(NamedTuple):
    path: str
    """Relative to the baseline's folder, with `/`."""
    function: str
    rule: str
    fingerprint: str


def new_findings(baseline: str, found: Sequence[Diagnostic], lines: Lines) -> list[Diagnostic]:
    real_path = _real_paths(baseline)

    def identity(entry: Entry) -> Entry:
        return entry._replace(path=real_path(entry.path))

    accepted = {identity(entry) for entry in _read(baseline) if entry.rule not in UNCHECKED_CODE}
    entries = map(identity, _entries(baseline, found, lines))
    return [one for one, entry in zip(found, entries, strict=True) if entry not in accepted]


def write(
    baseline: str, found: Sequence[Diagnostic], coverage: Coverage, lines: Lines
) -> list[Diagnostic]:
    """Record `found`, keep the entries that the run cannot tell to be fixed, and return the
    findings that cannot be accepted."""
    baseline = os.path.abspath(baseline)
    real_path = _real_paths(baseline)
    checked = {os.path.realpath(path): path for path in coverage.checked}

    def may_remain(entry: Entry) -> bool:
        path = real_path(entry.path)
        if path not in checked:
            return os.path.exists(path)
        return not coverage.would_show(checked[path], entry.function, entry.rule)

    # Reading it first also keeps a mistyped command from overwriting some other file.
    earlier = _read(baseline) if os.path.exists(baseline) and os.path.getsize(baseline) else ()
    entries = {*_entries(baseline, found, lines), *filter(may_remain, earlier)}
    findings = [entry._asdict() for entry in sorted(entries) if entry.rule not in UNCHECKED_CODE]
    text = json.dumps({"version": VERSION, "findings": findings}, indent=2) + "\n"
    try:
        replace_file(os.path.realpath(baseline), text.encode())
    except OSError as error:
        raise UsageError(f"{shown_path(baseline)}: {str(error.strerror).lower()}") from None
    return [one for one in found if one.rule in UNCHECKED_CODE]


def _real_paths(baseline: str) -> Callable[[str], str]:
    """The file that an entry's path stands for, by whichever link the checkout is reached."""
    folder = os.path.dirname(os.path.abspath(baseline))
    return cache(lambda path: os.path.realpath(os.path.join(folder, path)))


def _entries(baseline: str, found: Sequence[Diagnostic], lines: Lines) -> list[Entry]:
    folder = os.path.dirname(os.path.abspath(baseline))

    @cache
    def relative(path: str) -> str:
        if path.startswith(os.path.join(folder, "")):
            return os.path.relpath(path, folder)
        return os.path.relpath(os.path.realpath(path), os.path.realpath(folder))

    return [
        Entry(relative(one.path).replace(os.sep, "/"), one.function or "", one.rule, fingerprint)
        for one, fingerprint in zip(found, fingerprints(found, lines), strict=True)
    ]


def _read(baseline: str) -> list[Entry]:
    name = shown_path(baseline)
    text = read_text(baseline)
    if text is None:
        raise UsageError(f"{name}: cannot read the baseline; `--write-baseline` makes one")

    def damaged(offset: int, reason: str) -> UsageError:
        line = text.count("\n", 0, offset) + 1
        return UsageError(f"{name}:{line}: not a kcheck baseline: {reason}")

    start = len(text) - len(text.lstrip())
    try:
        document = json.loads(text)
    except json.JSONDecodeError as error:
        is_conflict = text.startswith(("<<<<<<<", "=======", ">>>>>>>"), error.pos)
        raise damaged(error.pos, "a merge conflict" if is_conflict else error.msg) from None
    except (ValueError, RecursionError) as error:
        raise damaged(start, str(error)) from None
    if not (isinstance(document, dict) and isinstance(document.get("version"), int)):
        raise damaged(start, "it has no `version` that is a number")
    if (version := document["version"]) != VERSION:
        raise UsageError(
            f"{name}: baseline format {version} is unknown; this kcheck reads {VERSION}"
        )
    if not isinstance(findings := document.get("findings"), list):
        raise damaged(start, "it has no list of `findings`")
    for number, entry in enumerate(findings):
        for key in Entry._fields:
            if not (isinstance(entry, dict) and isinstance(entry.get(key), str)):
                listed = json_places.member(text, start, "findings")
                place = list(json_places.items(text, listed.start))[number]
                raise damaged(place.start, f"this entry has no `{key}`")
    return [Entry(*(entry[key] for key in Entry._fields)) for entry in findings]
