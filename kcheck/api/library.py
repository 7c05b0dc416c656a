"""A DSL as the API check knows it, and where a path into it leads in one release."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Literal, NamedTuple, Protocol

from kcheck.api.table import Entry, Missing, Table, table
from kcheck.semantic.project import Project
from kcheck.semantic.references import CALL, INSTANCE, Reference
from kcheck.semantic.resolver import Resolver
from kcheck.semantic.scopes import Site
from kcheck.support.spelling import is_slip

ANSWERS_KEPT = 50_000
_MAX_SEGMENTS = 32
"""No table has anything so deep."""


class Fault(NamedTuple):
    """A word that a release does not know. Releases that agree on `key` have the same fault."""

    kind: Literal["name", "keyword", "string", "option"]
    word: str
    candidates: frozenset[str]
    """The words that it would know there."""
    error: str | None
    """The exception that is raised, or None if the word is dropped in silence."""
    subject: Reference
    """What a project would have to patch to make the use right."""
    sure: bool = True
    """False where the judgement rests on an annotation."""
    headline: str | None = None
    """The message up to the releases, where the usual one for its kind would not do."""

    @property
    def key(self) -> tuple[str, Reference]:
        return self.word, self.subject


class Query(Protocol):
    """What the code asks of a library, wherever it does so."""

    def __hash__(self) -> int: ...

    def judge(self, library: Library, release: str) -> list[Fault] | None:
        """Its faults. None where it is not known to be right either."""


class Use(NamedTuple):
    site: Site
    query: Query


class Keywords(NamedTuple):
    names: frozenset[str]
    strict: bool = True
    """Any other keyword is an error. If not, others are swallowed, and some may have a use."""


def declared_keywords(entry: Entry, release: str) -> Keywords | None:
    """Those of the signature, unless that takes any."""
    if entry.parameters is None or any(p.kind == "**kwargs" for p in entry.parameters):
        return None
    return Keywords(entry.keywords | {"self"} if entry.method else entry.keywords)


@dataclass(frozen=True, eq=False)
class Library:
    dialect: str
    """Its name in a target, and that of its table."""
    title: str
    package: str
    distribution: str
    own_subpackage: str
    """A subpackage by which a project's own copy of the library is recognised."""
    abbreviations: Mapping[str, str]
    """How the dotted names of modules are usually written."""
    neighbours: tuple[str, ...]
    """Where a name that is asked of the wrong module is looked for."""
    annotation_readers: frozenset[str]
    """The decorators that evaluate postponed annotations."""
    special_uses: Callable[[Site, Reference | None, Resolver], Iterable[Use]]
    """What a call with keywords asks beyond a signature. It is given the call and its callee."""
    keywords: Callable[[Entry, str], Keywords | None] = declared_keywords
    """What a callable takes in a release. None if nothing can be said against any keyword."""
    every_release_reads_annotations: bool = True
    traces_local_annotations: bool = False
    """The annotations of a kernel's variables become code."""
    renamed: Mapping[str, str] = field(default_factory=dict)
    """Each pair is one function under two names, with the same parameters."""
    replaced: Mapping[str, str] = field(default_factory=dict)
    """What to do in place of a name that was removed."""
    enum_strings: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    """For each enum that was removed, the string that stands for each member."""
    enum_strings_since: str = ""
    """The first release that takes those strings."""
    add_ons: frozenset[str] = frozenset()
    """Subpackages that other distributions install."""
    shared_with_namesake: frozenset[str] | None = None
    """If another library has the same package name: the top-level names that both have."""
    static_tests: tuple[str, ...] = ()
    """The functions that only mark a test as one for compile time."""
    release_words: tuple[str, ...] = ()
    """Words, beside the package's name, that projects use to name a test of its release."""
    is_for_fork: Callable[[Site, Project], bool] | None = None
    """Whether some code is written for a fork of the library, which the tables do not describe."""

    @property
    def table(self) -> Table:
        return table(self.dialect)

    def short(self, dotted: str) -> str:
        """A name of the library as it is usually written."""
        for module, alias in self.abbreviations.items():
            if dotted.startswith(f"{module}."):
                return alias + dotted.removeprefix(module)
        return dotted

    def follow(self, reference: Reference, release: str) -> Found | Absent | None:
        """None where nothing is known, as behind a module's `__getattr__`."""
        if reference.package != self.package or reference.dotted.count(".") >= _MAX_SEGMENTS:
            return None
        return _follow(self, reference, release)

    def decorators(self, function: Site, resolver: Resolver) -> set[str]:
        """The last names of the library's decorators on a definition."""
        references = resolver.decorators(function)
        return {found.name for found in references if found and found.package == self.package}


class Found(NamedTuple):
    entry: Entry
    instance: bool = False
    """The path leads to an instance of the class `entry`."""
    exact: bool = True
    """No step went by an annotation, which the real value need not obey."""


class Absent(NamedTuple):
    """The segment at `position` is no attribute of `owner`."""

    owner: Found
    position: int


@lru_cache(ANSWERS_KEPT)
def _follow(library: Library, reference: Reference, release: str) -> Found | Absent | None:
    known, segments, name = library.table, reference.segments, reference.name
    if library.add_ons.intersection(segments[1:2]):
        return None
    if not reference.passes_instance:
        found = known.resolve(reference.dotted, release, reference.modules)
        if isinstance(found, Missing):
            missing = segments[found.position]
            if found.owner.kind == "class" and _is_stored(library, missing, release):
                return None
            return Absent(Found(found.owner), found.position)
        return Found(found) if found else None
    owner = _follow(library, reference.owner, release)
    if not isinstance(owner, Found):
        return owner
    entry = owner.entry
    if name in (CALL, INSTANCE):
        return None if owner.instance else _instance(known, owner, name, release)
    if not owner.instance or not entry.closed:
        return None
    attributes = known.attributes(entry, release)
    if name in attributes:
        member = known.entry(attributes[name], release)
        return Found(member, exact=owner.exact) if member and member.kind == "function" else None
    if name.startswith("_") or "__getattr__" in attributes or _is_stored(library, name, release):
        return None
    if owner.exact or (name not in known.words and is_slip(name, attributes)):
        return Absent(owner, len(segments) - 1)
    return None


def _instance(known: Table, owner: Found, step: str, release: str) -> Found | None:
    entry = owner.entry
    if entry.kind == "class":
        # Where the constructor is not known, it may hand out an object of another class.
        return Found(entry, True, step == CALL and entry.parameters is not None)
    returned = known.entry(entry.returns, release) if isinstance(entry.returns, str) else None
    return Found(returned, True, False) if returned and step == CALL else None


def _is_stored(library: Library, name: str, release: str) -> bool:
    """Whether the library assigns an attribute of this name to anything while it runs."""
    return name in library.table.choices(library.package, release).get("stored", ())
