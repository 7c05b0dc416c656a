"""The functions and classes of a running program, as abstract values.

The text gives a function its body and a class its fields. All that a program can change later
comes from the live object: wrappers, defaults, captured variables, bases and attributes.
"""

import ast
import dis
import enum
import functools
import inspect
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from types import FunctionType
from typing import Any

from kcheck.engine.closures import Class, Function, MethodKind, Scope
from kcheck.engine.entries import all_definitions
from kcheck.engine.python import definitions, names
from kcheck.engine.python.interpreter import Interpreter
from kcheck.engine.values import STATIC, Value
from kcheck.gate.live.program import RunningProgram, globals_of, is_library
from kcheck.guard.codemap import walk
from kcheck.semantic import syntax
from kcheck.semantic.binder import Binding
from kcheck.semantic.modules import Module
from kcheck.semantic.nodes import first_line

FunctionNode = ast.FunctionDef | ast.Lambda
Parents = tuple[ast.FunctionDef | ast.ClassDef, ...]

_STORES = {"STORE_GLOBAL", "DELETE_GLOBAL", "STORE_ATTR", "DELETE_ATTR"}
_DESCRIPTORS: dict[type, tuple[MethodKind, str]] = {
    staticmethod: (MethodKind.STATIC, "__func__"),
    classmethod: (MethodKind.CLASS, "__func__"),
    property: (MethodKind.PROPERTY, "fget"),
    functools.cached_property: (MethodKind.PROPERTY, "func"),
}
"""For each, the `Function.binding` that it gives and the attribute that holds the function."""


class CodeReflector:
    def __init__(
        self,
        ev: Interpreter,
        program: RunningProgram,
        value: Callable[[object], Value],
        variable: Callable[[str, object], Value],
    ) -> None:
        self.ev = ev
        self.variables_written: set[str] = set()
        """The globals, attributes and captured variables that the functions met so far assign."""
        self._program = program
        self._value = value
        self._variable = variable
        self._classes: dict[ast.AST, Class] = {}

    def function(
        self, live: Any, *, is_traced: bool = False, around: Mapping[str, object] = {}
    ) -> Function | None:
        """One that `is_traced` is in the compiler's hands, which take it out of any wrappers.

        `around` has the variables of the function that defines it, if that is still running.
        """
        layers = list(_layers(live))
        for layer in layers:
            if type(layer) is FunctionType and not _is_library_code(layer):
                self.variables_written.update(_assigned_by(layer))
        *wrappers, inner = layers
        placed = self._definition(inner)
        if placed is None:
            return None
        module, node, parents = placed
        scope = self._scope(module, parents)
        if scope.frame:
            scope.env.update({name: self._value(value) for name, value in around.items()})
        for name, cell in zip(inner.__code__.co_freevars, inner.__closure__ or (), strict=False):
            with suppress(ValueError):  # an empty cell
                scope.env[name] = self._variable(name, cell.cell_contents)
        with self.ev.before_trace(scope):
            made = definitions.function(self.ev, node, scope)
        if not is_traced:
            made.opaque |= not _is_wrapped_as_written(made, wrappers)
        self._set_defaults(made, inner)
        return made

    def _definition(self, live: object) -> tuple[Module, FunctionNode, Parents] | None:
        if type(live) is not FunctionType or _is_library_code(live):
            return None
        text = self._program.find_text(live)
        module = self._program.module_of(live.__globals__, text) if text else None
        if not (text and module):
            return None
        around: Parents = ()
        for node, parents in all_definitions(module, module.tree):
            first = first_line(node)
            if first <= text.line <= node.lineno and node.name == live.__code__.co_name:
                return module, node, parents
            if node.lineno <= text.line <= (node.end_lineno or 0):
                around = (*parents, node)
        if live.__code__.co_name == "<lambda>":
            nodes = ast.walk(around[-1] if around else module.tree)
            on_line = [n for n in nodes if type(n) is ast.Lambda and n.lineno == text.line]
            if len(on_line) == 1:
                return module, on_line[0], around
        return None

    def _scope(self, module: Module, parents: Parents) -> Scope:
        """The scope inside `parents`. Of their variables, only what they import is known."""
        ev, scope = self.ev, Scope(module)
        for parent in parents:
            if isinstance(parent, ast.ClassDef):
                scope = Scope(module, scope.frame, self._classes.get(parent))
                continue
            with ev.before_trace(scope):
                frame = ev.frame
                outer = definitions.function(ev, parent, scope)
                frame.function, frame.rewritten = outer, outer.rewritten
                frame.locals = outer.outline.locals
                for inner in syntax.statements(parent.body):
                    if isinstance(inner, ast.Import | ast.ImportFrom):
                        names.run_import(ev, inner)
            scope = Scope(module, frame)
        return scope

    def _set_defaults(self, made: Function, live: FunctionType) -> None:
        last_first = zip(
            made.outline.positional[::-1], (live.__defaults__ or ())[::-1], strict=False
        )
        actual = dict(last_first) | (live.__kwdefaults__ or {})
        written = made.outline.defaults
        made.opaque |= actual.keys() != written.keys()
        for name in actual.keys() & written.keys():
            node, default = written[name], actual[name]
            if isinstance(node, ast.Constant):  # the interpreter takes these from the text
                made.opaque |= type(node.value) is not type(default) or node.value != default
            else:
                made.defaults[name] = self._value(default)

    def class_(self, live: type) -> Class | None:
        bases = [self._value(base) for base in live.__mro__[1:] if not is_library(base.__module__)]
        placed = self._class_statement(live)
        if placed is None or not all(type(base) is Class for base in bases):
            return None
        module, node, parents = placed
        scope = self._scope(module, parents)
        with self.ev.before_trace(scope):
            made = self._classes[node] = definitions.class_(self.ev, node, scope)
        made.mro[1:] = [base for base in bases if type(base) is Class]
        made.replaced = frozenset()
        members = _members(live, made)
        fields = {
            s.target.id
            for s in node.body
            if isinstance(s, ast.AnnAssign)
            if type(s.target) is ast.Name
        }
        written = made.bindings
        made.bindings = {
            name: written[name] for name in written if name in fields or name in members
        }
        made.bindings |= {
            name: [Binding(node, node, False)] for name in members if name not in written
        }
        made.attributes = _LazyAttributes(members, functools.partial(self._attribute, made))
        return made

    def _class_statement(self, live: type) -> tuple[Module, ast.ClassDef, Parents] | None:
        """A method vouches for the text of its class. With no method, the fields' names must."""
        has_methods = False
        for member in list(vars(live).values()):
            *_, inner = _layers(_held_by(member))
            if type(inner) is FunctionType and not _is_generated(inner):
                has_methods |= inner.__qualname__.rpartition(".")[0] == live.__qualname__
                if placed := self._definition(inner):
                    module, _, parents = placed
                    if parents and type(node := parents[-1]) is ast.ClassDef:
                        if node.name == live.__name__:
                            return module, node, parents[:-1]
        home = sys.modules.get(live.__module__)
        text = self._program.find_text(home) if home and not has_methods else None
        found = self._program.module_of(globals_of(home), text) if text else None
        bindings = found.bindings.get(live.__qualname__, []) if found else []
        if found and len(bindings) == 1 and type(only := bindings[0].statement) is ast.ClassDef:
            annotated = [ast.unparse(s.target) for s in only.body if type(s) is ast.AnnAssign]
            if annotated == list(vars(live).get("__annotations__", annotated)):
                return found, only, ()
        return None

    def _attribute(self, cls: Class, name: str, member: object) -> Value:
        self._classes[cls.node] = cls
        if issubclass(type(member), enum.Enum) and any(b.startswith("enum.") for b in cls.foreign):
            return self._value(vars(member)["_value_"])
        found = self._variable(name, _held_by(member))
        if type(found) is Function:
            if type(member) in _DESCRIPTORS:
                found.binding = _DESCRIPTORS[type(member)][0]
            elif type(member) is FunctionType:
                found.binding = MethodKind.INSTANCE
        elif hasattr(type(member), "__get__"):
            return self.ev.symbols.unknown(name, STATIC)
        return found


