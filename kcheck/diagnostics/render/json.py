"""The JSON format. Its keys are public: add to them, never change them."""

import json
from typing import TextIO

from kcheck.diagnostics.model import Diagnostic, Span, Summary
from kcheck.diagnostics.render.report import Report, shown_folder, shown_path


def write(report: Report, file: TextIO) -> None:
    summary = report.summary or Summary()
    ordered = sorted(report.diagnostics, key=lambda found: shown_path(found.path))
    document = {
        "version": 1,
        "diagnostics": [_diagnostic(found) for found in ordered],
        "summary": {
            "files": summary.files,
            "functions": summary.functions,
            "incomplete": summary.incomplete,
            "gave_up": summary.gave_up,
            "targets": summary.targets,
            "folders": [list(map(shown_folder, folders)) for folders in summary.folders],
        },
    }
    file.write(json.dumps(document, indent=2) + "\n")


def _diagnostic(found: Diagnostic) -> dict[str, object]:
    return {
        "rule": found.rule,
        "severity": found.severity,
        **_span(found.span),
        "message": found.message,
        "label": found.label or None,
        "labels": [{**_span(label.span), "message": label.message} for label in found.labels],
        "help": found.help,
        "notes": found.notes,
        "code": found.code,
        "function": found.function,
        "fix": found.fix and {"title": found.fix.title, "safe": found.fix.safe},
    }


def _span(span: Span) -> dict[str, object]:
    return {
        "path": shown_path(span.path),
        "cell": span.cell,
        "line": span.line,
        "column": span.column,
        "end_line": span.end_line,
        "end_column": span.end_column,
    }
