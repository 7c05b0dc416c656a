"""The names, kinds and signatures that each release of a DSL has.

`scripts/api_tables.py` writes `data/DIALECT.tsv`. Its first line lists the releases. Every other
line describes one object; lines are sorted by name, so a lookup reads only the ones it needs.
After the name come cells of the form `FIELD[MASK]:WORDS`, where the hexadecimal mask has a bit
for each release in which the cell holds and is left out if that is all of them.

| Field | Words                                                                        |
|-------|------------------------------------------------------------------------------|
| `K`   | the kind, then flags and traits                                              |
| `P`   | parameters as Python spells them, with a bare `=` for a default              |
| `R`   | the class returned, or `(` and the classes in a tuple                        |
| `B`   | base classes                                                                 |
| `T`   | the class of a constant, or the metaclass of a class                         |
| `M`   | members: `name`, `name=other.object`, `name=other.owner.`, or `name=?`       |
| `S`   | submodules, likewise                                                         |
| `C`   | closed sets, as `key=word`: a parameter's strings, or the package's options  |
| `W`   | on the line named `!`: every word that occurs as a name, parameter or option |
"""

import os
from functools import cache, cached_property
from typing import Literal, NamedTuple, cast

Kind = Literal["module", "class", "function", "property", "member", "constant"]
ParameterKind = Literal["positional-only", "positional", "*args", "keyword-only", "**kwargs"]

OPAQUE = "?"
"""Stands for an object that may exist, and about which nothing is known."""


class Parameter(NamedTuple):
    name: str
    kind: ParameterKind
    has_default: bool = False


class Entry(NamedTuple):
    """One object of the library, as one release has it."""

    name: str
    """The canonical dotted name."""
    kind: Kind
    parameters: tuple[Parameter, ...] | None = None
    """Of a function or constructor, without `self` or `cls`. None when not surely known."""
    returns: str | tuple[str | None, ...] | None = None
    """What a function or property is annotated to return, as in `builtins.int`."""
    bases: tuple[str, ...] = ()
    """The method resolution order, without the class itself and `object`."""
    traits: frozenset[str] = frozenset()
    """`protocol`, `ir-value`, `dataclass`, `frozen`, `enum`, `namedtuple`, `numeric`."""
    type: str | None = None
    """The library's class of a constant, or the metaclass of a class."""
    method: bool = False
    """Looked up on the class, the function takes an instance before `parameters`."""
    closed: bool = False
    """The table lists every attribute of this module or class (though not of its instances)."""

    @property
    def keywords(self) -> frozenset[str]:
        """The parameters that can be given by name."""
        named = ("positional", "keyword-only")
        return frozenset(p.name for p in self.parameters or () if p.kind in named)

    def has(self, trait: str) -> bool:
        return trait in self.traits

    def derives_from(self, base: str) -> bool:
        return base in self.bases


class Missing(NamedTuple):
    """The segment at `position` of a dotted name is surely no attribute of `owner`."""

    owner: Entry
    position: int