class _LazyAttributes(dict[str, Value]):
    """A class's attributes, each reflected when first read: a method's text has to be proven."""

    def __init__(self, members: dict[str, object], reflect: Callable[[str, object], Value]) -> None:
        super().__init__()
        self._members = members
        self._reflect = reflect

    def __contains__(self, name: object) -> bool:
        return name in self._members or super().__contains__(name)

    def __missing__(self, name: str) -> Value:
        return self.setdefault(name, self._reflect(name, self._members[name]))


def _members(live: type, cls: Class) -> dict[str, object]:
    """What a class holds, less what `type`, `dataclass`, `NamedTuple` and `Enum` generate."""
    found: dict[str, object] = {}
    for name, member in list(vars(live).items()):
        *_, inner = _layers(_held_by(member))
        if type(inner) is FunctionType:
            keep = name in cls.bindings or not _is_generated(inner)
        else:
            is_slot = is_library(type(member).__module__) and hasattr(type(member), "__set__")
            keep = not is_slot and (name in cls.bindings or not name.startswith("_"))
        if keep:
            found[name] = member
    return found | dict(vars(live).get("_member_map_", {}))


def _held_by(member: object) -> object:
    descriptor = _DESCRIPTORS.get(type(member))
    return getattr(member, descriptor[1]) if descriptor else member


def _layers(live: object) -> Iterator[Any]:
    """A function's wrappers from the outside in, then the function."""
    seen: set[int] = set()
    while id(live) not in seen:
        seen.add(id(live))
        yield live
        if type(live) is FunctionType or type(live).__module__ == "functools":
            live = inspect.getattr_static(live, "__wrapped__", live)


def _is_library_code(function: FunctionType) -> bool:
    """By its globals, since `wraps` gives a wrapper the `__module__` of what it wraps."""
    return is_library(function.__globals__.get("__name__"))


def _is_wrapped_as_written(made: Function, wrappers: list[Any]) -> bool:
    """Whether the live wrappers are the DSL's, and do what the decorators in the text say."""
    functions = [each for each in wrappers if type(each) is FunctionType]
    if not all(str(each.__globals__.get("__name__")).startswith("cutlass.") for each in functions):
        return False
    if made.role or made.supplied:
        return bool(functions)
    # `cute.jit(f)` as a plain call rewrites nothing, so inside a trace it is `f`.
    captured = (inspect.getclosurevars(each).nonlocals for each in functions)
    return all(each.get("executor_name") == "_func" for each in captured)


def _is_generated(function: FunctionType) -> bool:
    home = str(function.__globals__.get("__name__")).partition(".")[0]
    is_standard = home != "__main__" and home in sys.stdlib_module_names
    return is_standard or function.__code__.co_filename == "<string>"


def _assigned_by(function: FunctionType) -> Iterator[str]:
    """From the bytecode, so that it holds for a function whose text is lost too."""
    captured = function.__code__.co_freevars
    for code in walk(function.__code__):
        for step in dis.get_instructions(code):
            if step.opname in _STORES or (step.opname == "STORE_DEREF" and step.argval in captured):
                yield step.argval
