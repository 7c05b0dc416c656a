"""A file's result with what it rests on, and whether it still holds."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from kcheck.options import Fault, Options, Outcome, Traced
from kcheck.runner.moving import Lost, Mover, spans_of
from kcheck.runner.packing import pack, unpack
from kcheck.runner.versions import Change, Version, Versions, digest
from kcheck.semantic import reads

SECOND_PHASE = "\0callers"


class Task(NamedTuple):
    path: str
    options: Options | None
    """None for a file that cannot hold a kernel, which is only parsed."""
    size: int
    faults: tuple[Fault, ...] = ()
    """If there are any, this is the file's second phase: to judge them against their callers."""
    project: tuple[str, ...] = ()
    """The files in which to look for those."""
    kept: tuple[Traced, ...] = ()
    """The entry points that need not be run again."""

    @property
    def name(self) -> str:
        """What its result is kept under."""
        return self.path + SECOND_PHASE * bool(self.faults)


class Basis(NamedTuple):
    key: str
    """Of the task's options and faults."""
    parts: Mapping[str, list[Version]]
    """Each part that was read, with the files in which it was."""
    searches: Mapping[str, str]
    """In the second phase, a digest of the files that hold each word that led to callers. Under the
    empty word is that of the whole project, which spares the search while nothing has changed."""

    def keys(self) -> list[str]:
        return [
            reads.key(path, part) if part else path
            for part, files in self.parts.items()
            for path in [file.path for file in files] or [""]
        ]


class Result(NamedTuple):
    outcome: Outcome
    basis: Basis | None = None
    """None if it is not to be kept."""
    entries: str = ""
    """The result of each entry point, packed."""


def to_keep(task: Task, outcome: Outcome, versions: Versions) -> Result:
    basis = _basis_of(task, outcome, versions)
    return Result(without_reads(outcome), basis, pack(outcome.traced, basis.keys()))


def without_reads(outcome: Outcome) -> Outcome:
    return outcome._replace(depends_on=(), searches=(), traced=())


def _basis_of(task: Task, outcome: Outcome, versions: Versions) -> Basis:
    parts = defaultdict[str, list[Version]](list)
    named = (reads.key(path, reads.FRAME) for path in _files_named(task.faults))
    for key in sorted({*outcome.depends_on, *named}):
        path, _, part = key.partition("\0")
        parts[part] += [versions.measured(path, part)] if path else []
    searches = {word: digest(files) for word, files in outcome.searches}
    if task.faults:
        searches[""] = versions.of_project(task.project)
    return Basis(_key(task), dict(parts), searches)


def refreshed(kept: Result, task: Task, versions: Versions) -> Result | None:
    """`kept` itself if no file has changed; or else what a new analysis would give, if the edits
    have only moved what it read."""
    basis = kept.basis
    if basis is None or not (task.faults or basis.key == _key(task)):
        return None
    changed = _changed(basis, versions)
    if not changed and basis.key != _key(task):
        return None
    if any(_broken(basis, changed)):
        return None
    searches = _searches(basis.searches, task, versions)
    if searches is None:
        return None
    if not changed:
        is_same = searches is basis.searches
        return kept if is_same else kept._replace(basis=basis._replace(searches=searches))
    edits = {change for changes in changed.values() for change in changes}
    try:
        back = Mover({e.path: {new: old for old, new in e.lines.items()} for e in edits})
        if basis.key != _key(task._replace(faults=tuple(map(back.fault, task.faults)))):
            return None
        outcome = _moved(kept.outcome, mover := _mover(changed))
    except Lost:
        return None
    parts = {
        part: [versions.measured(v.path, part) if versions.change(v) else v for v in files]
        for part, files in basis.parts.items()
    }
    entries = kept.entries
    if entries and any(edit.moves_lines for edit in edits):
        entries = pack(unpack(entries, keys := basis.keys(), set(), mover), keys)
    return Result(outcome, Basis(_key(task), parts, searches), entries)


def surviving(kept: Result, task: Task, versions: Versions) -> tuple[Traced, ...]:
    """The entry points of an outdated result that have read nothing that has changed."""
    basis = kept.basis
    if basis is None or basis.key != _key(task) or not kept.entries:
        return ()
    changed = _changed(basis, versions)
    return tuple(unpack(kept.entries, basis.keys(), set(_broken(basis, changed)), _mover(changed)))


def _changed(basis: Basis, versions: Versions) -> dict[str, list[Change]]:
    return {
        part: changes
        for part, files in basis.parts.items()
        if (changes := list(filter(None, map(versions.change, files))))
    }


def _mover(changed: Mapping[str, list[Change]]) -> Mover:
    return Mover({edit.path: edit.lines for edits in changed.values() for edit in edits})


def _broken(basis: Basis, changed: Mapping[str, list[Change]]) -> Iterator[str]:
    """The keys that no longer hold."""
    for part in sorted(changed):  # `CODE` comes first, and can fail without a file being parsed.
        for change in changed[part]:
            if not change.keeps(part):
                yield reads.key(change.path, part) if part else change.path
    edits = {change for changes in changed.values() for change in changes}
    for part in basis.parts if edits else ():
        kind, _, search = part.partition(" ")
        if kind == reads.NO_OTHER_MATCH:
            others = edits.difference(changed.get(f"{reads.MATCH} {search}", ()))
            if any(edit.passes(search) for edit in others):
                yield reads.key("", part)


def _searches(old: Mapping[str, str], task: Task, versions: Versions) -> Mapping[str, str] | None:
    """None unless each word that led to callers is in the same files."""
    if not task.faults or old[""] == (whole := versions.of_project(task.project)):
        return old
    if any(old[word] != versions.of_search(word, task.project) for word in old if word):
        return None
    return {**old, "": whole}


def _moved(outcome: Outcome, mover: Mover) -> Outcome:
    return outcome._replace(
        diagnostics=tuple(map(mover.diagnostic, outcome.diagnostics)),
        faults=tuple(map(mover.fault, outcome.faults)),
    )


def _files_named(faults: Iterable[Fault]) -> Iterator[str]:
    """The second phase repeats their places, whether or not it reads those files."""
    for fault in faults:
        variants = (found for v in fault.variants for found in (v.diagnostic, v.produced))
        for found in filter(None, (fault.reported, *variants)):
            yield from (span.path for span in spans_of(found))


def _key(task: Task) -> str:
    return digest((task.options, task.faults))