class Table:
    def __init__(self, data: bytes) -> None:
        self._data = data
        self._start = data.index(b"\n") + 1
        self.releases = tuple(data[: self._start].decode().split())
        """Those that were introspected. Nothing is known about any other."""
        self._bits = {release: 1 << index for index, release in enumerate(self.releases)}
        self._cells = cache(self._cells)  # type: ignore[method-assign]
        self._own = cache(self._own)  # type: ignore[method-assign]
        self.entry = cache(self.entry)  # type: ignore[method-assign]
        self.attributes = cache(self.attributes)  # type: ignore[method-assign]
        self.choices = cache(self.choices)  # type: ignore[method-assign]
        self.resolve = cache(self.resolve)  # type: ignore[method-assign]

    def lookup(self, dotted: str, release: str) -> Entry | None:
        """The object that a spelling or a canonical name stands for, if it is known."""
        found = self.resolve(dotted, release)
        return found if isinstance(found, Entry) else self.entry(dotted, release)

    def resolve(self, dotted: str, release: str, modules: int = 0) -> Entry | Missing | None:
        """Follow a dotted name whose first `modules` segments are the path of an import."""
        parent, _, name = dotted.rpartition(".")
        if not parent:
            return self.entry(name, release)
        index = dotted.count(".")
        owner = self.resolve(parent, release, min(modules, index))
        if not isinstance(owner, Entry):
            return owner
        submodule = self.submodules(owner, release).get(name)
        target = submodule if index < modules else self.attributes(owner, release).get(name)
        if target is None:
            return Missing(owner, index) if owner.closed and not name.startswith("__") else None
        return self.entry(target, release)

    def entry(self, name: str, release: str) -> Entry | None:
        """The object with this canonical name."""
        bit = self._bits.get(release, 0)
        cells = {field: words for field, mask, words in self._cells(name) if mask & bit}
        if "K" not in cells:
            return None
        kind, *flags = cells["K"].split()
        returns = cells.get("R")
        items = [None if word == OPAQUE else word for word in (returns or "").split()]
        return Entry(
            name,
            cast(Kind, kind),
            _parameters(cells["P"]) if "P" in cells else None,
            tuple(items[1:]) if items[:1] == ["("] else returns,
            tuple(cells.get("B", "").split()),
            frozenset(flags) - {"closed", "method"},
            cells.get("T"),
            "method" in flags,
            "closed" in flags,
        )

    def choices(self, name: str, release: str) -> dict[str, set[str]]:
        """The closed sets of words recorded for a function's parameters, or for the package."""
        found: dict[str, set[str]] = {}
        for field, mask, words in self._cells(name):
            if field == "C" and mask & self._bits[release]:
                for key, _, word in (pair.partition("=") for pair in words.split()):
                    found.setdefault(key, set()).add(word)
        return found

    @cached_property
    def words(self) -> frozenset[str]:
        """Every word that some release uses as a name, a parameter or an option."""
        return frozenset(word for _, _, words in self._cells("!") for word in words.split())

    def submodules(self, owner: Entry, release: str) -> dict[str, str]:
        return self._own(owner.name, "S", release)

    def attributes(self, owner: Entry, release: str) -> dict[str, str]:
        """Each attribute's canonical name or `OPAQUE`, with inherited ones and submodules."""
        found = dict(self.submodules(owner, release))
        if owner.type and (of_type := self.entry(owner.type, release)):
            for name in reversed((of_type.name, *of_type.bases)):
                found.update(self._own(name, "M", release))
        elif owner.kind == "class":
            found["mro"] = OPAQUE
        for name in reversed((owner.name, *owner.bases)):
            found.update(self._own(name, "M", release))
        return found

    def _own(self, name: str, wanted: str, release: str) -> dict[str, str]:
        found = {}
        for field, mask, words in self._cells(name):
            if field == wanted and mask & self._bits[release]:
                for word in words.split():
                    member, _, target = word.partition("=")
                    target = target or f"{name}."
                    found[member] = target + member if target[-1] == "." else target
        return found

    def _cells(self, name: str) -> list[tuple[str, int, str]]:
        data, key = self._data, name.encode()
        low, high = self._start, len(data)
        while low < high:
            start = data.rfind(b"\n", 0, (low + high) // 2) + 1
            end = data.index(b"\n", start)
            found = data[start : data.index(b"\t", start)]
            if found == key:
                cells = (cell.partition(":") for cell in data[start:end].decode().split("\t")[1:])
                return [(head[0], int(head[1:] or "-1", 16), words) for head, _, words in cells]
            low, high = (end + 1, high) if found < key else (low, start)
        return []


def _parameters(words: str) -> tuple[Parameter, ...]:
    found = []
    kind: ParameterKind = "positional-only" if "/" in words else "positional"
    for word in words.split():
        if word == "/":
            kind = "positional"
        elif word.startswith("**"):
            found.append(Parameter(word[2:], "**kwargs"))
        elif word.startswith("*"):
            kind = "keyword-only"
            if word != "*":
                found.append(Parameter(word[1:], "*args"))
        else:
            found.append(Parameter(word.rstrip("="), kind, word.endswith("=")))
    return tuple(found)


@cache
def table(dialect: str) -> Table:
    """The table that is kept under this name."""
    with open(os.path.join(os.path.dirname(__file__), "data", f"{dialect}.tsv"), "rb") as file:
        return Table(file.read())
