"""Regenerate `kcheck/api/data/DIALECT-deprecated.tsv` from the warnings in real releases.

    python scripts/deprecation_tables.py [DIALECT...] [--cache DIR]

Run it after `api_tables.py`, whose tables tell which names are public and which are the same
object. It downloads each release's wheels and reads their Python files; nothing is installed. With
`--cache`, the files are kept there. `tests/api/test_deprecation_tables.py` holds the result to the
installed releases.
"""

import argparse
import re
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from itertools import groupby
from pathlib import Path

from deprecation_reader import Deprecated, Reader
from release_sources import unpacked

from kcheck.api.deprecations import Deprecation, table_path
from kcheck.api.library import Library
from kcheck.api.table import Entry
from kcheck.dialects.registry import DIALECTS
from kcheck.semantic.project import Defined, Package, Project
from kcheck.source.files import Sources

REPLACEMENT = re.compile(
    r"\b(?:[Uu]se|in favor of) (?:public API )?`?([A-Za-z_][\w.]*\w)(?:\(\.*\)|\[\.*\]|=)?`?(.*)"
)


class Release:
    def __init__(self, library: Library, version: str, root: Path) -> None:
        self.library, self.table, self.version, self.root = library, library.table, version, root
        self.project = Project(Sources(), [str(root)])

    def find(self, dotted: str) -> Entry | None:
        found = self.table.resolve(dotted, self.version, 1)
        return found if isinstance(found, Entry) else None

    def module(self, dotted: str) -> Entry | None:
        found = self.table.resolve(dotted, self.version, dotted.count(".") + 1)
        return found if isinstance(found, Entry) else None

    @cached_property
    def files(self) -> dict[str, Path]:
        """Of the modules that the API table knows."""
        paths = sorted((self.root / self.library.package).rglob("*.py"))
        stems = {
            path: ".".join(path.relative_to(self.root).with_suffix("").parts) for path in paths
        }
        names = {stem.removesuffix(".__init__"): path for path, stem in stems.items()}
        return {name: path for name, path in names.items() if self.module(name)}

    def deprecations(self) -> Iterator[Deprecation]:
        for home, path in self.files.items():
            if b"eprecat" in path.read_bytes() and (module := self.project.module(str(path))):
                for found in Reader(self.project, module).read():
                    yield from self.rows(home, found)

    def rows(self, home: str, found: Deprecated) -> Iterator[Deprecation]:
        outer, _, word = found.name.rpartition(".")
        owner = self.module(home)
        for part in outer.split(".") if outer else ():
            owner = owner and self.attribute(owner, part)
        if not owner or word.startswith("_") or "deprecat" in word:
            return
        old = self.attribute(owner, word)
        if old is None and word not in self.table.attributes(owner, self.version):
            return
        replacement, is_same = self.replacement(home, found, old)
        for holder in [owner] if outer else self.exporters(home, found, old):
            name = f"{holder.name}.{word}"
            yield Deprecation(name, found.keyword, found.quiet, replacement, is_same)

    def attribute(self, owner: Entry, name: str) -> Entry | None:
        canonical = self.table.attributes(owner, self.version).get(name)
        return self.table.entry(canonical, self.version) if canonical else None

    def exporters(self, home: str, found: Deprecated, old: Entry | None) -> Iterator[Entry]:
        """Its own module, and the packages that hand the object on."""
        for name, path in self.files.items():
            if (module := self.module(name)) is None:
                continue
            if name == home:
                yield module
            elif path.name == "__init__.py" and old and self.attribute(module, found.name) == old:
                # The API table does not tell a wrapper from what it wraps. The source does.
                source = self.project.member(Package(str(path.parent)), found.name)
                is_wrapper = isinstance(source, Defined) and (
                    source.module.path == str(self.files[home])
                )
                if is_wrapper or not found.forwards:
                    yield module

    def replacement(self, home: str, found: Deprecated, old: Entry | None) -> tuple[str, bool]:
        """What the warning says to use, and whether that is used in just the same way."""
        if not (match := REPLACEMENT.search(found.message)):
            return "", False
        if "." in found.name and "." not in match[1] and not found.keyword:
            return "", False  # another method of the same object
        written, is_all = match[1], match[2].startswith(" instead")
        if found.keyword:
            is_keyword = old is not None and written in old.keywords and is_all
            return (written, True) if is_keyword else ("", False)
        for dotted in self.readings(home, written):
            new = self.find(dotted)
            if new and dotted != f"{home}.{found.name}" and (new != old or found.forwards):
                return dotted, is_all and old is not None and self.takes_the_same(old, new)
        return "", False

    def readings(self, home: str, written: str) -> Iterator[str]:
        """What a name in a warning may be short for, the most public first."""
        library = self.library
        for module, alias in library.abbreviations.items():
            if written.startswith(f"{alias}."):
                yield module + written.removeprefix(alias)
        yield written
        parts = home.split(".")
        around = (".".join(parts[:length]) for length in range(1, len(parts) + 1))
        yield from (f"{module}.{written}" for module in (*library.neighbours, *around))

    def takes_the_same(self, old: Entry, new: Entry) -> bool:
        if old == new:
            return True
        if "enum" in old.traits & new.traits:
            mine, theirs = (self.table.attributes(each, self.version) for each in (old, new))
            return {name for name in mine if not name.startswith("_")} <= theirs.keys()
        is_known = old.parameters is not None
        return is_known and (old.kind, old.parameters) == (new.kind, new.parameters)


def table_text(library: Library, releases: tuple[str, ...], cache: Path) -> str:
    having = defaultdict[Deprecation, set[str]](set)
    for version in releases:
        print(f"reading {library.dialect} {version}", flush=True)
        root = unpacked(library.distribution, version, library.package, cache)
        # A warning may be found twice, as in a decorator and in the body.
        rows = {row[:2]: row for row in Release(library, version, root).deprecations()}
        for row in rows.values():
            having[row].add(version)
    lines = []
    for row, versions in having.items():
        for is_in, run in groupby(releases, versions.__contains__):
            if is_in:
                first, *rest = run
                lines.append(row.line(first, rest[-1] if rest else first))
    return "".join(sorted(lines))


def main() -> None:
    parser = argparse.ArgumentParser(description="Regenerate the tables of deprecations.")
    parser.add_argument("dialects", nargs="*", metavar="DIALECT", default=list(DIALECTS))
    parser.add_argument("--cache", type=Path, metavar="DIR")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        cache = (arguments.cache or Path(scratch)).resolve()
        cache.mkdir(parents=True, exist_ok=True)
        for dialect in map(DIALECTS.__getitem__, arguments.dialects):
            text = table_text(dialect.library(), dialect.releases, cache)
            Path(table_path(dialect.name)).write_text(text, "utf-8")


if __name__ == "__main__":
    main()
