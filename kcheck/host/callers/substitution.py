"""What a `Formula` comes to when its inputs are the values that a caller has."""

import ast
import json
from collections.abc import Callable

from kcheck.engine.arguments import Call
from kcheck.engine.closures import Class
from kcheck.engine.python import choices, comparisons, constants, objects, operators, subscripts
from kcheck.engine.values import LIST, TUPLE, Arms, Const, NoneValue, Sym, Value
from kcheck.host.callers.formula import (
    Attribute,
    Constant,
    Decision,
    Formula,
    Given,
    Named,
    Operation,
    Place,
    Selection,
    Term,
)
from kcheck.host.callers.semantics import HostSemantics
from kcheck.logic.atoms import UNTRACKED_INPUT, Test
from kcheck.logic.bdd import FALSE, TRUE, Cond

_COMPARISONS = {"==": "Eq", "<": "Lt", "<=": "LtE", "is": "Is", "in": "In"}
_BUILTINS = ("abs", "bool", "float", "int", "isinstance", "len", "max", "min")
_SEQUENCES = {"tuple": TUPLE, "list": LIST}
OPERATIONS = frozenset({*constants.ARITHMETIC, *_COMPARISONS, *_BUILTINS, *_SEQUENCES, "[]"})
"""The operators of the interpreter's terms that can be applied to other operands."""

_NODE = ast.parse("value[index]", mode="eval").body
"""Stands where the interpreter wants an expression to blame or to quote."""


class Substitution:
    def __init__(
        self, host: HostSemantics, formula: Formula, known: Callable[[Term], Value | None]
    ) -> None:
        """`known` has the first say on every term."""
        self.ev, self.host = host.ev, host
        self.formula = formula
        self._known = known
        self._values: dict[Term, Value] = {}
        self._conditions: dict[int, Cond] = {0: FALSE, 1: TRUE}

    def condition(self, number: int) -> Cond:
        if number not in self._conditions:
            logic, decision = self.ev.logic, self.formula.decisions[number - 2]
            test = self._test(decision)
            if_true = self.condition(decision.if_true) if test != FALSE else FALSE
            if_false = self.condition(decision.if_false) if test != TRUE else FALSE
            found = logic.choose(test, if_true, if_false)
            if void := self._void(decision.subject):  # The test is not made, so it cannot decide.
                anyhow = logic.both(*map(self.condition, (decision.if_true, decision.if_false)))
                found = logic.choose(void, anyhow, found)
            self._conditions[number] = found
        return self._conditions[number]

    def value(self, term: Term) -> Value:
        if term not in self._values:
            found = self._known(term) or self._evaluate(term)
            self._values[term] = self.ev.read(found, _NODE) if found else self.ev.symbols.unknown()
        return self._values[term]

    def _void(self, term: Term) -> Cond:
        """When a term is an attribute of what the caller gives as None."""
        found = FALSE
        while isinstance(term, Attribute | Given):
            term = term.owner
            for cond, arm in self.ev.arms(self.value(term)):
                found = self.ev.logic.either(found, cond if type(arm) is NoneValue else FALSE)
        return found

    def _test(self, decision: Decision) -> Cond:
        ev, subject, test = self.ev, self.value(decision.subject), Test[decision.test]
        if decision.operand is None:
            if test is Test.IS_NONE:
                return ev.symbols.is_none(subject)
            return ev.symbols.truth(subject, _NODE)
        operand = self.value(decision.operand)
        # `x > 0` is held as `not x < 1`, which says nothing of a fraction.
        if test is Test.BELOW and choices.kind_of(subject) == "float":
            if type(subject) is not Const or not subject.value.is_integer():
                subject = ev.symbols.term("rounded", (subject,), _NODE)
        return ev.symbols.truth(self._apply(test.value, [subject, operand]), _NODE)

    def _evaluate(self, term: Term) -> Value | None:
        ev = self.ev
        match term:
            case Constant(spelling):
                value = json.loads(spelling)
                return ev.none(_NODE) if value is None else ev.symbols.const(value)
            case Named(None, name):
                return ev.external(name)
            case Named(Place() as place, name):
                scope = self.host.references.scope_at(place)
                found = self.host.definition(scope) if scope else None
                if name and type(found) is Class:
                    return objects.attribute(ev, found, name, _NODE)
                return None if name else found
            case Attribute(owner, name):
                return self._each(owner, lambda arm: objects.attribute(ev, arm, name, _NODE))
            case Given(owner):
                return self._each(owner, lambda arm: self.host.given(arm, term))
            case Operation(name, operands):
                return self._apply(name, [self.value(operand) for operand in operands])
            case Selection(conditions, operands):
                arms = zip(map(self.condition, conditions), operands, strict=True)
                return self._one_of([(cond, self.value(arm)) for cond, arm in arms if cond])
        return None

    def _one_of(self, arms: Arms) -> Value:
        """Of too many values the interpreter keeps none, so no test on it is a free choice."""
        found = self.ev.merge(arms, _NODE)
        if type(found) is Sym and found.kind != "bool" and all(found is not arm for _, arm in arms):
            return self.ev.symbols.term("itself", (found,), _NODE, sources=UNTRACKED_INPUT)
        return found

    def _each(self, owner: Term, part_of: Callable[[Value], Value | None]) -> Value:
        def part(arm: Value) -> Value:
            found = None if type(arm) is NoneValue else part_of(arm)
            return found or self.ev.symbols.unknown()

        return choices.each(self.ev, self.value(owner), _NODE, part)

    def _apply(self, name: str, operands: list[Value]) -> Value:
        ev = self.ev
        if name in _SEQUENCES:
            return ev.seq(_SEQUENCES[name], operands)
        if name in _BUILTINS:
            return ev.call(ev.external(f"builtins.{name}"), Call(_NODE, operands, {}))
        if len(operands) != 2:
            return ev.symbols.unknown()
        left, right = operands
        if name in _COMPARISONS:
            return comparisons.compare(ev, _COMPARISONS[name], left, right, _NODE)
        if name == "[]":
            assert isinstance(_NODE, ast.Subscript)
            return subscripts.load(ev, left, right, _NODE)
        return operators.binary(ev, name, left, right, _NODE)
