"""A path into a DSL library, and where it leads in one release."""

from functools import cache
from typing import NamedTuple

from kcheck.api.table import Entry, Missing, Table, table
from kcheck.support.spelling import is_slip

DIALECTS = {"cutlass": "cute", "tilelang": "tilelang"}
_LONGEST = 20
# A separate distribution, nvidia-cutlass-operators, installs these into the package.
_ADD_ONS = (["cutlass", "operators"], ["cutlass", "kernels"])

CALL = "()"
"""The segment for what a call gives."""
INSTANCE = ":"
"""The segment for a value that is annotated with a class."""


class Reference(NamedTuple):
    """`cutlass.utils.SmemAllocator.().allocate`: names, with `CALL` and `INSTANCE` among them."""

    dotted: str
    modules: int = 0
    """How many leading segments are the path of an import."""

    @property
    def package(self) -> str:
        return self.dotted.partition(".")[0]

    @property
    def dialect(self) -> str:
        return DIALECTS[self.package]

    @property
    def segments(self) -> list[str]:
        return self.dotted.split(".")

    def child(self, name: str) -> "Reference":
        return Reference(f"{self.dotted}.{name}", self.modules)

    def prefix(self, length: int) -> "Reference":
        return Reference(".".join(self.segments[:length]), min(self.modules, length))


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


def library(dotted: str, modules: int = 0) -> Reference | None:
    is_ours = dotted.partition(".")[0] in DIALECTS and dotted.count(".") < _LONGEST
    return Reference(dotted, modules) if is_ours else None


@cache
def follow(reference: Reference, release: str) -> Found | Absent | None:
    """None where nothing is known, as behind a module's `__getattr__`."""
    known = table(reference.dialect)
    *leading, name = reference.segments
    if reference.segments[:2] in _ADD_ONS:
        return None
    if CALL not in reference.segments and INSTANCE not in reference.segments:
        found = known.resolve(reference.dotted, release, reference.modules)
        if isinstance(found, Missing):
            missing = reference.segments[found.position]
            if found.owner.kind == "class" and _is_stored(reference, missing, release):
                return None
            return Absent(Found(found.owner), found.position)
        return Found(found) if found else None
    owner = follow(reference.prefix(len(leading)), release)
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
    if name.startswith("_") or "__getattr__" in attributes or _is_stored(reference, name, release):
        return None
    if owner.exact or (name not in known.words and is_slip(name, attributes)):
        return Absent(owner, len(leading))
    return None


def _instance(known: Table, owner: Found, step: str, release: str) -> Found | None:
    entry = owner.entry
    if entry.kind == "class":
        # Where the constructor is not known, it may hand out an object of another class.
        return Found(entry, True, step == CALL and entry.parameters is not None)
    returned = known.entry(entry.returns, release) if isinstance(entry.returns, str) else None
    return Found(returned, True, False) if returned and step == CALL else None


def _is_stored(reference: Reference, name: str, release: str) -> bool:
    """Whether the library assigns an attribute of this name to anything while it runs."""
    return name in table(reference.dialect).choices(reference.package, release).get("stored", ())
