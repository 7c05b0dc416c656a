"""`triton.jit`, and the tuners and heuristics that are stacked on it."""

import ast
import copy
from typing import NamedTuple

from kcheck.dialects.triton.state import Decorator, TritonInterpreter
from kcheck.dialects.triton.values import CONSTEXPR, HostObject, Role
from kcheck.engine.arguments import Call
from kcheck.engine.closures import Function
from kcheck.engine.values import Const, Map, NoneValue, Seq, Value

JIT, AUTOTUNE, HEURISTICS = "triton.jit", "triton.autotune", "triton.heuristics"
CONFIG = "triton.Config"
_STATIC = (CONSTEXPR, "triton.constexpr_function", "triton.language.constexpr_function")


def decorate(function: Function, name: str) -> bool:
    """What is above `jit` is read when the kernel is launched."""
    if name == JIT:
        function.role, function.rewritten = Role.JIT, True
    elif name in _STATIC:
        function.role = Role.CONSTEXPR_FUNCTION
    return function.role is not None


def call(ev: TritonInterpreter, callee: Value | str, given: Call) -> Value | None:
    """A call that makes a decorator or a config, or applies a decorator to a function."""
    made = callee if type(callee) is HostObject else None
    first = given.get(0, "fn")
    if callee in (JIT, *_STATIC) and type(first) is Function:
        made = HostObject(str(callee), given)
    elif callee in (JIT, AUTOTUNE, HEURISTICS, CONFIG) or (callee == CONSTEXPR and given.args):
        return HostObject(str(callee), given)
    if made is None or type(first) is not Function or made.maker == CONFIG:
        return None
    wrapped = copy.copy(first)
    below = decorators_of(ev, first) if first.role is Role.JIT else []
    ev.dsl.decorators[wrapped] = [Decorator(ev.frame.module, made.call.node, made), *below]
    return wrapped if decorate(wrapped, made.maker) else None


def decorators_of(ev: TritonInterpreter, kernel: Function) -> list[Decorator]:
    """Outermost first."""
    if kernel not in ev.dsl.decorators:
        found = ev.dsl.decorators[kernel] = []
        with ev.before_trace(kernel.scope):
            for node in kernel.decorators:
                value = ev.eval(node)
                if value is ev.external(JIT):
                    break
                found.append(
                    Decorator(kernel.module, node, value if type(value) is HostObject else None)
                )
                if type(value) is HostObject and value.maker == JIT:
                    break
    return ev.dsl.decorators[kernel]


def listed(ev: TritonInterpreter, value: Value | None) -> list[object] | None:
    """The constants that a list holds in any specialisation. None if it may hold others."""
    found: list[object] = []
    for _, arm in ev.arms(value) if value else ():
        items = arm.items if type(arm) is Seq else []
        is_known = type(arm) is NoneValue or (type(arm) is Seq and (arm.shared or not arm.open))
        if not is_known or any(type(item) is not Const for item in items):
            return None
        found += [item.value for item in items if type(item) is Const]
    return found


def entries(value: Value | None) -> dict[str, Value] | None:
    """A dictionary with strings for keys, as it was made."""
    if type(value) is not Map or (value.open and not value.shared):
        return None
    found = {key.value: item for key, item in value.items.items() if type(key) is Const}
    return found if len(found) == len(value.items) else None


class Tuner(NamedTuple):
    decorator: Decorator
    call: Call
    configs: list[dict[str, Value]] | None
    """None if what they hold is not known."""
    is_complete: bool = False
    """There are no other configs, and none is pruned."""
    has_hook: bool = False

    @property
    def node(self) -> ast.AST:
        return self.decorator.node

    @property
    def times_configs(self) -> bool:
        return not self.is_complete or len(self.configs or ()) > 1


def tuner(ev: TritonInterpreter, decorator: Decorator, given: Call) -> Tuner:
    has_hook = any(given.get(i, k) for i, k in ((5, "pre_hook"), (6, "post_hook")))
    held = given.get(0, "configs")
    configs = []
    for item in held.items if type(held) is Seq else [ev.symbols.unknown()]:
        values = entries(item.call.get(0, "kwargs")) if type(item) is HostObject else None
        if values is None or not isinstance(item, HostObject):
            return Tuner(decorator, given, None, has_hook=has_hook)
        has_hook |= item.call.open or "pre_hook" in item.call.kwargs
        options = ("num_warps", "num_stages", "num_ctas")
        configs.append({name: ev.symbols.term(name, (), name, "int") for name in options} | values)
    assert type(held) is Seq
    is_complete = (held.shared or not held.open) and not is_pruned(given)
    return Tuner(decorator, given, configs or None, is_complete and bool(configs), has_hook)


def is_pruned(given: Call) -> bool:
    return not isinstance(given.get(2, "prune_configs_by"), NoneValue | None)
