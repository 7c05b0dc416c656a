"""From the conditions of a run to a `Formula` over the inputs that callers decide."""

import json
from functools import lru_cache

from kcheck.engine.closures import Class, Frame, Function, Instance, Member
from kcheck.engine.python.interpreter import Interpreter
from kcheck.engine.values import TUPLE, Choice, Const, External, NoneValue, Seq, Sym, Value
from kcheck.host.callers.formula import (
    Attribute,
    Constant,
    Decision,
    Formula,
    Given,
    Named,
    Opaque,
    Operation,
    Parameter,
    Place,
    Selection,
    Term,
    Typed,
    parts_of,
)
from kcheck.host.callers.substitution import OPERATIONS
from kcheck.logic.atoms import UNTRACKED_INPUT, Test
from kcheck.logic.bdd import FALSE, TRUE, Cond, Exhausted, members
from kcheck.logic.feasibility import Judge

_MAX_DEPTH = 8
_MAX_DECISIONS = 300
_MOST_OTHER_TESTS = (10, 0)
"""Beside those of the flags: at first, and if the formula is then too large."""


class Exporter:
    def __init__(self, ev: Interpreter, judge: Judge[Sym]) -> None:
        self.ev = ev
        self.judge = judge

    def has_inputs(self, cond: Cond) -> bool:
        tests = self.ev.logic.support[self.judge.expanded(cond)]
        return _Writer(self).opaque_tests(tests) != tests

    def needs_unlikely_none(self, cond: Cond) -> bool:
        """Whether it takes None for a parameter that is declared as something else, or from code
        that was not followed."""
        ev, likely = self.ev, TRUE
        for index in members(ev.logic.support[cond]):
            atom = ev.symbols.atoms[index]
            source = ev.interned.parameters.get(atom.subject)
            is_unlikely = (
                not source.may_be_none if source else atom.subject.sources & UNTRACKED_INPUT
            )
            if atom.test is Test.IS_NONE and is_unlikely:
                likely = ev.logic.without(likely, ev.logic.variable(index))
        return not ev.logic.simplify(cond, likely)

    def formula(self, flags: Cond, when: Cond, frame: Frame) -> Formula | None:
        """For a fault that `flags` bring about, and that shows under `when` in `frame`. None if the
        conditions are too involved."""
        logic, judge = self.ev.logic, self.judge
        *_, entry = None, *filter(None, (outer.function for outer in frame.outwards()))
        closure = Place(*entry.position) if entry and entry.scope.frame else None
        try:
            flags, when = judge.expanded(flags), judge.expanded(when)
            context = judge.allowed(when)
            survey = _Writer(self)
            opaque = survey.opaque_tests(logic.support[context] | logic.support[flags])
            if not logic.support[flags] & ~opaque:
                flags = logic.both(flags, logic.possibly(when, opaque))
            others = logic.support[context] & ~opaque & ~logic.support[flags]
            ranked = self._nearest_first(others, flags, when)
            for most in _MOST_OTHER_TESTS:
                writer = _Writer(self)
                kept = logic.support[flags] | sum(1 << index for index in ranked[:most])
                roots = writer.condition(flags), writer.condition(logic.possibly(context, ~kept))
                if len(writer.decisions) <= _MAX_DECISIONS:
                    return Formula(tuple(writer.decisions), *roots, tuple(writer.objects), closure)
        except Exhausted:
            logic.renew()
        return None

    def _nearest_first(self, tests: int, flags: Cond, when: Cond) -> list[int]:
        """Those on the path come first, then those of the flags' inputs, and then the latest."""
        symbols = self.ev.symbols
        on_path, sources = self.ev.logic.support[when], symbols.sources_of(flags)

        def nearness(index: int) -> tuple[int, bool, int]:
            return on_path >> index & 1, bool(symbols.atoms[index].subject.sources & sources), index

        return sorted(members(tests), key=nearness, reverse=True)


@lru_cache(typed=True)
def _constant(value: float | str) -> Constant:
    return Constant(json.dumps(value))


class _Writer:
    def __init__(self, exporter: Exporter) -> None:
        self.ev = exporter.ev
        self.exporter = exporter
        self.decisions: list[Decision] = []
        self.objects: dict[Typed, None] = {}
        self._conditions: dict[Cond, int] = {FALSE: 0, TRUE: 1}
        self._terms: dict[object, Term] = {}
        self._depth = 0

    def opaque_tests(self, tests: int) -> int:
        """Those of a set of tests that no caller bears on."""
        found = 0
        for index in members(tests):
            parts = parts_of(self.term(self.ev.symbols.atoms[index].subject))
            if not any(type(part) is Parameter or type(part) is Selection for part in parts):
                found |= 1 << index
        return found

    def condition(self, cond: Cond) -> int:
        if cond not in self._conditions:
            index, low, high = self.ev.logic.top(cond)
            atom = self.ev.symbols.atoms[index]
            operand = None if atom.operand is None else self.term(atom.operand)
            subject = self.term(atom.subject)
            arms = self.condition(low), self.condition(high)
            self.decisions.append(Decision(subject, atom.test.name, operand, *arms))
            self._conditions[cond] = len(self.decisions) + 1
        return self._conditions[cond]

    def term(self, value: object) -> Term:
        if type(value) is Const:
            value = value.value
        if isinstance(value, int | float | str):
            return _constant(value)
        if value not in self._terms:
            self._depth += 1
            found = self._describe(value) if self._depth <= _MAX_DEPTH else None
            self._depth -= 1
            self._terms[value] = found or Opaque(len(self._terms))
        return self._terms[value]

    def _describe(self, value: object) -> Term | None:
        if type(value) is Sym:
            found = self._symbol(value)
            cls = self.ev.interned.instances.get(value)
            if found and cls and isinstance(found, Parameter | Given | Attribute):
                self.objects[Typed(found, Place.of(cls.scope.module, cls.node))] = None
            return found
        if type(value) is NoneValue:
            return Constant("null")
        if type(value) is External:
            return Named(None, value.name)
        if isinstance(value, Class | Function):
            return Named(Place.of(value.scope.module, value.node), "")
        if type(value) is Member:
            return Named(Place.of(value.cls.scope.module, value.cls.node), value.name)
        if type(value) is Choice:
            conditions = [self._expanded(cond) for cond, _ in value.arms]
            return Selection(tuple(conditions), tuple(self.term(arm) for _, arm in value.arms))
        if type(value) is Seq and value.kind is TUPLE and not value.open:
            return Operation("tuple", tuple(map(self.term, value.items)))
        if type(value) is Instance and value.stands_for:
            return self.term(value.stands_for)
        if isinstance(value, Value) and value.declared_input:
            return self.term(value.declared_input)
        return None

    def _symbol(self, value: Sym) -> Term | None:
        if source := self.ev.interned.parameters.get(value):
            place = Place(*source.function)
            if source.constructs is None:
                return Parameter(place, source.name)
            return Given(self.term(source.constructs), place, source.name)
        match self.ev.symbols.recipe(value):
            case (Sym() as owner, str(name)):
                return Attribute(self.term(owner), name)
            case (None,):
                return Constant("null")
            case ("one of" | "itself", only):
                return self.term(only)
            case (str(name), *operands) if name in OPERATIONS:
                return Operation(name, tuple(map(self.term, operands)))
        if value.definition is not None:
            holds = self._expanded(value.definition)
            fails = self._expanded(self.ev.logic.negate(value.definition))
            return Selection((holds, fails), (Constant("true"), Constant("false")))
        return None

    def _expanded(self, cond: Cond) -> int:
        return self.condition(self.exporter.judge.expanded(cond))
