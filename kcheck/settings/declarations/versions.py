"""Poetry's and conda's ways of writing a range, as PEP 440 specifiers."""

import re

from kcheck.settings.declarations.model import Versions

_CLAUSE = re.compile(r"[\s,]*(===?|[<>!~]=|[<>^~=])?\s*([\w.*+!]+)")


def poetry_versions(text: str) -> Versions | None:
    """`^4.4`, `~4.4`, `>=4.4 <4.5 || 4.6.1`."""
    return _translated(text, single_equals_is_prefix=False)


def conda_versions(text: str) -> Versions | None:
    """`=4.4`, `4.4.*`, `>=4.4,<4.5|4.6.1`."""
    return _translated(text, single_equals_is_prefix=True)


def _translated(text: str, single_equals_is_prefix: bool) -> Versions | None:
    from packaging.specifiers import SpecifierSet

    alternatives = []
    for part in filter(None, text.split("|")):
        if _CLAUSE.sub("", part).strip():
            return None
        try:
            clauses = [
                _clause(operator, version, single_equals_is_prefix)
                for operator, version in _CLAUSE.findall(part)
            ]
            alternatives.append(str(SpecifierSet(",".join(clauses))))
        except ValueError:
            return None
    return tuple(alternatives) or ("",)


def _clause(operator: str, version: str, single_equals_is_prefix: bool) -> str:
    from packaging.version import Version

    number = version.rstrip(".*")
    if not number:
        return ""
    if operator in ("^", "~"):
        release = Version(number).release
        first_nonzero = next((n for n, part in enumerate(release, 1) if part), len(release))
        fixed = release[: first_nonzero if operator == "^" else 2]
        return f">={number},=={'.'.join(map(str, fixed))}.*"
    if operator not in ("", "=", "==", "!="):
        return operator + number
    is_prefix = number != version or (operator == "=" and single_equals_is_prefix)
    return f"{'!=' if operator == '!=' else '=='}{number}{'.*' if is_prefix else ''}"
