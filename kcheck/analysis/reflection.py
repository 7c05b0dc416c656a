"""Turns the objects of a running program into abstract values."""

import ast
import enum
import inspect
import os
import sys
import types
from contextlib import suppress
from typing import Any

from kcheck.dialects.cute import numeric, tensors
from kcheck.dialects.cute.driver import CuteEvaluator
from kcheck.engine.entries import Definition, Entries
from kcheck.engine.frames import Scope
from kcheck.engine.python import objects
from kcheck.engine.symbols import MURKY
from kcheck.engine.values import (
    RUNTIME,
    STATIC,
    Class,
    Function,
    Instance,
    Map,
    Nothing,
    Partial,
    Staged,
    Value,
)
from kcheck.logic.bdd import TRUE
from kcheck.semantic.modules import Module
from kcheck.source.files import SourceError

_MAX_DEPTH = 6
_MAX_ITEMS = 64


class Reflector:
    """Whatever it cannot place is unknown. It calls no method of an object that it is given."""

    def __init__(self, ev: CuteEvaluator) -> None:
        self.ev = ev
        self.namespaces: dict[str, dict[str, Any]] = {}
        """The live globals of each file that a function or class was found in."""
        self._done: dict[int, tuple[object, Value]] = {}

    def value(self, live: Any, depth: int = 0) -> Value:
        ev = self.ev
        if live is None:
            return Nothing(ev.module, ast.Pass(), TRUE)
        if type(live) in (bool, int, float, str):
            return ev.symbols.const(live)
        if id(live) not in self._done:
            self._done[id(live)] = live, ev.symbols.unknown()  # what a cycle finds
            if depth < _MAX_DEPTH and (found := self._compound(live, depth + 1)) is not None:
                self._done[id(live)] = live, found
        return self._done[id(live)][1]

    def _compound(self, live: Any, depth: int) -> Value | None:
        ev, kind = self.ev, type(live)
        if kind in (tuple, list) and len(live) <= _MAX_ITEMS:
            return ev.seq(kind.__name__, [self.value(item, depth) for item in live])
        if kind is dict and len(live) <= _MAX_ITEMS and all(type(k) in (int, str) for k in live):
            return Map({self.value(k): self.value(v, depth) for k, v in live.items()}, TRUE, 0)
        if kind is types.MethodType:
            return Partial(self.value(live.__func__), [self.value(live.__self__)], {}, True)
        if kind is types.FunctionType:
            return self._function(live, depth)
        if isinstance(live, type):
            return self._class(live)
        if kind.__module__.partition(".")[0] == "cutlass":
            return self._library_object(live)
        cls = self._class(kind)
        if type(cls) is not Class:
            return None
        if isinstance(live, enum.Enum):
            return objects.attribute(ev, cls, live.name, cls.node)
        made = Instance(cls, TRUE, 0)
        made.sources = MURKY
        fields = dict(getattr(live, "__dict__", {}))
        if isinstance(live, tuple):
            fields.update(zip(getattr(kind, "_fields", ()), live, strict=False))
        elif any(
            "__slots__" in vars(base)
            for base in kind.__mro__[:-1]
            if base.__module__ == kind.__module__
        ):
            return None
        made.fields = {name: self.value(field, depth) for name, field in fields.items()}
        return made

    def _library_object(self, live: Any) -> Value | None:
        ev, kind = self.ev, type(live)
        if numeric.is_dtype(name := f"cutlass.{kind.__name__}"):
            return Staged(name, STATIC, None, MURKY, 0)
        if isinstance(live, enum.Enum):
            entry = ev.entry(f"{kind.__module__}.{kind.__qualname__}.{live.name}")
            return ev.external(entry.name) if entry else None
        if not any(base.__name__ == "Tensor" for base in kind.__mro__):
            return None
        made = Staged(tensors.TENSOR, RUNTIME, None, MURKY, 0)
        with suppress(Exception):  # the library's own property, which a release may lack
            made.element = tensors.as_element(self._class(live.element_type))
        return made

    def _module(self, namespace: dict[str, Any], path: str | None) -> Module | None:
        with suppress(SourceError):
            if path and (module := self.ev.project.module(os.path.abspath(path))):
                self.namespaces.setdefault(module.path, namespace)
                return module
        return None

    def _entries(self, module: Module) -> Entries:
        return Entries(self.ev, lambda: None, module)

    def _class(self, live: type) -> Value | None:
        if live.__module__.partition(".")[0] == "cutlass":
            name = f"cutlass.{live.__name__}"
            return self.ev.external(name) if numeric.is_dtype(name) else None
        methods = [inspect.unwrap(m) for m in vars(live).values() if type(m) is types.FunctionType]
        own = (m.__globals__ for m in methods if m.__globals__.get("__name__") == live.__module__)
        namespace = next(own, None) or getattr(sys.modules.get(live.__module__), "__dict__", {})
        module = self._module(namespace, namespace.get("__file__"))
        if (
            module is None
            or "<locals>" in live.__qualname__
            or live.__module__.partition(".")[0] in sys.stdlib_module_names - {"__main__"}
        ):
            return None
        top, *rest = live.__qualname__.split(".")
        bindings = module.bindings.get(top, ())
        if len(bindings) != 1 or type(bindings[0].statement) is not ast.ClassDef:
            return None
        found = self._entries(module).made(bindings[0].statement, ())
        for name in rest:
            found = objects.attribute(self.ev, found, name, bindings[0].statement)
        return found

    def _function(self, wrapper: types.FunctionType, depth: int) -> Function | None:
        live = inspect.unwrap(wrapper)
        if type(live) is not types.FunctionType or live.__module__.partition(".")[0] == "cutlass":
            return None
        module = self._module(live.__globals__, live.__code__.co_filename)
        if module is None:
            return None
        entries, name = self._entries(module), live.__qualname__.replace(".<locals>", "")
        namesakes = [definition for definition in entries.definitions if definition.name == name]
        line = live.__code__.co_firstlineno
        if len(namesakes) > 1:
            namesakes = [d for d in namesakes if _first_line(d) <= line <= d.node.lineno]
        if len(namesakes) != 1:
            return None
        function = entries.value_of(namesakes[0])
        if wrapper is live and function.role:  # the undecorated function, taken out of its wrapper
            return None
        self._fill_closure(function.scope, live, depth)
        return function

    def _fill_closure(self, scope: Scope, live: types.FunctionType, depth: int) -> None:
        for name, cell in zip(live.__code__.co_freevars, live.__closure__ or (), strict=False):
            with suppress(ValueError):  # an empty cell
                if scope.frame and name not in scope.env:
                    scope.env[name] = self.value(cell.cell_contents, depth)


def _first_line(definition: Definition) -> int:
    return min([definition.node.lineno, *(d.lineno for d in definition.node.decorator_list)])
