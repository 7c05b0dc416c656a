"""Follows the condition of a fault from caller to caller, until each produces it or cannot.

At a call, the arguments take the place of the parameters. What is left is a condition on the
caller's own inputs, which is put to its callers in turn.
"""

import ast
from collections.abc import Iterable
from contextlib import suppress
from enum import IntEnum, auto
from functools import partial
from typing import NamedTuple

from kcheck.diagnostics.model import Span
from kcheck.engine.closures import Function
from kcheck.engine.python import calls
from kcheck.engine.values import Value
from kcheck.host.callers.finder import CallFinder, Question, is_method
from kcheck.host.callers.formula import Attribute, Formula, Given, Parameter, Place, Term, Typed
from kcheck.host.callers.references import TooWide, Uses
from kcheck.host.callers.remainders import Remainder, argument, flags_for_users
from kcheck.host.callers.visibility import is_exported
from kcheck.host.callers.watching import Meeting, Target
from kcheck.semantic.scopes import Scope

FEW_FLAGS = 2
"""So many are likely to meet, unless a caller is seen to keep them apart."""
_SPARE_CALLS = 3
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


class Search:
    def __init__(self, finder: CallFinder) -> None:
        self.finder = finder
        self.references = finder.references
        self._answers: dict[Formula, Answer] = {}
        self._asking: set[Formula] = set()

    def is_unused(self, function: Place) -> bool:
        scope = self.references.scope_at(function)
        with suppress(TooWide):
            uses = self.finder.uses(scope) if scope else None
            return uses is not None and not (uses.sites or uses.is_dynamic or uses.exporters)
        return False

    def is_never_none(self, parameter: Parameter, fault: Span) -> bool:
        """Whether it is declared as something else, and only a helper in another module, which has
        callers of its own, allows for None."""
        scope = self.references.scope_at(parameter.function)
        if scope and scope.module.path != fault.path:
            with self.finder.host() as host:
                if type(function := host.definition(scope)) is Function:
                    return not calls.may_be_none(host.ev, function, parameter.name)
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
            kept = 0 if ask is questions[-1] else max(self.finder.runs_left, 0) // 3
            self.finder.runs_left -= kept
            answer = _UNFOLLOWED
            with suppress(TooWide):
                answer = ask()
            self.finder.runs_left = max(self.finder.runs_left, 0) + kept
            found = _both(found, answer)
            if found.reach is Reach.RULED_OUT or (found.public and not found.call):
                break
        self._asking.remove(formula)
        if self.finder.runs_left > 0 and not self._asking:
            self._answers[formula] = found
        return found

    def _ask_callers(self, formula: Formula, place: Place) -> Answer:
        scope = self.references.scope_at(place)
        if scope is None or type(scope.node) is not ast.FunctionDef:
            return _UNCALLED
        if self.finder.runs_left <= 0:
            return _UNFOLLOWED
        if public := self.finder.is_open_to_users(scope):
            with self.finder.host() as host:
                if flags_for_users(host, formula, scope):
                    return Answer(Reach.PRODUCED, 0, None, scope.qualified_name)
        family = self.finder.family(scope.parent) if is_method(scope) else None
        question = Question(formula, Target(scope, family), partial(argument, place))
        answer = self._ask(question, self.finder.uses(scope))
        return _UNDECIDED if public and answer.reach is Reach.RULED_OUT else answer

    def _ask_makers(self, formula: Formula, typed: Typed) -> Answer:
        """Whatever an object goes through, it was made somewhere."""

        def is_part(term: Term) -> bool:
            return isinstance(term, Attribute | Given) and term.owner == typed.term

        scope = self.references.scope_at(typed.cls)
        if not scope or not any(map(is_part, formula.terms(of_flags=True))):
            return _UNCALLED
        if self.finder.runs_left <= 0:
            return _UNFOLLOWED
        family = self.finder.family(scope)
        if self._is_offered_as_option(formula, scope):
            return Answer(Reach.PRODUCED, 0, None, scope.qualified_name)

        def inputs(meeting: Meeting, term: Term) -> Value | None:
            if is_part(term) and family.is_changed(getattr(term, "name", "")):
                return meeting.host.ev.symbols.unknown()
            return meeting.instance if term == typed.term else None

        answer = self._ask(Question(formula, Target(None, family), inputs), family.instantiations)
        if answer.reach is Reach.RULED_OUT and self.finder.is_open_to_users(scope):
            return _UNDECIDED
        is_seen = family.instantiations.sites or answer.reach is Reach.RULED_OUT
        return answer if is_seen else _UNCALLED

    def _is_offered_as_option(self, formula: Formula, cls: Scope) -> bool:
        """Each option of an exported class should work, though not every combination need."""
        givens = (term for term in formula.terms(of_flags=True) if type(term) is Given)
        constructor = next((self.references.scope_at(term.constructor) for term in givens), None)
        if constructor and is_exported(cls, self.references):
            with self.finder.host() as host:
                return flags_for_users(host, formula, constructor) == 1
        return False

    def _ask(self, question: Question, uses: Uses) -> Answer:
        if not uses.sites and question.target.function:
            return _UNDECIDED if uses.is_dynamic else _UNCALLED

        found, spare = _RULED_OUT, _SPARE_CALLS
        for left in self.finder.remainders(question, uses):
            if found.reach is Reach.UNDECIDED and found.flags <= FEW_FLAGS:
                spare -= 1  # The severity is settled, and only a call to show is still wanted.
                left = left and left._replace(formula=None)
            found = _nearest([found, self._conclude(left) if left else _UNDECIDED])
            if found.reach is Reach.PRODUCED or not spare:
                break
        is_cut_short = found.reach is Reach.UNDECIDED and self.finder.runs_left < 0
        return found._replace(reach=Reach.UNFOLLOWED) if is_cut_short else found

    def _conclude(self, left: Remainder) -> Answer:
        above = self.answer(left.formula) if left.formula else _UNDECIDED
        if above.reach is Reach.RULED_OUT:
            return above
        if not left.flags:
            return Answer(Reach.PRODUCED, 0, left.call)
        if above.reach is Reach.PRODUCED:
            return above._replace(call=above.call or left.call)
        if left.needs_unlikely_none:
            return _RULED_OUT
        is_unfollowed = above.reach is Reach.UNFOLLOWED or left.is_tied
        reach = Reach.UNFOLLOWED if is_unfollowed else Reach.UNDECIDED
        return Answer(reach, min(above.flags, left.flags))


def _nearest(answers: Iterable[Answer]) -> Answer:
    """The one that comes nearest to producing the fault."""
    return max(answers, key=lambda answer: (answer.reach, -answer.flags))


def _both(first: Answer, second: Answer) -> Answer:
    """Of two sources of one fault's inputs, either of which may rule it out."""
    order = (Reach.RULED_OUT, Reach.PRODUCED, Reach.UNFOLLOWED, Reach.UNDECIDED, Reach.UNCALLED)
    found = min(first, second, key=lambda answer: order.index(answer.reach))
    return found._replace(flags=min(first.flags, second.flags))
