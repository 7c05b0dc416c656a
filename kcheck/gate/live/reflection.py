"""Turns the objects of a running program into abstract values."""

import ast
import enum
import functools
import types
from collections.abc import Collection
from contextlib import suppress
from typing import Any

from kcheck.dialects.cute import numeric, tensors
from kcheck.engine.closures import Class, Instance
from kcheck.engine.python import objects
from kcheck.engine.python.interpreter import Interpreter
from kcheck.engine.types import Tensor
from kcheck.engine.values import (
    RUNTIME,
    STATIC,
    Map,
    Namespace,
    NoneValue,
    Partial,
    Seq,
    SeqKind,
    Staged,
    Value,
)
from kcheck.gate.live.code import CodeReflector
from kcheck.gate.live.program import RunningProgram, globals_of, is_library, library_names
from kcheck.logic.atoms import UNTRACKED_INPUT
from kcheck.logic.bdd import TRUE
from kcheck.semantic.modules import Module
from kcheck.semantic.project import Package

_MAX_DEPTH = 8
_MAX_ITEMS = 64


class Reflector:
    """Whatever it cannot place is unknown. It calls no method of the program's own objects."""

    def __init__(self, ev: Interpreter, program: RunningProgram, volatile: Collection[str]) -> None:
        self.ev = ev
        self.code = CodeReflector(ev, program, self.value, self.variable)
        self.variables_read: set[str] = set()
        self._program = program
        self._volatile = volatile
        self._done: dict[int, tuple[object, Value]] = {}
        self._depth = 0

    def global_(self, module: Module, name: str) -> Value | None:
        namespace = self._program.globals[module]
        if name not in namespace:
            return None
        if namespace[name] is None and name in module.reassigned:  # not set up yet
            return self.ev.symbols.unknown(name, STATIC)
        return self.variable(name, namespace[name])

    def variable(self, name: str, live: object) -> Value:
        """What a global, a class attribute or a captured variable holds throughout the trace."""
        if name in self._volatile:
            return self.ev.symbols.unknown(name, STATIC)
        self.variables_read.add(name)
        value = self.value(live, name)
        if isinstance(value, Seq | Map) and type(live) in (list, dict) and not value.items:
            value.open = value.shared = True  # a cache, which code that is not followed may fill
        return value

    def value(self, live: Any, name: str = "") -> Value:
        """`name` helps to recognise an object of a library that has no name of its own."""
        ev = self.ev
        if live is None:
            return NoneValue(ev.module, ast.Pass(), TRUE)
        if type(live) in (bool, int, float, str):
            return ev.symbols.const(live)
        if id(live) not in self._done:
            if self._depth >= _MAX_DEPTH:
                return ev.symbols.unknown()
            self._done[id(live)] = live, ev.symbols.unknown()  # what a cycle finds
            self._depth += 1
            if (found := self._compound(live, name)) is not None:
                self._done[id(live)] = live, found
            self._depth -= 1
        return self._done[id(live)][1]

    def _compound(self, live: Any, name: str) -> Value | None:
        ev, kind = self.ev, type(live)
        if kind in (tuple, list) and len(live) <= _MAX_ITEMS:
            return ev.seq(SeqKind(kind.__name__), [self.value(item) for item in live])
        if kind is dict and len(live) <= _MAX_ITEMS and all(type(k) in (int, str) for k in live):
            return Map({self.value(k): self.value(v) for k, v in live.copy().items()}, TRUE, 0)
        if issubclass(kind, types.ModuleType):
            dotted = str(globals_of(live).get("__name__"))
            return ev.external(dotted) if is_library(dotted) else Namespace(Package(dotted))
        if kind is functools.partial:
            named = {key: self.value(item) for key, item in live.keywords.items()}
            return Partial(self.value(live.func), [*map(self.value, live.args)], named)
        is_class = issubclass(kind, type)
        if not is_class and not is_library(kind.__module__):
            return self._instance(live)
        home = getattr(live, "__module__", None) or kind.__module__
        if is_library(home):
            return self._library_object(live, home, name)
        if is_class:
            return self.code.class_(live)
        if kind is types.MethodType:
            receiver = self.value(live.__self__)  # first, so that the function finds its class
            return Partial(self.value(live.__func__), [receiver], {}, is_method=True)
        return self.code.function(live)

    def _instance(self, live: Any) -> Value | None:
        kind = type(live)
        cls = self.value(kind)
        if type(cls) is not Class:
            return None
        if issubclass(kind, enum.Enum):
            return objects.attribute(self.ev, cls, live._name_, cls.node) if live._name_ else None
        fields = {}
        with suppress(AttributeError):
            fields.update(object.__getattribute__(live, "__dict__"))
        if issubclass(kind, tuple):
            fields.update(zip(getattr(kind, "_fields", ()), tuple.__iter__(live), strict=False))
        for base in kind.__mro__:
            for name, slot in vars(base).items() if "__slots__" in vars(base) else ():
                if type(slot) is types.MemberDescriptorType:
                    with suppress(AttributeError):
                        fields[name] = slot.__get__(live)
        made = Instance(cls, TRUE, 0)
        made.sources = UNTRACKED_INPUT
        made.fields = {name: self.value(field) for name, field in fields.items()}
        return made

    def _library_object(self, live: Any, home: str, variable: str) -> Value | None:
        ev, kind = self.ev, type(live)
        if kind.__module__.startswith("cutlass."):
            if numeric.is_dtype(name := f"cutlass.{kind.__name__}"):
                return Staged(numeric.scalar(name), STATIC, None, UNTRACKED_INPUT, 0)
            if issubclass(kind, enum.Enum):
                member = f"{kind.__module__}.{kind.__qualname__}.{live.name}"
                return ev.external(member) if ev.semantics.library_object(member) else None
            if any(base.__name__ == "Tensor" for base in kind.__mro__):
                made = Staged(tensors.of_class(tensors.TENSOR), RUNTIME, None, UNTRACKED_INPUT, 0)
                with suppress(Exception):  # the library's own property, which a release may lack
                    element = tensors.as_element(self.value(live.element_type))
                    made.type = Tensor(tensors.TENSOR, certain=True, element=element)
                return made
            if kind.__name__ == "struct":
                return self.code.class_(getattr(live, "_cls", object))
        elif kind.__module__.startswith(("tilelang.", "tvm")):
            if issubclass(kind, str):  # a data type, or the key of a pass config
                return ev.symbols.const(str.__str__(live))
            if kind.__name__ == "Macro":
                macro = self.code.function(live.orig_func, is_traced=True)
                return macro if macro and macro.role else None
        own = getattr(live, "__name__", None)
        names = library_names(live, home, [own, variable] if type(own) is str else [variable])
        if home.startswith(("cutlass", "tilelang")):
            names = filter(ev.semantics.library_object, names)
        dotted = next(names, None)
        return ev.external(dotted) if dotted else None
