"""Runs each entry point in an interpreter of its own, unless its result is known.

So a result rests only on the code that its run read, and on what its `Entry` gives. The exception
is a nested function, which needs its closure: its run goes on in the `_World` of the entry point
that last defined it, and rests on all that was read there.
"""

import ast
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cached_property

from kcheck.analysis.collector import Collector
from kcheck.dialects.driver import Driver, Entry
from kcheck.dialects.trail import Met
from kcheck.engine.entries import SCRIPT, Definition
from kcheck.options import Footprint, Traced


class Journal:
    """The entry points of one file."""

    def __init__(self, kept: Iterable[Traced] = ()) -> None:
        """What is `kept` from an earlier analysis must have read nothing that has changed."""
        self.kept = {traced.name: traced for traced in kept}
        self.used: dict[str, list[Traced]] = {}
        """By their names without the releases."""

    def all_used(self) -> tuple[Traced, ...]:
        return tuple(traced for each in self.used.values() for traced in each)


class _World:
    """An interpreter, which is made when one of its entry points has to be run."""

    def __init__(self, name: str) -> None:
        self.name = self.first = name
        """Those of all its entry points so far, and of the first."""
        self.pending: list[Entry] = []
        self.live: tuple[Driver, Collector] | None = None
        self.read: set[str] = set()

    def end(self) -> None:
        if self.live:
            self.live[0].dismantle()


class Tracer:
    def __init__(self, driver: Driver, releases: Sequence[str], journal: Journal) -> None:
        """`releases` are those that the driver is to cover, newest first."""
        self._driver = driver
        self._releases = releases
        self._journal = journal
        self._names = _unique_names(driver.definitions)
        self._closures: dict[Footprint, _World] = {}
        self._open: set[_World] = set()
        self._nested = {
            node
            for own, parents in driver.definitions
            if ast.FunctionDef in map(type, parents)
            for node in (own, *parents[1:])
        }

    def result(self, entry: Entry) -> Traced:
        if world := self._world_of(entry.definition):
            world.name += self._name(entry)
        else:
            world = _World(self._name(entry))
        world.pending.append(entry)
        # A run for newer releases may have stood for some of these as well.
        earlier = self._journal.used.setdefault(world.name, [])
        traced = next((one for one in earlier if self._releases[0] in one.releases), None)
        if traced is None:
            name = f"{' '.join(self._releases)} {self._driver.premises()}{world.name}"
            traced = self._journal.kept.get(name) or self._run(world, name)
            self._driver.ev.project.touched.update(traced.depends_on)
            earlier.append(traced)
        defined = [one for one in traced.footprints if one.kind == Met.DEFINED.value]
        self._closures.update(dict.fromkeys(defined, world))
        if defined:
            self._open.add(world)
        elif world not in self._open:
            world.end()
        return traced

    def end(self) -> None:
        for world in self._open:
            world.end()

    def _world_of(self, definition: Definition) -> _World | None:
        inside_out = (definition.node, *definition.parents[::-1])
        made = (Met.DEFINED.at(self._driver.module, n) for n in inside_out if n in self._nested)
        return next(filter(None, map(self._closures.get, made)), None)

    def _name(self, entry: Entry) -> str:
        parts = (self._spelt(part) for part in (entry.definition, *entry.given))
        return f"|{self._driver.package} {entry.action.__name__} {' '.join(parts)}"

    def _spelt(self, part: Definition | bool | str) -> str:
        if not isinstance(part, Definition):
            return repr(part)
        if part.node.name != SCRIPT:
            return self._names[part.node]
        return str([self._numbers.get(node) for node in part.node.body])

    @cached_property
    def _numbers(self) -> dict[ast.stmt, int]:
        """Of the top-level statements. A `pass` may come and go without any part being edited."""
        body = (node for node in self._driver.module.tree.body if type(node) is not ast.Pass)
        return {node: number for number, node in enumerate(body)}

    def _run(self, world: _World, name: str) -> Traced:
        """With the earlier entry points of its world, if their results were known."""
        project = self._driver.ev.project
        while world.pending:
            traced, read = project.with_reads(self._run_next, world, name)
            world.read.update(read)
        return traced._replace(depends_on=tuple(world.read))

    def _run_next(self, world: _World, name: str) -> Traced:
        entry = world.pending.pop(0)
        if world.live is None:
            twin = self._driver.twin()
            twin.release.cover(self._releases[1:], twin.ev.symbols)
            world.live = twin, Collector(twin, world.first)
        twin, collector = world.live
        before = dict(twin.ev.defined)
        self._read(entry.definition)
        twin.run(entry)
        traced = collector.take(name)
        defined = (n for n, made in twin.ev.defined.items() if made is not before.get(n))
        footprints = (Met.DEFINED.at(twin.module, n) for n in defined if n in self._nested)
        return traced._replace(footprints=(*traced.footprints, *footprints))

    def _read(self, definition: Definition) -> None:
        """A run is handed its definition, and so might not record that it depends on it."""
        module, path = self._driver.module, (*definition.parents, definition.node)
        module.reads.keys.add(module.key)
        if definition.node.name == SCRIPT:
            len(module.tree.body)
        module.bindings.get(path[0].name)
        for node in path:
            len(node.body)


def _unique_names(definitions: Iterable[Definition]) -> dict[ast.AST, str]:
    seen, names = Counter[str](), dict[ast.AST, str]()
    for definition in definitions:
        seen[name := definition.name] += 1
        names[definition.node] = f"{name}:{seen[name]}"
    return names
