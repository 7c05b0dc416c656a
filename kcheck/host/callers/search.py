"""Follows the condition of a fault from caller to caller, until each produces it or cannot.

At a call, the arguments take the place of the parameters. What is left is a condition on the
caller's own inputs, which is put to its callers in turn.
"""

import ast
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from enum import IntEnum, auto
from functools import cache, partial
from typing import NamedTuple

from kcheck.diagnostics.model import Span
from kcheck.engine.closures import Class, Function
from kcheck.engine.values import Value
from kcheck.host.callers.families import Family
from kcheck.host.callers.formula import Attribute, Formula, Given, Place, Term, Typed
from kcheck.host.callers.references import References, TooWide, Uses
from kcheck.host.callers.remainders import Inputs, Remainder, argument, flags_for_users, remainder
from kcheck.host.callers.semantics import HostSemantics, Vocabulary
from kcheck.host.callers.visibility import is_exported, is_public
from kcheck.host.callers.watching import Meeting, Target, Watch
from kcheck.logic.bdd import Exhausted
from kcheck.semantic import syntax
from kcheck.semantic.modules import Module
from kcheck.semantic.nodes import parameters
from kcheck.semantic.scopes import Scope, Site

_MAX_DETOURS = 2
"""Through functions that return the target, or pass their arguments on unnamed."""
FEW_FLAGS = 2
"""So many are likely to meet, unless a caller is seen to keep them apart."""
_SPARE_CALLS = 3
_STATEMENTS_PER_RUN = 250
"""A longer run counts as several."""
_MANY = 1_000


class Reach(IntEnum):
    """Whether callers get to a fault. That of several callers is the greatest of theirs."""

    RULED_OUT = auto()
    UNCALLED = auto()
    UNFOLLOWED = auto()
    """The flags are the project's to choose, but how it does was not worked out."""
    UNDECIDED = auto()
    """They come from outside."""
    PRODUCED = auto()


class Answer(NamedTuple):
    reach: Reach
    flags: int = _MANY
    """The fewest values that some call leaves open."""
    call: Span | None = None
    public: str | None = None
    """The public function whose parameters the flags come from."""


_RULED_OUT, _UNCALLED = Answer(Reach.RULED_OUT), Answer(Reach.UNCALLED)
_UNFOLLOWED, _UNDECIDED = Answer(Reach.UNFOLLOWED), Answer(Reach.UNDECIDED)


class _Question(NamedTuple):
    formula: Formula
    target: Target
    inputs: Inputs
    detours: set[tuple[Scope, Site]]
    """The functions that have been run for it, each with a reference that led there."""


