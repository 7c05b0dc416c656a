"""Finds the calls of a function or a class, by running the code that refers to it."""

import ast
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import cache, partial

from kcheck.engine.closures import Class, Function, MethodKind
from kcheck.host.callers.families import Family
from kcheck.host.callers.formula import Formula, Place
from kcheck.host.callers.recordings import Recording
from kcheck.host.callers.references import References, Uses
from kcheck.host.callers.remainders import Inputs, Remainder, remainder
from kcheck.host.callers.semantics import HostSemantics, Vocabulary
from kcheck.host.callers.visibility import is_public
from kcheck.host.callers.watching import Meeting, Target, Watch
from kcheck.logic.bdd import Exhausted
from kcheck.semantic import syntax
from kcheck.semantic.modules import Module
from kcheck.semantic.nodes import parameters
from kcheck.semantic.scopes import Scope, Site

_MAX_DETOURS = 2
"""Through functions that return the target, or pass their arguments on unnamed."""
_STATEMENTS_PER_RUN = 100
"""A longer run counts as several."""
_RUNS_KEPT = 64
_WORTH_KEEPING = 40
"""In statements."""


@dataclass(frozen=True)
class Question:
    """What the calls of a target leave of a formula."""

    formula: Formula
    target: Target
    inputs: Inputs
    detours: set[tuple[Scope, Site]] = field(default_factory=set)
    """The functions that have been run for it, each with a reference that led there."""


