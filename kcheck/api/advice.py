"""What to write in place of a word that a release does not know."""

from collections.abc import Sequence
from typing import NamedTuple

from kcheck.api.library import Fault, Found, Library
from kcheck.semantic.references import Reference
from kcheck.support.spelling import suggestions

_MAX_LISTED = 10


class Advice(NamedTuple):
    text: str
    replacement: str | None = None
    """The library's whole name for what is meant."""
    sure: bool = False


def advise(
    library: Library, fault: Fault, lacking: Sequence[str], having: Sequence[str]
) -> Advice | None:
    """`lacking` are the releases that have the fault, and `having` all that know the word."""
    if fault.kind == "name" and (advice := _elsewhere(library, fault.subject, lacking, having)):
        return advice
    # A word that another release knows is no slip, and one that looks like it is something else.
    if not having and (meant := suggestions(fault.word, fault.candidates)):
        return Advice(f"did you mean `{'` or `'.join(meant)}`?")
    listed = sorted(word for word in fault.candidates - {"loc", "ip"} if not word.startswith("_"))
    if fault.kind == "name":
        owner = library.follow(fault.subject.owner, lacking[-1])
        is_enum = isinstance(owner, Found) and "enum" in owner.entry.traits
        listed = [
            word
            for word in listed
            if is_enum and _is_member(library, fault.subject, word, lacking[-1])
        ]
    if 0 < len(listed) <= _MAX_LISTED:
        return Advice("choose from " + ", ".join(f"`{word}`" for word in listed))
    return None


def _is_member(library: Library, missing: Reference, word: str, release: str) -> bool:
    found = library.follow(missing.owner.child(word), release)
    return isinstance(found, Found) and found.entry.kind == "member"


def _elsewhere(
    library: Library, missing: Reference, lacking: Sequence[str], having: Sequence[str]
) -> Advice | None:
    """The name under which the releases offer the same thing."""
    if missing.passes_instance:
        return None

    def everywhere(dotted: str) -> bool:
        return all(isinstance(library.follow(Reference(dotted), r), Found) for r in lacking)

    if missing.dotted in library.replaced and library.table.releases[-1] not in having:
        return Advice(library.replaced[missing.dotted])
    word = missing.segments[-1]
    formerly = [library.follow(missing, release) for release in having]
    for name in {found.entry.name for found in formerly if isinstance(found, Found)}:
        same = library.renamed.get(name, name)
        if everywhere(same) and (name in library.renamed or same.endswith(f".{word}")):
            return Advice(
                f"use `{library.short(same)}`",
                same,
                sure=name in library.renamed or "._" not in same,
            )
    owner = library.follow(missing.owner, lacking[-1])
    if isinstance(owner, Found) and owner.entry.kind == "module":
        for module in library.neighbours:
            if everywhere(dotted := f"{module}.{word}"):
                return Advice(f"did you mean `{library.short(dotted)}`?", dotted)
    return None
