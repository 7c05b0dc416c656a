"""Describe the installed release of a DSL as JSON: `python api_probe.py PACKAGE OUTPUT`.

Runs in that release's own environment, so it needs only the standard library. The output is a
graph of objects, with the package first. `api_tables.py` merges the graphs of all releases.
"""

import ast
import contextlib
import dataclasses
import enum
import functools
import importlib
import inspect
import json
import re
import sys
import types
import typing
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from api_choices import argument_choices, package_choices
from api_signatures import adapted_function, describe_parameters, return_annotation

# Packages whose functions and classes the DSL hands out as its own.
ADOPTED = {
    "cutlass": ("cutlass",),
    "tilelang": ("tilelang", "tvm", "tvm_ffi"),
    "triton": ("triton",),
}
# Generated bindings. Of the dialects' thousands of operations only the names are recorded.
GENERATED = "cutlass._mlir"
DIALECTS = "cutlass._mlir.dialects"
# Modules of which nothing is claimed: native code, Gluon, and what each vendor's build replaces.
UNDESCRIBED = ("triton._C", "triton.backends", "triton.experimental", "triton.profiler")
# A package to which other distributions add modules.
EXTENSIBLE = "triton.language.extra"
# A module of stubs. The compiler reads the backend's module of that name in its place.
STUBS = "triton.language.extra.libdevice"
# Folders that hold no importable part of the package, and scripts that act when imported.
SKIPPED = {"3rdparty", "src", "lib", "include", "examples", "__pycache__", "__main__"}

Node = dict[str, Any]


def within(name: str, package: str) -> bool:
    return name == package or name.startswith(package + ".")


def submodules(folders: list[str]) -> Iterator[str]:
    for folder in folders:
        for path in sorted(Path(folder).iterdir()):
            name = path.name.partition(".")[0]
            is_module = path.is_dir() or path.suffix in (".py", ".so")
            if is_module and name.isidentifier() and name not in ("__init__", "__pycache__"):
                yield name