class CallFinder:
    def __init__(self, references: References, home: Module, vocabulary: Vocabulary) -> None:
        self.references = references
        self.runs_left = 0
        """Of callers. Each that is not run may make any call."""
        self.largest_caller = 0
        """In statements."""
        self.family = cache(partial(Family, references))
        self.is_open_to_users = cache(self._is_public_and_plain)
        self._new_host = partial(HostSemantics, references, home, vocabulary, self._ever_has)
        self._kept: dict[object, tuple[Watch, Recording, int]] = {}

    def remainders(self, question: Question, uses: Uses) -> Iterator[Remainder | None]:
        """One for each call that may have the fault. None stands for any call at all."""
        target, files, is_lost = question.target, set(uses.files), uses.is_dynamic
        for left in self._at_sites(question, uses.sites, (), files):
            is_lost |= left is None
            yield from filter(None, [left])
        unseen: dict[Scope, set[str] | None] = {}
        if target.family and target.is_found_by_instances:
            unseen = dict.fromkeys(target.family.instantiated if is_lost else (), files)
            unseen |= dict.fromkeys(target.family.never_instantiated)  # they are for the users
        elif is_lost and target.function and not target.family:
            unseen = {target.function: files}
        if is_lost and not unseen:
            yield None
        for callee, within in unseen.items():
            runs_left, self.runs_left = self.runs_left, 1  # This one is never spared.
            call = partial(Watch.call_unseen, callee=callee, files=within)
            found, watch = self._watch(question, (), (), call)
            self.runs_left = runs_left
            yield from (
                left and left._replace(call=None, needs_unlikely_none=False) for left in found
            )
            if within is not None and watch and watch.is_lost and target.name != "__call__":
                yield None

    def _at_sites(
        self,
        question: Question,
        sites: Sequence[Site],
        through: tuple[ast.AST, ...],
        files: set[str],
    ) -> Iterator[Remainder | None]:
        """One for each call that may have the fault, and None for one that was not seen.

        The files that the search passes through are added to `files`.
        """
        for holder, own in _by_holder(sites).items():
            if through and (holder, own[0]) in question.detours:
                continue
            question.detours.add((holder, own[0]))
            if not self._can_run(holder):
                yield None
                continue
            run = partial(Watch.run, holder=holder)
            left, watch = self._watch(question, own, through, run, holder)
            forwards = bool(
                watch and watch.forwards_unknown and left and _unpacks_parameter(holder)
            )
            if watch and (watch.is_lost or forwards) and len(through) < _MAX_DETOURS:
                further = self._handed_to(holder, own, forwards)
                if further and further.sites and not further.is_dynamic:
                    files |= further.files
                    yield from () if forwards else left
                    yield from self._at_sites(
                        question, further.sites, (*through, holder.node), files
                    )
                    continue
            yield from left
            yield from [None] * bool(watch and watch.is_lost)

    def _can_run(self, holder: Scope) -> bool:
        if type(holder.node) is ast.FunctionDef:
            return syntax.size(holder.module, holder.node) <= self.largest_caller
        return holder.parent is None

    def _watch(
        self,
        question: Question,
        sites: Sequence[Site],
        through: tuple[ast.AST, ...],
        run: Callable[[Watch], None],
        holder: Scope | None = None,
    ) -> tuple[list[Remainder | None], Watch | None]:
        """A long run of a `holder` is kept. To replay it counts as much as to run it."""
        found: list[Remainder | None] = []
        key, recording = (holder, question.target, *sites, *through), Recording()

        def report(meeting: Meeting) -> None:
            found.extend(filter(None, [remainder(question.formula, question.inputs, meeting)]))

        def record(meeting: Meeting) -> None:
            recording.add(meeting)
            report(meeting)

        self.runs_left -= 1
        if self.runs_left < 0:
            return [None], None
        with suppress(Exhausted, RecursionError):
            if key in self._kept:
                watch, recording, cost = self._kept[key]
                recording.replay(watch, report)
            else:
                host = self._new_host()
                run(watch := Watch(host, question.target, sites, through, record))
                cost = host.ev.steps // _STATEMENTS_PER_RUN
                is_dear = host.ev.steps >= _WORTH_KEEPING and len(self._kept) < _RUNS_KEPT
                if holder and is_dear and recording.is_intact:
                    self._kept[key] = watch, recording, cost
                else:
                    host.ev.dismantle()
            self.runs_left -= cost
            return list(dict.fromkeys(found)), watch
        return [None], None

    @contextmanager
    def host(self) -> Iterator[HostSemantics]:
        """An interpreter for one run, which is abandoned if its conditions grow too large."""
        host = self._new_host()
        with suppress(Exhausted, RecursionError):
            yield host
        host.ev.dismantle()

    def close(self) -> None:
        for watch, _, _ in self._kept.values():
            watch.ev.dismantle()
        self._kept.clear()

    def _handed_to(self, holder: Scope, sites: list[Site], forwards: bool) -> Uses | None:
        """The uses of a function that may return the target, or of the global that holds it."""
        if holder.parent is None:
            match list({_statement_of(site) for site in sites}):
                case [ast.Assign(targets=[ast.Name(name)]) | ast.AnnAssign(target=ast.Name(name))]:
                    return self.references.of_variable(holder, name)
            return None
        body = syntax.statements(getattr(holder.node, "body", []))
        if forwards or any(type(node) is ast.Return and node.value for node in body):
            return None if self.is_open_to_users(holder) else self.uses(holder)
        return None

    def _is_public_and_plain(self, definition: Scope) -> bool:
        """Where the project calls what a DSL traces, or makes its object, those are the calls."""
        name, outer = getattr(definition.node, "name", "_"), definition.parent
        cls = (
            definition
            if type(definition.node) is ast.ClassDef
            else outer
            if name == "__init__"
            else None
        )
        methods = (
            [cls.enter(n) for n in cls.table.nested if type(n) is ast.FunctionDef] if cls else []
        )
        takes_instance = False
        with self.host() as host:
            own, *others = map(host.definition, (definition, *methods))
            if any(type(value) is Function and value.role for value in (own, *others)):
                return False
            takes_instance = type(own) is Function and own.binding is MethodKind.INSTANCE
        if takes_instance and is_method(definition) and name[0] != "_":
            if self.family(outer).is_returned:
                return True
        return is_public(definition, self.references)

    def uses(self, function: Scope) -> Uses:
        if not is_method(function):
            return self.references.of(function)
        family, name = self.family(function.parent), getattr(function.node, "name", "")
        return family.instantiations if name == "__init__" else family.uses_of_method(name)

    def _ever_has(self, cls: Class, name: str) -> bool:
        scope = self.references.scope_at(Place.of(cls.scope.module, cls.node))
        return scope is None or self.family(scope).ever_has(name)


def _by_holder(sites: Iterable[Site]) -> dict[Scope, list[Site]]:
    """By the `def`, `class` or module that they are in."""
    found: dict[Scope, list[Site]] = {}
    for site in dict.fromkeys(sites):
        holder = next(s for s in site.scope.outward() if not isinstance(s.node, ast.expr))
        found.setdefault(holder, []).append(site)
    return found


def _statement_of(site: Site) -> ast.AST:
    return next(outer.node for outer, _ in site.steps() if isinstance(outer.node, ast.stmt))


def is_method(function: Scope) -> bool:
    return function.parent is not None and type(function.parent.node) is ast.ClassDef


def _unpacks_parameter(function: Scope) -> bool:
    """Whether a function unpacks one of its parameters in a call."""
    node = function.node
    own = {arg.arg for arg in parameters(node)} if type(node) is ast.FunctionDef else set()
    for call in function.table.calls:
        unpacked = [arg.value for arg in call.args if type(arg) is ast.Starred]
        unpacked += (keyword.value for keyword in call.keywords if keyword.arg is None)
        if any(syntax.first_name(part) in own for part in unpacked):
            return True
    return False
