"""Identities for unknown values, and the tests on them that conditions are made of."""

import ast
from collections.abc import Hashable, Iterable
from itertools import islice

from kcheck.engine.closures import Instance, Member
from kcheck.engine.values import (
    ITERATOR,
    STATIC,
    TUPLE,
    UNKNOWN,
    Choice,
    Const,
    External,
    Map,
    NoneValue,
    Range,
    Seq,
    Stage,
    Staged,
    Sym,
    Value,
)
from kcheck.logic.atoms import FIRST_INPUT, UNTRACKED_INPUT, Atoms, Test
from kcheck.logic.bdd import FALSE, TRUE, Cond, Logic

_MAX_TESTS_IN_FLAG = 8


class Symbols:
    def __init__(self, logic: Logic) -> None:
        self.logic = logic
        self.atoms = Atoms[Sym](logic)
        self.terms: dict[Hashable, Sym] = {}
        self._recipes: dict[Sym, Hashable] = {}
        self._indexed = 0
        """How many of the terms those cover."""
        self._constants: dict[tuple[type, object], Const] = {}
        self._flags: dict[tuple[Cond, Stage], Sym] = {}
        self._next_source = FIRST_INPUT
        self.true = self.const(True)
        self.false = self.const(False)

    def const(self, value: object) -> Const:
        key = (type(value), value)
        found = self._constants.get(key)
        if found is None:
            found = self._constants[key] = Const(value)
        return found

    def input(self, text: str | ast.AST, stage: Stage = UNKNOWN, kind: str | None = None) -> Sym:
        """A new value that depends on no other."""
        made = Sym(stage, self._next_source, text)
        self._next_source <<= 1
        made.free = True
        made.kind = kind
        return made

    def unknown(self, text: str | ast.AST = "?", stage: Stage = UNKNOWN) -> Sym:
        """A new value about which nothing is known."""
        return Sym(stage, UNTRACKED_INPUT, text)

    def term(
        self,
        operator: Hashable,
        operands: Iterable[Value],
        node: str | ast.AST,
        kind: str | None = None,
        stage: Stage | None = None,
        sources: int = 0,
    ) -> Sym:
        """The result of a computation. The same one on the same operands is the same value."""
        held: list[Value] = []
        versions: tuple[int, ...] = ()
        greatest: Stage = STATIC
        for operand in operands:
            if type(operand) is Seq or type(operand) is NoneValue or type(operand) is Range:
                operand = self.symbol(operand, node)
            elif type(operand) is Map or type(operand) is Instance:
                versions += (operand.version,)
            held.append(operand)
            sources |= operand.sources
            if operand.stage > greatest:
                greatest = operand.stage
        key = operator, *held, *versions
        found = self.terms.get(key)
        if found is None:
            stage = min(greatest, UNKNOWN) if stage is None else stage
            found = self.terms[key] = Sym(stage, sources, node)
            found.operator, found.operands = operator, tuple(held)
            if kind:
                found.kind = kind
                found.nullable = False
        return found

    def recipe(self, value: Sym) -> Hashable:
        """The operator and operands of a term; the owner and name of an attribute."""
        if fresh := len(self.terms) - self._indexed:
            newest = [*islice(reversed(self.terms.items()), fresh)]
            self._recipes.update((made, key) for key, made in reversed(newest))
            self._indexed += fresh
        return self._recipes.get(value)

    def symbol(self, value: Value, node: str | ast.AST) -> Sym:
        """A `Sym` that stands for any value."""
        if type(value) is Sym:
            return value
        if value.declared_input:
            return value.declared_input
        if type(value) is NoneValue:
            return self.term(None, (), "None")
        if type(value) is Range:
            return self.term(value.maker, value.bounds, node)
        if type(value) is Seq and value.kind is TUPLE and not value.open:
            return self.term("tuple", value.items, node)
        if type(value) is Seq:
            if value.open or value.consumed or any(type(i) is not Const for i in value.items):
                state = value, value.version, len(value.items)
                return self.term(state, (), node, None, UNKNOWN, UNTRACKED_INPUT)
            return self.term(value.kind, value.items, node)
        untracked = isinstance(value, (Instance, Map, External))
        return self.term("itself", (value,), node, sources=UNTRACKED_INPUT * untracked)

    def attribute(self, owner: Sym, name: str, node: str | ast.AST, own: bool = False) -> Sym:
        """An attribute of an unknown object. Those of an input are inputs themselves, but one may
        follow from another unless it is known to be a field that is set on its `own`."""
        found = self.terms.get((owner, name))
        if found is None:
            if owner.free:
                found = self.input(node, owner.stage)
                found.sibling_sources = owner.sibling_sources | (
                    0 if own else self.attribute(owner, "", node, True).sources
                )
                found.sources |= found.sibling_sources
            else:
                found = Sym(owner.stage, owner.sources, node)
            self.terms[owner, name] = found
        return found

    def overwrite(self, owner: Sym, name: str, node: ast.AST) -> None:
        """An attribute of an unknown object has been assigned, and is another value from now on."""
        if earlier := self.terms.get((owner, name)):
            self._recipes.pop(earlier, None)
        made = self.terms[owner, name] = self.unknown(node)
        self._recipes[made] = owner, name

    def atom(self, subject: Sym, test: Test, operand: Value | None = None) -> Cond:
        if type(operand) is Member and operand.plain:
            self.atoms.numbers[operand] = operand.plain.value
        return self.atoms.holds(subject, test, operand.value if type(operand) is Const else operand)

    def sources_of(self, cond: Cond) -> int:
        return self.atoms.sources_of(cond)

    def flag(self, cond: Cond, node: str | ast.AST, stage: Stage = STATIC) -> Value:
        """The bool that is true under `cond`."""
        if cond <= TRUE:
            return self.true if cond else self.false
        found = self._flags.get((cond, stage))
        if found is None:
            found = self._flags[cond, stage] = Sym(stage, self.sources_of(cond), node)
            found.kind, found.definition = "bool", cond
            found.nullable = False
            if self.logic.support[cond].bit_count() <= _MAX_TESTS_IN_FLAG:
                found.cond = cond
        return found

    def bounded(self, cond: Cond, node: str | ast.AST) -> Cond:
        """`cond`, or a single test that stands for it if it is too involved to work with."""
        if self.logic.support[cond].bit_count() <= _MAX_TESTS_IN_FLAG:
            return cond
        return self.stand_in(cond, node)

    def stand_in(self, cond: Cond, node: str | ast.AST) -> Cond:
        made = self.term(cond, (), node, "bool", STATIC, self.sources_of(cond) | UNTRACKED_INPUT)
        made.definition = cond
        return self.atom(made, Test.TRUE)

    def truth(self, value: Value, node: str | ast.AST) -> Cond:
        """When a value is true. Whether Python may ask that is the caller's concern."""
        if type(value) is Sym:
            if value.cond is None:
                value.cond = self.atom(value, Test.TRUE)
            return value.cond
        if type(value) is Const:
            return TRUE if value.value else FALSE
        if type(value) is NoneValue:
            return FALSE
        if type(value) is Choice:
            return self.bounded(self.truth_in_full(value, node), node)
        if isinstance(value, Staged) and value.constant and not value.stage:
            return self.truth(value.constant, node)
        if type(value) is Member and value.plain:
            return self.truth(value.plain, node)
        if type(value) is Seq and value.kind is ITERATOR:
            return TRUE
        if isinstance(value, (Seq, Map)) and not value.open:
            return TRUE if value.items else FALSE
        if (
            isinstance(value, Instance)
            and not value.cls.foreign
            and not any(
                "__bool__" in cls.bindings or "__len__" in cls.bindings for cls in value.cls.mro
            )
        ):
            return self.logic.negate(self.is_none(value))
        return self.truth(self.symbol(value, node), node)

    def truth_in_full(self, value: Choice, node: str | ast.AST) -> Cond:
        found = FALSE
        for cond, arm in value.arms:
            found = self.logic.either(found, self.logic.both(cond, self.truth(arm, node)))
        return found

    def is_none(self, value: Value) -> Cond:
        if type(value) is NoneValue:
            return TRUE
        if type(value) is Sym:
            return self.atom(value, Test.IS_NONE) if value.nullable else FALSE
        if type(value) is Choice:
            found = FALSE
            for cond, arm in value.arms:
                found = self.logic.either(found, self.logic.both(cond, self.is_none(arm)))
            return found
        return self.is_none(value.declared_input) if value.declared_input else FALSE

    def tested_for_none(self, value: Value) -> Cond:
        """When an input is None, if any code has asked that; else `FALSE`."""
        subject = value if type(value) is Sym else value.declared_input
        return self.atoms.none_test(subject)
