"""From a version or a range to the known releases that stand for it."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from kcheck.dialects.registry import DIALECTS, DISTRIBUTIONS, KNOWN
from kcheck.releases import Target
from kcheck.settings.errors import UsageError, unknown

_DIALECTS = {
    name: dialect for dialect, package in DISTRIBUTIONS.items() for name in (dialect, package)
}


class Choice(NamedTuple):
    """A target, and how it was chosen."""

    target: Target
    specifier: str
    reason: str

    def __str__(self) -> str:
        releases = ", ".join(self.target.releases)
        nearest = f"; checked as {releases}" if self.target.unlisted else ""
        return f"{self.target.dialect}{self.specifier} ({self.reason}{nearest})"


def newest(dialect: str) -> Choice:
    return Choice(DIALECTS[dialect].newest, f"=={KNOWN[dialect][-1]}", "newest known")


def parse_targets(texts: Iterable[str], reason: str) -> dict[str, Choice]:
    """Read targets such as `cute==4.9.0` and `tilelang>=0.1.9`, by dialect."""
    choices: dict[str, Choice] = {}
    for text in texts:
        match = re.fullmatch(r"\s*([A-Za-z][\w-]*)\s*([<>=!~].*)", text)
        if not match:
            raise UsageError(f"bad target `{text}`; write it as `cute==4.9.0` or `tilelang>=0.1.9`")
        dialect = _DIALECTS.get(match[1].lower().replace("_", "-"))
        if dialect is None:
            raise unknown("DSL", match[1], KNOWN)
        choice = choose(dialect, match[2], reason)
        if dialect in choices:
            choice = either([choices[dialect], choice])
        choices[dialect] = choice
    return choices


def choose(dialect: str, specifier: str, reason: str) -> Choice:
    """The known releases that a PEP 440 specifier admits, or else the one nearest to it."""
    specifier = "".join(specifier.split())
    if specifier.startswith("==") and specifier[2:] in KNOWN[dialect]:
        return Choice(Target(dialect, (specifier[2:],)), specifier, reason)

    from packaging.specifiers import SpecifierSet
    from packaging.version import Version

    try:
        admitted = SpecifierSet(specifier, prereleases=True)
        bounds = [Version(clause.version.removesuffix(".*")) for clause in admitted]
    except ValueError:
        raise UsageError(
            f"bad target `{dialect}{specifier}`; write a version or a range, as pip takes it"
        ) from None
    releases = tuple(release for release in KNOWN[dialect] if release in admitted)
    if releases:
        return Choice(Target(dialect, releases), specifier, reason)

    # No known release is admitted, so any that is lies at one of the bounds or just beside it.
    bases = [Version(bound.base_version) for bound in bounds]
    beside = [Version(f"{base.major}.{base.minor}.{base.micro + 1}") for base in bases]
    inside = [version for version in (*bounds, *beside, Version("0")) if version in admitted]
    if not inside:
        raise UsageError(f"bad target `{dialect}{specifier}`; no version satisfies it")
    wanted = Version(inside[0].base_version)
    older = [release for release in KNOWN[dialect] if Version(release) <= wanted]
    nearest = older[-1] if older else KNOWN[dialect][0]
    return Choice(Target(dialect, (nearest,), unlisted=True), specifier, reason)


def either(choices: list[Choice]) -> Choice:
    """The union of alternatives for one dialect."""
    dialect = choices[0].target.dialect
    wanted = {release for choice in choices for release in choice.target.releases}
    target = Target(
        dialect,
        tuple(release for release in KNOWN[dialect] if release in wanted),
        unlisted=any(choice.target.unlisted for choice in choices),
    )
    specifiers = dict.fromkeys(choice.specifier for choice in choices)
    reasons = dict.fromkeys(choice.reason for choice in choices)
    return Choice(target, " or ".join(specifiers), ", ".join(reasons))