class Search:
    def __init__(self, references: References, home: Module, vocabulary: Vocabulary) -> None:
        self.references = references
        self.runs_left = 0
        """Of callers. Those that are not run leave the answer undecided."""
        self.largest_caller = 0
        """In statements."""
        self._home, self._vocabulary = home, vocabulary
        self._family = cache(partial(Family, references))
        self._is_open_to_users = cache(self._is_public_and_plain)
        self._answers: dict[Formula, Answer] = {}
        self._asking: set[Formula] = set()

    def is_unused(self, function: Place) -> bool:
        scope = self.references.scope_at(function)
        with suppress(TooWide):
            uses = self._uses(scope) if scope else None
            return uses is not None and not (uses.sites or uses.is_dynamic or uses.exporters)
        return False

    def answer(self, formula: Formula) -> Answer:
        """Each source of the inputs is asked apart. One that rules the fault out is enough."""
        if formula in self._answers or formula in self._asking:
            return self._answers.get(formula, _RULED_OUT)  # a recursive call adds nothing
        self._asking.add(formula)
        found = _UNCALLED
        callers = [partial(self._ask_callers, formula, place) for place in formula.functions()]
        makers = [partial(self._ask_makers, formula, typed) for typed in formula.objects]
        questions = [*callers[:-1], *makers, *callers[-1:]]  # a nested function's are at hand
        for ask in questions:
            kept = 0 if ask is questions[-1] else max(self.runs_left, 0) // 3
            self.runs_left -= kept
            answer = _UNFOLLOWED
            with suppress(TooWide):
                answer = ask()
            self.runs_left = max(self.runs_left, 0) + kept
            found = _both(found, answer)
            if found.reach is Reach.RULED_OUT or (found.public and not found.call):
                break
        self._asking.remove(formula)
        if self.runs_left > 0 and not self._asking:
            self._answers[formula] = found
        return found

    def _ask_callers(self, formula: Formula, place: Place) -> Answer:
        scope = self.references.scope_at(place)
        if scope is None or type(scope.node) is not ast.FunctionDef:
            return _UNCALLED
        if self.runs_left <= 0:
            return _UNFOLLOWED
        if public := self._is_open_to_users(scope):
            with self._host() as host:
                if flags_for_users(host, formula, scope):
                    return Answer(Reach.PRODUCED, 0, None, scope.qualified_name)
        family = self._family(scope.parent) if _is_method(scope) else None
        question = _Question(formula, Target(scope, family), partial(argument, place), set())
        answer = self._ask(question, self._uses(scope))
        return _UNDECIDED if public and answer.reach is Reach.RULED_OUT else answer

    def _ask_makers(self, formula: Formula, typed: Typed) -> Answer:
        """Whatever an object goes through, it was made somewhere."""

        def is_part(term: Term) -> bool:
            return isinstance(term, Attribute | Given) and term.owner == typed.term

        scope = self.references.scope_at(typed.cls)
        if not scope or not any(map(is_part, formula.terms(of_flags=True))):
            return _UNCALLED
        if self.runs_left <= 0:
            return _UNFOLLOWED
        family = self._family(scope)
        if self._is_offered_as_option(formula, scope):
            return Answer(Reach.PRODUCED, 0, None, scope.qualified_name)

        def inputs(meeting: Meeting, term: Term) -> Value | None:
            if is_part(term) and family.is_changed(getattr(term, "name", "")):
                return meeting.host.ev.symbols.unknown()
            return meeting.instance if term == typed.term else None

        answer = self._ask(
            _Question(formula, Target(None, family), inputs, set()), family.instantiations
        )
        is_seen = family.instantiations.sites or answer.reach is Reach.RULED_OUT
        return answer if is_seen else _UNCALLED

    def _is_offered_as_option(self, formula: Formula, cls: Scope) -> bool:
        """Each option of an exported class should work, though not every combination need."""
        givens = (term for term in formula.terms(of_flags=True) if type(term) is Given)
        constructor = next((self.references.scope_at(term.constructor) for term in givens), None)
        if constructor and is_exported(cls, self.references):
            with self._host() as host:
                return flags_for_users(host, formula, constructor) == 1
        return False

    def _ask(self, question: _Question, uses: Uses) -> Answer:
        if not uses.sites and question.target.function:
            return _UNDECIDED if uses.is_dynamic else _UNCALLED

        found, spare = _RULED_OUT, _SPARE_CALLS
        for left in self._remainders(question, uses):
            if found.reach is Reach.UNDECIDED and found.flags <= FEW_FLAGS:
                spare -= 1  # The severity is settled, and only a call to show is still wanted.
                left = left and left._replace(formula=None)
            found = _nearest([found, self._conclude(left) if left else _UNDECIDED])
            if found.reach is Reach.PRODUCED or not spare:
                break
        is_cut_short = found.reach is Reach.UNDECIDED and self.runs_left < 0
        return found._replace(reach=Reach.UNFOLLOWED) if is_cut_short else found

    def _remainders(self, question: _Question, uses: Uses) -> Iterator[Remainder | None]:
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
            yield from (left and left._replace(call=None) for left in found)
            if within is not None and watch and watch.is_lost and target.name != "__call__":
                yield None

    def _conclude(self, left: Remainder) -> Answer:
        above = self.answer(left.formula) if left.formula else _UNDECIDED
        if above.reach is Reach.RULED_OUT:
            return above
        if not left.flags:
            return Answer(Reach.PRODUCED, 0, left.call)
        if above.reach is Reach.PRODUCED:
            return above._replace(call=above.call or left.call)
        if left.against_annotation:
            return _RULED_OUT
        is_unfollowed = above.reach is Reach.UNFOLLOWED or left.is_tied
        reach = Reach.UNFOLLOWED if is_unfollowed else Reach.UNDECIDED
        return Answer(reach, min(above.flags, left.flags))

    def _at_sites(
        self,
        question: _Question,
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
            left, watch = self._watch(question, own, through, partial(Watch.run, holder=holder))
            forwards = bool(watch and watch.forwards_unknown and left and _unpacks_parameter(holder))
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
        question: _Question,
        sites: Sequence[Site],
        through: tuple[ast.AST, ...],
        run: Callable[[Watch], None],
    ) -> tuple[list[Remainder | None], Watch | None]:
        found: list[Remainder | None] = []

        def report(meeting: Meeting) -> None:
            found.extend(filter(None, [remainder(question.formula, question.inputs, meeting)]))

        self.runs_left -= 1
        if self.runs_left >= 0:
            with self._host() as host:
                run(watch := Watch(host, question.target, sites, through, report))
                self.runs_left -= host.ev.steps // _STATEMENTS_PER_RUN
                return list(dict.fromkeys(found)), watch
        return [None], None

    @contextmanager
    def _host(self) -> Iterator[HostSemantics]:
        """An interpreter for one run, which is abandoned if its conditions grow too large."""
        host = HostSemantics(self.references, self._home, self._vocabulary, self._ever_has)
        with suppress(Exhausted, RecursionError):
            yield host
        host.ev.dismantle()

    def _handed_to(self, holder: Scope, sites: list[Site], forwards: bool) -> Uses | None:
        """The uses of a function that may return the target, or of the global that holds it."""
        if holder.parent is None:
            match list({_statement_of(site) for site in sites}):
                case [ast.Assign(targets=[ast.Name(name)]) | ast.AnnAssign(target=ast.Name(name))]:
                    return self.references.of_variable(holder, name)
            return None
        body = syntax.statements(getattr(holder.node, "body", []))
        if forwards or any(type(node) is ast.Return and node.value for node in body):
            return None if self._is_open_to_users(holder) else self._uses(holder)
        return None

    def _is_public_and_plain(self, function: Scope) -> bool:
        """Where the project calls what a DSL traces, or makes its object, those are the calls."""
        members, cls = [function], function.parent
        if cls and getattr(function.node, "name", None) == "__init__":
            members += (cls.enter(n) for n in cls.table.nested if type(n) is ast.FunctionDef)
        with self._host() as host:
            values = map(host.definition, members)
            if any(type(value) is Function and value.role for value in values):
                return False
        name = getattr(function.node, "name", "_")
        is_handed_out = _is_method(function) and name[0] != "_" and self._family(cls).is_returned
        return is_handed_out or is_public(function, self.references)

    def _uses(self, function: Scope) -> Uses:
        if not _is_method(function):
            return self.references.of(function)
        family, name = self._family(function.parent), getattr(function.node, "name", "")
        return family.instantiations if name == "__init__" else family.uses_of_method(name)

    def _ever_has(self, cls: Class, name: str) -> bool:
        scope = self.references.scope_at(Place.of(cls.scope.module, cls.node))
        return scope is None or self._family(scope).ever_has(name)


def _nearest(answers: Iterable[Answer]) -> Answer:
    """The one that comes nearest to producing the fault."""
    return max(answers, key=lambda answer: (answer.reach, -answer.flags))


def _both(first: Answer, second: Answer) -> Answer:
    """Of two sources of one fault's inputs, either of which may rule it out."""
    order = (Reach.RULED_OUT, Reach.PRODUCED, Reach.UNFOLLOWED, Reach.UNDECIDED, Reach.UNCALLED)
    found = min(first, second, key=lambda answer: order.index(answer.reach))
    return found._replace(flags=min(first.flags, second.flags))


def _by_holder(sites: Iterable[Site]) -> dict[Scope, list[Site]]:
    """By the `def`, `class` or module that they are in."""
    found: dict[Scope, list[Site]] = {}
    for site in dict.fromkeys(sites):
        holder = next(s for s in site.scope.outward() if not isinstance(s.node, ast.expr))
        found.setdefault(holder, []).append(site)
    return found


def _statement_of(site: Site) -> ast.AST:
    return next(outer.node for outer, _ in site.steps() if isinstance(outer.node, ast.stmt))


def _is_method(function: Scope) -> bool:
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
