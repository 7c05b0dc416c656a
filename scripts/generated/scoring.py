"""Compares what kcheck says of a kernel with what the compiler does."""

import os
from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

from kcheck.analysis.analyzer import Analyzer
from kcheck.diagnostics.model import Diagnostic
from kcheck.dialects.registry import DIALECTS, KNOWN
from kcheck.options import Options
from kcheck.releases import Target
from kcheck.source.files import Sources

from .judge import Judge, Verdict
from .kernels import with_caller

RECALL = 0.95
AGREEMENTS = ("predicted", "silent", "wrong, reported", "undefined")
_PATH = os.path.abspath("/generated/kernel.py")


class Result(NamedTuple):
    text: str
    verdict: Verdict
    findings: tuple[Diagnostic, ...]
    """kcheck's errors and warnings."""
    incomplete: bool = False

    @property
    def kind(self) -> str:
        outcome = self.verdict.outcome
        if any(finding.rule == "internal-error" for finding in self.findings):
            return "internal error"
        if outcome == "rejected":
            return "predicted" if self.findings else "missed"
        if outcome == "wrong":
            return "wrong, reported" if self.findings else "wrong, unreported"
        if outcome in ("undefined", "unjudged"):
            return outcome
        if any(finding.severity == "error" for finding in self.findings):
            return "false error"
        return "false warning" if self.findings else "silent"

    @property
    def cause(self) -> str:
        """The compiler's code for a rejection, or else the rule of kcheck's gravest finding."""
        if self.verdict.outcome == "rejected" or not self.findings:
            return self.verdict.code
        return min(self.findings, key=lambda finding: finding.severity != "error").rule


def analyse(text: str, release: str) -> tuple[tuple[Diagnostic, ...], bool]:
    """kcheck's errors and warnings, and whether it gave up."""
    target = Target("cute", (release,)) if release in KNOWN["cute"] else DIALECTS["cute"].newest
    outcome = Analyzer(Sources({_PATH: text})).analyse(_PATH, Options((target,)))
    return tuple(d for d in outcome.diagnostics if d.severity != "note"), bool(outcome.incomplete)


def compare(text: str, judge: Judge, run_all: bool = False) -> Result:
    findings, incomplete = analyse(with_caller(text), judge.release)
    verdict = judge.run(text) if findings or run_all else judge.trace(text)
    return Result(text, verdict, findings, incomplete)


def still(result: Result, text: str, judge: Judge) -> bool:
    """Whether `text` shows the same disagreement as `result`. Asks kcheck first: it is quicker."""
    findings, _ = analyse(with_caller(text), judge.release)
    if bool(findings) != bool(result.findings):
        return False
    if findings and result.cause not in {finding.rule for finding in findings}:
        return False
    other = compare(text, judge, result.verdict.outcome == "wrong")
    if result.verdict.code in ("NameError", "UnboundLocalError", "TypeError", "AttributeError"):
        return other.kind == result.kind and other.verdict.text == result.verdict.text
    return (other.kind, other.cause) == (result.kind, result.cause)


def shortfalls(results: Iterable[Result]) -> list[str]:
    """The targets that are not met."""
    kinds = Counter(result.kind for result in results)
    found = [f"{k}: {kinds[k]}" for k in ("false error", "internal error", "unjudged") if kinds[k]]
    if kinds["predicted"] < RECALL * (kinds["predicted"] + kinds["missed"]):
        found.append(f"under {RECALL:.0%} of the rejections are predicted")
    return found
