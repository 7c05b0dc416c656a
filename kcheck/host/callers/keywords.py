"""Arguments that a caller gathers before the call: in a dictionary, or around a `*`.

The interpreter forgets a dictionary's keys once one is added on only some paths. Host code builds
its keywords that way, so here such an entry holds a marker on the other paths.
"""

import ast

from kcheck.engine.arguments import Call
from kcheck.engine.closures import Function
from kcheck.engine.python import calls, mappings
from kcheck.engine.python.interpreter import Interpreter
from kcheck.engine.values import Choice, Const, Map, Value


class Keywords:
    def __init__(self, ev: Interpreter) -> None:
        self.ev = ev
        self._absent = ev.symbols.unknown()

    def storing(self, owner: Map, key: object) -> None:
        """An entry is about to be set."""
        if type(key) is Const and isinstance(key.value, str) and not owner.open:
            owner.items.setdefault(key, self._absent)

    def evaluate_call(self, node: ast.Call) -> Value:
        """A call that unpacks one of several tuples or dictionaries is made with each."""
        ev = self.ev
        unpacked = [arg.value for arg in node.args if type(arg) is ast.Starred]
        unpacked += (keyword.value for keyword in node.keywords if keyword.arg is None)
        for part in unpacked:
            if _is_repeatable(part) and type(value := ev.eval(part)) is Choice:
                return ev.spread(value, node, lambda arm: calls.evaluate_call(ev, node))
        match node.func:
            case ast.Attribute(ast.Name() as name, "update") as method:
                owner, call = ev.eval(name), calls.arguments(ev, node)
                return ev.spread(owner, node, lambda arm: self._update(arm, method, call))
        return calls.evaluate_call(ev, node)

    def _update(self, owner: Value, method: ast.Attribute, call: Call) -> Value:
        ev = self.ev
        if type(owner) is Map and all(type(source) is Map for source in call.args):
            added = mappings.merged(ev, [*call.args, mappings.keywords(ev, call)], call.node)
            if not added.open and not any(map(self._may_be_absent, added.items.values())):
                for key, value in added.items.items():
                    mappings.store(ev, owner, key, value, call.node)
                return ev.none(call.node)
        return calls.call_attribute(ev, owner, method, call)

    def completed(self, function: Function, call: Call) -> Call:
        """With a parameter's default wherever its keyword is absent."""
        ev, shape = self.ev, function.outline
        found = Call(call.node, call.args, dict(call.kwargs))
        found.open = call.open
        for name, value in call.kwargs.items():
            if not self._may_be_absent(value):
                continue
            arms = ev.arms(value)
            if len(arms) == 1 or (name not in shape.keywords and not shape.kwarg):
                del found.kwargs[name]
            elif name in shape.defaults and name not in function.supplied:
                default = calls.default(ev, function, name)
                arms = [(cond, default if arm is self._absent else arm) for cond, arm in arms]
                found.kwargs[name] = ev.merge(arms, call.node)
        return found

    def _may_be_absent(self, value: Value) -> bool:
        return any(arm is self._absent for _, arm in self.ev.arms(value))

    def after_star(self, function: Function, call: Call) -> dict[str, Value]:
        """The arguments that follow a `*` of unknown length are the last, if none is optional."""
        shape, node = function.outline, call.node
        free = [name for name in shape.positional[len(call.args) :] if name not in call.kwargs]
        if not call.open or type(node) is not ast.Call or shape.vararg:
            return {}
        if any(name in shape.defaults for name in free) or any(not k.arg for k in node.keywords):
            return {}
        found = {}
        for name, argument in zip(reversed(free), reversed(node.args), strict=False):
            if type(argument) is ast.Starred:
                break
            found[name] = argument
        return {name: self.ev.eval(argument) for name, argument in found.items()}


def _is_repeatable(node: ast.expr) -> bool:
    """Whether evaluating it once more makes no call."""
    return not any(type(part) is ast.Call for part in ast.walk(node))
