"""How the releases of a DSL differ. Code asks for a named behaviour and compares no versions."""

from typing import NamedTuple


class Capability(NamedTuple):
    meaning: str
    since: str = "0"
    """The first release that has it."""
    until: str | None = None
    """The first release that no longer has it."""

    def is_in(self, release: str) -> bool:
        number = _number(release)
        return _number(self.since) <= number and not (self.until and _number(self.until) <= number)


def _number(release: str) -> tuple[int, ...]:
    return tuple(map(int, release.split(".")))
