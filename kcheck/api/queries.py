"""What code asks of any library: a name, a keyword, or a string out of a closed set."""

from functools import lru_cache
from typing import NamedTuple

from kcheck.api.library import ANSWERS_KEPT, Absent, Fault, Found, Library, Query
from kcheck.semantic.references import Reference
from kcheck.support.spelling import is_slip


class NameQuery(NamedTuple):
    """A dotted name that is read or imported."""

    reference: Reference
    written: int
    """How many of its last segments are written here. The others were bound elsewhere."""
    is_import: bool = False

    def judge(self, library: Library, release: str) -> list[Fault] | None:
        reference = self.reference
        end = library.follow(reference, release)
        if not isinstance(end, Absent):
            return []
        if end.position < len(reference.segments) - self.written:
            return None
        known, owner = library.table, end.owner.entry
        if end.position < reference.modules:
            error, candidates = "ModuleNotFoundError", known.submodules(owner, release)
        else:
            error = "ImportError" if self.is_import else "AttributeError"
            candidates = known.attributes(owner, release)
        subject = reference.prefix(end.position + 1)
        return [Fault("name", subject.name, frozenset(candidates), error, subject, end.owner.exact)]


class KeywordQuery(NamedTuple):
    callee: Reference
    keyword: str

    def judge(self, library: Library, release: str) -> list[Fault] | None:
        found = library.follow(self.callee, release)
        if not isinstance(found, Found) or found.instance:
            return None
        if (keywords := library.keywords(found.entry, release)) is None:
            return None
        if self.keyword in keywords.names:
            return []
        # An override, or the code behind `**kwargs`, may take more: only a clear slip is reported.
        if not (keywords.strict and found.exact) and (
            self.keyword in library.table.words or not is_slip(self.keyword, keywords.names)
        ):
            return None
        error, candidates = "TypeError" if keywords.strict else None, keywords.names - {"self"}
        return [Fault("keyword", self.keyword, candidates, error, self.callee, found.exact)]


class StringQuery(NamedTuple):
    """A string literal that is an argument, given by keyword or position."""

    callee: Reference
    parameter: str | int
    value: str

    def judge(self, library: Library, release: str) -> list[Fault] | None:
        found = library.follow(self.callee, release)
        if not isinstance(found, Found) or found.instance:
            return None
        entry, parameter = found.entry, self.parameter
        if isinstance(parameter, int):
            positional = [p.name for p in entry.parameters or () if p.kind.startswith("positional")]
            parameter = positional[parameter] if parameter < len(positional) else ""
        accepted = library.table.choices(entry.name, release).get(parameter)
        if accepted is None or not self.value:
            return None
        if self.value in accepted:
            return []
        return [Fault("string", self.value, frozenset(accepted), "ValueError", self.callee)]


@lru_cache(ANSWERS_KEPT, typed=True)
def faults_of(
    query: Query, library: Library, releases: tuple[str, ...]
) -> tuple[dict[str, Fault], ...]:
    """Each fault of a query, as it is in every release that has it."""
    grouped: dict[tuple[str, Reference], dict[str, Fault]] = {}
    for release in releases:
        for fault in query.judge(library, release) or ():
            grouped.setdefault(fault.key, {})[release] = fault
    return tuple(grouped.values())
