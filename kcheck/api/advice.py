"""What to write in place of a word that a release does not know."""

from collections.abc import Sequence
from typing import NamedTuple

from kcheck.api.faults import Fault
from kcheck.api.reference import CALL, INSTANCE, Found, Reference, follow
from kcheck.api.table import table
from kcheck.support.spelling import suggestions

# Each pair is one function under two names, with the same parameters.
RENAMED = {"cutlass.cute.make_fragment": "cutlass.cute.make_rmem_tensor"}

_REPLACED = {
    "cutlass.cute.arch.ProxyKind": 'pass a string, such as `"async.shared"`',
    "cutlass.cute.arch.SharedSpace": 'pass a string: `"cta"` or `"cluster"`',
    "cutlass.cute.arch.RoundingModeKind": 'pass a string, such as `"rn"`',
}
# Where a name that is asked of the wrong module is looked for.
_NEIGHBOURS = {
    "cutlass": (
        *("cutlass", "cutlass.cute", "cutlass.cute.arch", "cutlass.cute.math"),
        *("cutlass.cute.runtime", "cutlass.utils", "cutlass.pipeline", "cutlass.memory"),
        *("cutlass.cute.nvgpu", "cutlass.cute.nvgpu.cpasync", "cutlass.cute.nvgpu.tcgen05"),
        *("cutlass.cute.nvgpu.warp", "cutlass.cute.nvgpu.warpgroup", "cutlass.cutlass_dsl"),
    ),
    "tilelang": ("tilelang.language", "tilelang", "tilelang.layout", "tilelang.rocm.language"),
}
_MAX_LISTED = 10


class Advice(NamedTuple):
    text: str
    replacement: str | None = None
    """The library's whole name for what is meant."""
    sure: bool = False


def advise(fault: Fault, lacking: Sequence[str], having: Sequence[str]) -> Advice | None:
    """`lacking` are the releases that have the fault, and `having` all that know the word."""
    if fault.kind == "name" and (advice := _elsewhere(fault.subject, lacking, having)):
        return advice
    # A word that another release knows is no slip, and one that looks like it is something else.
    if not having and (meant := suggestions(fault.word, fault.candidates)):
        return Advice(f"did you mean `{'` or `'.join(meant)}`?")
    listed = sorted(word for word in fault.candidates - {"loc", "ip"} if not word.startswith("_"))
    if fault.kind == "name":
        owner = follow(fault.subject.prefix(len(fault.subject.segments) - 1), lacking[-1])
        is_enum = isinstance(owner, Found) and "enum" in owner.entry.traits
        listed = [
            word for word in listed if is_enum and _is_member(fault.subject, word, lacking[-1])
        ]
    if 0 < len(listed) <= _MAX_LISTED:
        return Advice("choose from " + ", ".join(f"`{word}`" for word in listed))
    return None


def _is_member(missing: Reference, word: str, release: str) -> bool:
    found = follow(missing.prefix(len(missing.segments) - 1).child(word), release)
    return isinstance(found, Found) and found.entry.kind == "member"


def _elsewhere(missing: Reference, lacking: Sequence[str], having: Sequence[str]) -> Advice | None:
    """The name under which the releases offer the same thing."""
    if CALL in missing.segments or INSTANCE in missing.segments:
        return None
    known = table(missing.dialect)

    def everywhere(dotted: str) -> bool:
        return all(isinstance(follow(Reference(dotted), release), Found) for release in lacking)

    if missing.dotted in _REPLACED and known.releases[-1] not in having:
        return Advice(_REPLACED[missing.dotted])
    word = missing.segments[-1]
    formerly = [follow(missing, release) for release in having]
    for name in {found.entry.name for found in formerly if isinstance(found, Found)}:
        same = RENAMED.get(name, name)
        if everywhere(same) and (name in RENAMED or same.endswith(f".{word}")):
            return Advice(f"use `{short(same)}`", same, sure=name in RENAMED or "._" not in same)
    owner = follow(missing.prefix(len(missing.segments) - 1), lacking[-1])
    if isinstance(owner, Found) and owner.entry.kind == "module":
        for module in _NEIGHBOURS[missing.package]:
            if everywhere(dotted := f"{module}.{word}"):
                return Advice(f"did you mean `{short(dotted)}`?", dotted)
    return None


def short(dotted: str) -> str:
    """A library name as it is usually written."""
    for prefix, alias in (("cutlass.cute.", "cute."), ("tilelang.language.", "T.")):
        if dotted.startswith(prefix):
            return alias + dotted.removeprefix(prefix)
    return dotted