def bound_names(body: list[ast.stmt], conditional: bool) -> Iterator[tuple[str, bool]]:
    """Each name that top-level statements bind, and whether that depends on the environment."""
    for statement in body:
        if isinstance(statement, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
            yield statement.name, conditional
        elif isinstance(statement, ast.Import | ast.ImportFrom):
            for alias in statement.names:
                yield alias.asname or alias.name.partition(".")[0], conditional
        elif isinstance(statement, ast.If):
            test = ast.unparse(statement.test)
            typing_only = test.endswith("TYPE_CHECKING") and not test.startswith("not")
            if not typing_only and "__main__" not in test:
                yield from bound_names(statement.body, conditional or "light_import" not in test)
            yield from bound_names(statement.orelse, True)
        elif isinstance(statement, ast.Try):
            handlers = [inner for handler in statement.handlers for inner in handler.body]
            yield from bound_names(statement.body + handlers + statement.orelse, True)
        elif isinstance(statement, ast.With):
            yield from bound_names(statement.body, conditional)
        else:
            for node in ast.walk(statement):
                if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
                    yield node.id, conditional


def lazy_names(hook: Any) -> set[str] | None:
    """The names that a module's `__getattr__` may serve, or None if it passes any name on."""
    try:
        source = inspect.getsource(hook)
        function = ast.parse("if 1:\n" + source if source[0] == " " else source).body[0]
    except (OSError, TypeError):
        return None
    function = function.body[0] if isinstance(function, ast.If) else function
    assert isinstance(function, ast.FunctionDef)
    asked = function.args.args[0].arg
    names: set[str] = set()
    for statement in function.body:
        for node in ast.walk(statement):
            source_of_names = None
            if isinstance(node, ast.Compare) and ast.unparse(node.left) == asked:
                source_of_names = node.comparators[0]
            elif isinstance(node, ast.Call) and asked in map(ast.unparse, node.args):
                if isinstance(node.func, ast.Attribute) and node.func.attr == "get":
                    source_of_names = node.func.value
                elif not isinstance(statement, ast.If):
                    return None
            if source_of_names is not None:
                try:
                    found = eval(ast.unparse(source_of_names), vars(inspect.getmodule(hook)))
                except NameError:
                    return None
                names.update([found] if isinstance(found, str) else found)
    return names or None


def forwarded(value: Any) -> Any:
    """The object that a compatibility wrapper stands for: users mean the same thing by both."""
    if isinstance(value, type):
        base = value.__bases__[0] if len(value.__bases__) == 1 else None
        adds_nothing = all(name.startswith("_") or hasattr(base, name) for name in vars(value))
        if (
            base
            and base.__name__ == value.__name__
            and "__deprecated__" in vars(value)
            and adds_nothing
        ):
            return forwarded(base)
    elif isinstance(value, types.FunctionType):
        with contextlib.suppress(ValueError):
            return inspect.unwrap(value)
    return value


class Probe:
    def __init__(self, package: str) -> None:
        self.package = package
        self.nodes: list[Node] = []
        self.numbers: dict[object, int] = {}
        self.alive: list[object] = []
        self.modules: dict[str, types.ModuleType | None] = {}
        self.files: dict[str, Path] = {}

    def load(self, name: str, file: Path | None = None) -> None:
        """Import a module and all below it, since importing one can add names to another."""
        try:
            module = self.modules[name] = importlib.import_module(name)
        except (Exception, SystemExit):
            self.modules[name] = None
            if file is not None and file.with_suffix(".py").is_file():
                self.files[name] = file.with_suffix(".py")
            return
        if module.__name__ == name:
            for folder in vars(module).get("__path__", ()):
                for child in submodules([folder]):
                    if child in SKIPPED or f"{name}.{child}" in UNDESCRIBED:
                        self.modules[f"{name}.{child}"] = None
                    else:
                        self.load(f"{name}.{child}", Path(folder, child))

    def add(self, key: object, value: object, kind: str, origin: str) -> tuple[int, Node | None]:
        """The object's number, and its node if that is new and yet to be filled."""
        if key in self.numbers:
            return self.numbers[key], None
        self.alive.append(value)
        self.numbers[key] = len(self.nodes)
        self.nodes.append({"kind": kind, "origin": origin})
        return self.numbers[key], self.nodes[-1]

    def adopted(self, value: object) -> bool:
        home = getattr(value, "__module__", None)
        return isinstance(home, str) and home.partition(".")[0] in ADOPTED[self.package]

    def visit(self, value: Any, name: str) -> int | None:
        """Describe what a namespace holds under `name`. None stands for an unknown object."""
        if isinstance(value, types.ModuleType):
            own = within(value.__name__, self.package)
            return self.module(value.__name__, value) if own else None
        if isinstance(value, type) and not isinstance(value, types.GenericAlias):
            return self.klass(value) if self.adopted(value) else None
        if name.startswith("_") and not name.startswith("__"):
            return None
        if inspect.isroutine(value) or adapted_function(value):
            adopted = self.adopted(adapted_function(value) or value)
            return self.function(value, False) if adopted else None
        if isinstance(value, enum.Enum) and self.adopted(type(value)):
            return self.add(id(value), value, "member", "")[0]
        if getattr(typing, name, typing) is value or name == "annotations":
            return None
        number, node = self.add((id(value), name), value, "constant", "")
        if node is not None and self.adopted(type(value)):
            node["type"] = self.klass(type(value))
        return number

    def module(self, name: str, module: types.ModuleType | None) -> int:
        number, node = self.add(name, module, "module", name)
        if node is None:
            return number
        members: dict[str, int | None] = {}
        node.update(members=members, closed=True)
        is_native = within(name, GENERATED) and "._" in name.removeprefix(GENERATED)
        if is_native or any(within(name, package) for package in UNDESCRIBED):
            node["closed"] = False
            return number
        file = self.files.get(name) or Path((module and vars(module).get("__file__")) or "")
        text = file.read_text() if file.suffix == ".py" else ""
        for bound, conditional in bound_names(ast.parse(text).body, False):
            if conditional or module is None:
                members[bound] = None
        for names in re.findall(r"^ +global (.*)", text, re.MULTILINE):
            members.update(dict.fromkeys(re.findall(r"\w+", names.partition("#")[0])))
        if "*" in members or (module is None and (not text or "__getattr__" in members)):
            node["closed"] = False
        members.pop("*", None)
        if module is None:
            node["closed"] &= "globals()" not in text
            return number
        values = dict(vars(module))
        if "__getattr__" in values:
            lazy = lazy_names(values["__getattr__"])
            node["closed"] &= lazy is not None
            for key in sorted({*(lazy or ()), *values.get("__all__", ())} - set(values)):
                try:
                    values[key] = getattr(module, key)
                except Exception:
                    members[key] = None
        for key, value in values.items():
            if key.startswith("__"):
                continue
            is_enum = isinstance(value, enum.EnumMeta)
            by_name_only = within(name, DIALECTS) and not is_enum and not inspect.ismodule(value)
            members[key] = None if by_name_only else self.visit(value, key)
        if name == STUBS:
            for path, found in self.modules.items():
                if path.endswith(".libdevice") and found:
                    members.update(dict.fromkeys(key for key in vars(found) if key[0] != "_"))
        node["closed"] &= name != EXTENSIBLE
        node["package"] = "__path__" in values
        # `import a.b` finds the file even where the attribute `b` holds something else.
        node["submodules"] = {
            child: self.module(getattr(found, "__name__", path), found)
            for path, found in {**sys.modules, **self.modules}.items()
            for parent, _, child in [path.rpartition(".")]
            if parent == name
        }
        return number

    def klass(self, value: type) -> int:
        value = forwarded(value)
        origin = f"{value.__module__}.{value.__qualname__}"
        number, node = self.add(id(value), value, "class", origin)
        if node is None:
            return number
        own = within(value.__module__, self.package)
        is_enum = issubclass(value, enum.Enum)
        node["foreign"] = not self.adopted(value)
        node["traits"] = traits(value)
        node["bases"] = [self.klass(base) for base in value.__mro__[1:-1]]
        if within(value.__module__, DIALECTS) and not is_enum:
            return number
        if not node["foreign"] and type(value) is not type:
            node["type"] = self.klass(type(value))
        # Before Python 3.12 every enum has a `__getattr__`, which serves only its members.
        hook = getattr(type(value), "__getattr__", None)
        node["closed"] = (own or is_enum) and (hook is None or hook.__module__ == "enum")
        if own and not is_enum:
            node["parameters"] = describe_parameters(value, False)
        members = node["members"] = {}
        for key in inspect.get_annotations(value):
            members[key] = None
            if own and not key.startswith("_"):
                members[key] = self.add((id(value), key), value, "property", "")[0]
        for key, member in {**vars(value), **(value.__members__ if is_enum else {})}.items():
            if key.startswith("__") and not (own and inspect.isfunction(member)):
                continue
            members[key] = self.member(value, key, member) if own or is_enum else None
        return number

    def member(self, owner: type, key: str, member: Any) -> int | None:
        if key.startswith("_") and not key.startswith("__"):
            return None
        if isinstance(member, staticmethod | classmethod):
            with contextlib.suppress(Exception):
                return self.visit(getattr(owner, key), key)
            return None
        if inspect.isfunction(member):
            return self.function(member, True) if self.adopted(member) else None
        if isinstance(member, functools.cached_property) or inspect.isdatadescriptor(member):
            number, _ = self.add((id(owner), key), member, "property", "")
            getter = getattr(member, "fget", None) or getattr(member, "func", None)
            if getter is not None:
                self.nodes[number]["returns"] = self.annotation(return_annotation(getter))
            return number
        if isinstance(member, type | enum.Enum) or inspect.isroutine(member):
            return self.visit(member, key)
        return self.add((id(owner), key, "value"), member, "constant", "")[0]

    def function(self, value: Any, method: bool) -> int:
        inner = forwarded(getattr(value, "__func__", value))
        receiver = getattr(value, "__self__", None)
        # One function that is bound to two classes, such as `jit`, makes two objects.
        origin = "" if receiver else f"{inner.__module__}.{getattr(inner, '__qualname__', '')}"
        origin = "" if adapted_function(value) else origin
        generated = within(inner.__module__ or "", GENERATED)
        parameters = None if generated else describe_parameters(value, method)
        key = (id(inner), id(receiver), method, parameters)
        number, node = self.add(key, value, "function", origin)
        if node is not None:
            node.update(method=method, parameters=parameters)
            if not generated:
                node["returns"] = self.annotation(return_annotation(value))
            if parameters and not method:
                node["choices"] = argument_choices(value, self.package)
        return number

    def annotation(self, value: Any) -> int | list[int | None] | None:
        if isinstance(value, tuple):
            items = [self.annotation(item) for item in value]
            return [item if isinstance(item, int) else None for item in items]
        return self.klass(value) if isinstance(value, type) else None


def traits(value: type) -> list[str]:
    ancestors = {(base.__module__.partition(".")[0], base.__name__) for base in value.__mro__}
    protocol = ("__extract_mlir_values__", "__new_from_mlir_values__")
    is_dataclass = dataclasses.is_dataclass(value)
    found = {
        "protocol": all(any(name in vars(base) for base in value.__mro__) for name in protocol),
        "ir-value": any(b.__name__ == "Value" and "_mlir" in b.__module__ for b in value.__mro__),
        "dataclass": is_dataclass,
        "frozen": is_dataclass and value.__dataclass_params__.frozen,  # type: ignore[attr-defined]
        "enum": issubclass(value, enum.Enum),
        "namedtuple": issubclass(value, tuple) and hasattr(value, "_fields"),
        "numeric": ("cutlass", "Numeric") in ancestors,
    }
    return [name for name, holds in found.items() if holds]


def main(package: str, output: str) -> None:
    warnings.simplefilter("ignore")
    sys.setrecursionlimit(20_000)
    importlib.import_module(package)
    probe = Probe(package)
    probe.load(package)
    warnings.showwarning = lambda *_, **__: None
    probe.module(package, probe.modules[package])
    probe.nodes[0]["choices"] = package_choices(package)
    Path(output).write_text(json.dumps({"nodes": probe.nodes}))


if __name__ == "__main__":
    main(*sys.argv[1:])
