"""A file of accepted findings, so that only new ones fail a run."""

import json
import os
from collections.abc import Container, Sequence
from contextlib import suppress
from typing import NamedTuple

from kcheck.diagnostics.fingerprint import fingerprints
from kcheck.diagnostics.model import Diagnostic
from kcheck.diagnostics.render.report import Lines, shown_path
from kcheck.settings.errors import UsageError
from kcheck.settings.text import read_text

VERSION = 1
_NEVER_RECORDED = ("internal-error", "unreadable-file")


class Entry(NamedTuple):
    path: str
    """Relative to the baseline's folder, with `/`."""
    function: str
    rule: str
    fingerprint: str


def new_findings(baseline: str, found: Sequence[Diagnostic], lines: Lines) -> list[Diagnostic]:
    accepted = set(_read(baseline))
    entries = _entries(baseline, found, lines)
    return [one for one, entry in zip(found, entries, strict=True) if entry not in accepted]


def write(
    baseline: str, found: Sequence[Diagnostic], checked: Container[str], lines: Lines
) -> list[Diagnostic]:
    """Record `found`, keep the entries of unchecked files, and return what cannot be accepted."""
    baseline = os.path.abspath(baseline)
    fresh = _entries(baseline, [one for one in found if one.rule not in _NEVER_RECORDED], lines)
    kept = []
    # Reading it first also keeps a mistyped command from overwriting some other file.
    for entry in _read(baseline) if os.path.exists(baseline) and os.path.getsize(baseline) else ():
        path = os.path.normpath(os.path.join(os.path.dirname(baseline), entry.path))
        if path not in checked and os.path.exists(path):
            kept.append(entry)
    findings = [entry._asdict() for entry in sorted({*fresh, *kept})]
    target = os.path.realpath(baseline)
    scratch = f"{target}.{os.urandom(8).hex()}"
    try:
        with open(scratch, "x", encoding="utf-8") as file:
            file.write(json.dumps({"version": VERSION, "findings": findings}, indent=2) + "\n")
        os.replace(scratch, target)
    except OSError as error:
        raise UsageError(f"{shown_path(baseline)}: {str(error.strerror).lower()}") from None
    finally:
        with suppress(OSError):
            os.unlink(scratch)
    return [one for one in found if one.rule in _NEVER_RECORDED]


def _entries(baseline: str, found: Sequence[Diagnostic], lines: Lines) -> list[Entry]:
    folder = os.path.dirname(os.path.abspath(baseline))
    return [
        Entry(
            os.path.relpath(one.path, folder).replace(os.sep, "/"),
            one.function or "",
            one.rule,
            fingerprint,
        )
        for one, fingerprint in zip(found, fingerprints(found, lines), strict=True)
    ]


def _read(baseline: str) -> list[Entry]:
    name = shown_path(baseline)
    text = read_text(baseline)
    if text is None:
        raise UsageError(f"{name}: cannot read the baseline; `--write-baseline` makes one")
    try:
        document = json.loads(text)
        version, findings = document["version"], document.get("findings")
        if version == VERSION:
            return [Entry(*(str(entry[key]) for key in Entry._fields)) for entry in findings]
    except (ValueError, KeyError, TypeError, RecursionError):
        raise UsageError(f"{name}: not a kcheck baseline") from None
    raise UsageError(f"{name}: baseline format {version} is unknown; this kcheck reads {VERSION}")
