"""An identity for a finding that survives moved lines, reindenting and a moved checkout."""

import hashlib
from collections import Counter
from collections.abc import Callable, Sequence

from kcheck.diagnostics.model import Diagnostic, Span


def fingerprints(
    diagnostics: Sequence[Diagnostic], lines: Callable[[Span], Sequence[str] | None]
) -> list[str]:
    """One fingerprint per diagnostic, in the order given. Unique within a file, not across files.

    It covers the rule, the function and the first line of the span without its white space.
    Findings that agree in all three are numbered from the top of the file.
    """
    seen: Counter[tuple[str, str]] = Counter()
    result = [""] * len(diagnostics)
    for index, found in sorted(
        enumerate(diagnostics), key=lambda pair: (pair[1].span.cell or 0, pair[1].span[1:5])
    ):
        key = "\0".join((found.rule, found.function or "", _code(found.span, lines(found.span))))
        seen[found.path, key] += 1
        digest = hashlib.sha256(key.encode(errors="backslashreplace")).hexdigest()[:16]
        result[index] = f"{digest}:{seen[found.path, key]}"
    return result


def _code(span: Span, lines: Sequence[str] | None) -> str:
    if not lines or not 1 <= span.line <= len(lines):
        return ""
    end = span.end_column - 1 if span.end_line == span.line else None
    return "".join(lines[span.line - 1][span.column - 1 : end].split())
