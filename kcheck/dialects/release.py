"""One release of a DSL, as an analysis sees it."""

import sys
from collections.abc import Callable, Hashable, Mapping
from functools import cache
from typing import TypeVar, cast

from kcheck.api.table import Entry, table
from kcheck.dialects.capability import Capability

_Answer = TypeVar("_Answer")
_Subject = TypeVar("_Subject", bound=Hashable)


class Release:
    """Records every question put to it. Another release that answers them all alike would lead
    to the same findings, and needs no run of its own."""

    def __init__(
        self,
        dialect: str,
        version: str,
        capabilities: Mapping[str, Capability],
        overrides: Mapping[str, bool],
    ) -> None:
        self._dialect = dialect
        self._version = version
        self._capabilities = capabilities
        self.overrides = overrides
        """The capabilities that the configuration, or the running program, decides."""
        self._had: dict[str, bool] = {}
        self._answers: dict[tuple[Callable[..., object], Hashable], object] = {}

    def has(self, capability: str) -> bool:
        if capability in self.overrides:
            return self.overrides[capability]
        if capability not in self._had:
            self._had[capability] = self._capabilities[capability].is_in(self._version)
        return self._had[capability]

    def entry(self, name: str) -> Entry | None:
        """What the library has under a dotted name. A narrower `ask` spares runs."""
        return self.ask(_whole, name)

    def ask(
        self,
        question: Callable[[Callable[[str], Entry | None], _Subject], _Answer],
        subject: _Subject,
    ) -> _Answer:
        """`question` gets a way to look names up in the library. Only its answer is recorded, so
        it must depend on nothing but its arguments."""
        key = question, subject
        if key not in self._answers:
            self._answers[key] = _answer(self._dialect, self._version, question, subject)
        return cast(_Answer, self._answers[key])

    def answers_like(self, version: str) -> bool:
        return all(
            self._capabilities[name].is_in(version) == had for name, had in self._had.items()
        ) and all(
            _answer(self._dialect, version, question, subject) == answer
            for (question, subject), answer in self._answers.items()
        )


def _whole(lookup: Callable[[str], Entry | None], name: str) -> Entry | None:
    return lookup(name)


@cache
def _answer(
    dialect: str, version: str, question: Callable[..., object], subject: Hashable
) -> object:
    def lookup(name: str) -> Entry | None:
        """The table also describes the standard classes that the library's own derive from."""
        is_standard = name.partition(".")[0] in sys.stdlib_module_names
        return None if is_standard else table(dialect).lookup(name, version)

    return question(lookup, subject)
