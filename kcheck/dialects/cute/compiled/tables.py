"""The dictionaries of host code: tables of classes, and caches of compiled functions."""

import ast

from kcheck.dialects.cute.compiled.artifacts import Compiled, storage
from kcheck.dialects.cute.state import CuteInterpreter
from kcheck.engine.closures import Class, Function
from kcheck.engine.python import calls, comparisons, names, subscripts, unpacking
from kcheck.engine.values import Arms, Choice, Map, Sym, Value
from kcheck.logic.bdd import TRUE


class Tables:
    """Handlers that stand in for the interpreter's own.

    A look-up in a cache finds what this run has stored under a key that is written the same way.
    """

    def __init__(self) -> None:
        self._stored: dict[tuple[Value, str], Value] = {}

    def assign(self, ev: CuteInterpreter, node: ast.Assign) -> None:
        value = ev.eval(node.value)
        is_compiled = any(isinstance(storage(arm), Compiled) for _, arm in ev.arms(value))
        for target in node.targets:
            if type(target) is ast.Subscript:
                slot = ev.eval(target.value), ast.dump(target.slice)
                if is_compiled or slot in self._stored:
                    old = self._stored.get(slot) or ev.symbols.unknown(target)
                    self._stored[slot] = names.updated(ev.pc, value, old)
            unpacking.bind(ev, target, value, node)

    def subscript(self, ev: CuteInterpreter, node: ast.Subscript) -> Value:
        owner, index = ev.eval(node.value), ev.eval(node.slice)
        if self._stored and (found := self._stored.get((owner, ast.dump(node.slice)))):
            return ev.read(found, node)
        if type(owner) is Choice:
            return ev.spread(owner, node, lambda arm: _look_up(ev, arm, index, node))
        return _look_up(ev, owner, index, node)

    def call(self, ev: CuteInterpreter, node: ast.Call) -> Value:
        """A call is made once for each tuple that a `*name` may be."""
        for argument in node.args:
            match argument:
                case ast.Starred(ast.Name() as name) if type(value := ev.eval(name)) is Choice:
                    return ev.spread(value, node, lambda _: calls.evaluate_call(ev, node))
        return calls.evaluate_call(ev, node)


def _look_up(ev: CuteInterpreter, owner: Value, index: Value, node: ast.Subscript) -> Value:
    """An unknown key picks each class or function of a table, under the test for its key."""
    if type(index) is Choice and type(owner) is Map:
        return ev.spread(index, node, lambda arm: _look_up(ev, owner, arm, node))
    items = owner.items if type(owner) is Map and type(index) is Sym else {}
    is_table = all(isinstance(item, Class | Function | Map) for item in items.values())
    if not items or not is_table or len(items) > ev.limits.alternatives:
        return subscripts.load(ev, owner, index, node)
    arms: Arms = []
    rest = TRUE
    for key, item in items.items():
        picks = comparisons.equal(ev, index, key, node)
        arms.append((ev.logic.both(rest, picks), item))
        rest = ev.logic.without(rest, picks)
    ev.assume(ev.logic.negate(rest))
    last, item = arms.pop()
    return ev.merge([*arms, (ev.logic.either(last, rest), item)], node)
