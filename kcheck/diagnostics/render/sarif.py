"""SARIF 2.1.0, for code scanning services and editors."""

import hashlib
import json
import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import TextIO
from urllib.parse import quote

from kcheck.diagnostics.fingerprint import fingerprints
from kcheck.diagnostics.model import Diagnostic, Label, Span
from kcheck.diagnostics.render.report import Report, details, path_below
from kcheck.diagnostics.render.terminal import printable
from kcheck.diagnostics.rule import Rule
from kcheck.support.repository import repository_top
from kcheck.version import __version__

_Object = dict[str, object]
_SCHEMA = (
    "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"
)
_ROOT = "%SRCROOT%"


def write(report: Report, file: TextIO) -> None:
    found = report.diagnostics
    root = _repository(found)
    described: dict[str, list[Rule]] = {each.rule: [] for each in found}
    for rule in report.rules:
        if rule.name in described:
            described[rule.name].append(rule)
    names = sorted(described)
    run = {
        "tool": {
            "driver": {
                "name": "kcheck",
                "version": __version__,
                "rules": [_rule(name, described[name]) for name in names],
            }
        },
        "originalUriBaseIds": {_ROOT: {"uri": root.as_uri().removesuffix("/") + "/"}},
        "columnKind": "unicodeCodePoints",
        "invocations": [{"executionSuccessful": "internal-error" not in described}],
        "results": [
            _result(each, names.index(each.rule), fingerprint, root)
            for each, fingerprint in zip(found, fingerprints(found, report.lines), strict=True)
        ],
        "properties": {"targets": report.summary.targets if report.summary else ()},
    }
    file.write(json.dumps({"$schema": _SCHEMA, "version": "2.1.0", "runs": [run]}, indent=2) + "\n")


def _repository(found: Sequence[Diagnostic]) -> Path:
    """The checkout around the working directory or the findings; without one, the former."""
    starts = (os.getcwd(), *(os.path.dirname(each.path) for each in found[:1]))
    return Path(next(filter(None, map(repository_top, starts)), starts[0]))


def _rule(name: str, variants: list[Rule]) -> _Object:
    if not variants:
        return {"id": name}
    first = variants[0]
    sections = []
    for rule in variants:
        if len(variants) > 1 and rule.dialect:
            sections.append(f"## {rule.dialect_title or rule.dialect}")
        sections.append(rule.why.strip())
        for title, code in (("Wrong", rule.bad), ("Right", rule.good)):
            if code:
                sections.append(f"{title}:\n\n```python\n" + code.strip("\n") + "\n```")
        if rule.dialect:
            sections.append(f"Releases: {rule.releases}")
    text = "\n\n".join(sections)
    return {
        "id": name,
        "shortDescription": {"text": first.summary},
        "fullDescription": {"text": " ".join(first.why.strip().split("\n\n")[0].split())},
        "help": {"text": text, "markdown": text},
        "defaultConfiguration": {"level": first.severity},
        "properties": {"tags": sorted({rule.dialect for rule in variants if rule.dialect})},
    }


def _result(found: Diagnostic, rule_index: int, fingerprint: str, root: Path) -> _Object:
    location = _location(Label(found.span, found.label), root)
    where = {**location}
    if found.function:
        where["logicalLocations"] = [{"fullyQualifiedName": found.function, "kind": "function"}]
    paragraphs = [found.message, *(f"{title}: {text}" for title, text in details(found))]
    identity = f"{_artifact(found.path, root)['uri']}\0{fingerprint}"
    digest = hashlib.sha256(identity.encode()).hexdigest()[:32]
    identities = {"kcheck/v1": digest}
    if found.span.cell is not None:
        # GitHub tells alerts apart by this key, and would take it from the notebook's first line.
        identities["primaryLocationLineHash"] = f"{digest[:16]}:1"
    result: _Object = {
        "ruleId": found.rule,
        "ruleIndex": rule_index,
        "level": found.severity,
        "message": _message("\n\n".join(paragraphs)),
        "locations": [where],
        "partialFingerprints": identities,
    }
    if causes := [_location(label, root) for label in found.labels]:
        result["relatedLocations"] = [{"id": n, **cause} for n, cause in enumerate(causes, 1)]
        steps = [{"location": step} for step in (*causes, location)]
        result["codeFlows"] = [{"threadFlows": [{"locations": steps}]}]
    return result


def _location(label: Label, root: Path) -> _Object:
    span, text = label
    physical: _Object = {"artifactLocation": _artifact(span.path, root), "region": _region(span)}
    if span.cell is not None:
        text = f"cell {span.cell}, line {span.line}: {text}".removesuffix(": ")
    return {"physicalLocation": physical, **({"message": _message(text)} if text else {})}


def _region(span: Span) -> _Object:
    if span.cell is not None:
        return {"startLine": 1}
    return {
        "startLine": max(span.line, 1),
        "startColumn": max(span.column, 1),
        "endLine": max(span.end_line, 1),
        "endColumn": max(span.end_column, 1),
    }


def _artifact(path: str, root: Path) -> dict[str, str]:
    if relative := path_below(str(root), path):
        return {"uri": quote(os.fsencode(relative)), "uriBaseId": _ROOT}
    return {"uri": Path(path).absolute().as_uri()}


def _message(text: str) -> dict[str, str]:
    """`{0}` is a placeholder in SARIF and `[a](1)` a link, but here both are someone's code."""
    text = "\n".join(map(printable, text.split("\n")))
    if "](" in text:
        text = re.sub(r"[\\\[\]]", r"\\\g<0>", text)
    return {"text": re.sub(r"\{\d+\}", r"{\g<0>}", text)}
