"""The stage, the type and the history of an abstract value, in words."""

import ast
from collections.abc import Iterable

from kcheck.engine.closures import Class, Function, Instance, Member
from kcheck.engine.values import (
    RUNTIME,
    STATIC,
    TUPLE,
    UNKNOWN,
    Choice,
    Const,
    External,
    Map,
    Namespace,
    NoneOrigin,
    NoneValue,
    Origin,
    Partial,
    Phi,
    Range,
    Seq,
    Staged,
    Sym,
    Turn,
    Value,
)
from kcheck.logic.atoms import UNTRACKED_INPUT
from kcheck.logic.bdd import members
from kcheck.reveal.model import Step
from kcheck.rules.finding import span_of
from kcheck.rules.layouts import type_text
from kcheck.rules.specialisations import NONE_ORIGINS
from kcheck.semantic.modules import Module

_MAX_CODE = 48
_MAX_ITEMS = 4
_MAX_DEPTH = 3
_PLAIN_TYPES = {NoneValue: "None", Map: "dict", Function: "function", Partial: "function"}


def shortened(code: str) -> str:
    code = " ".join(code.split()).replace("`", "'")
    return code if len(code) <= _MAX_CODE else code[: _MAX_CODE - 3] + "..."


def listed(names: Iterable[str]) -> str:
    quoted = [f"`{name}`" for name in dict.fromkeys(names)]
    if len(quoted) > _MAX_ITEMS + 1:
        quoted[_MAX_ITEMS:] = [f"{len(quoted) - _MAX_ITEMS} more"]
    return " and ".join(filter(None, [", ".join(quoted[:-1]), *quoted[-1:]]))


def step(module: Module, node: ast.AST | None, message: str) -> Step:
    if node is None or not getattr(node, "end_lineno", None):
        return Step(message)
    span = span_of(module, node)
    line = module.source.lines[module.source.line_of(span) - 1]
    if isinstance(node, (ast.If, ast.For, ast.While, ast.With)):
        return Step(message, span, shortened(line.strip().removesuffix(":")))
    end = span.end_column - 1 if span.line == span.end_line else None
    return Step(message, span, shortened(line[span.column - 1 : end]))


def _parts(value: Value, depth: int = _MAX_DEPTH) -> list[Value]:
    """The values in a container or a choice, at any depth; or else the value itself."""
    if type(value) is Seq:
        inner = value.items
    elif type(value) is Map:
        inner = list(value.items.values())
    elif type(value) is Range:
        inner = value.bounds
    elif type(value) is Choice:
        inner = [arm for _, arm in value.arms]
    elif type(value) is Phi:
        inner = [value.then, value.otherwise]
    else:
        return [value]
    if not depth:
        return [Sym(UNKNOWN, UNTRACKED_INPUT, "?")]
    found = [part for item in inner for part in _parts(item, depth - 1)]
    if isinstance(value, (Seq, Map)) and value.open and not value.shared:
        found.append(Sym(UNKNOWN, UNTRACKED_INPUT, "?"))
    return found


def stage_name(value: Value) -> str:
    """A container has the greatest stage of what it holds."""
    if not (value.lazy or isinstance(value, (Seq, Map, Range))):
        return value.stage.name.lower()
    return max((part.stage for part in _parts(value)), default=STATIC).name.lower()


def type_name(value: Value, depth: int = _MAX_DEPTH) -> str:
    """Empty if it is not known."""
    if isinstance(value, Staged):
        return type_text(value.type)
    if type(value) is Const:
        return type(value.value).__name__
    if type(value) is Sym:
        return value.kind or ""
    if isinstance(value, (Instance, Member)):
        return value.cls.node.name
    if type(value) is Class:
        return f"type[{value.node.name}]"
    if type(value) is Range:
        return value.maker.rpartition(".")[2]
    if type(value) is Choice:
        kinds = dict.fromkeys(type_name(arm, depth) for _, arm in value.arms)
        return "" if "" in kinds else " | ".join(kinds)
    if type(value) is Seq:
        if value.open or not depth or not 0 < len(value.items) <= _MAX_ITEMS:
            return str(value.kind)
        items = [type_name(item, depth - 1) for item in value.items]
        return (
            f"{value.kind}[{', '.join(i or '?' for i in items)}]" if any(items) else str(value.kind)
        )
    return "module" if type(value) is Namespace else _PLAIN_TYPES.get(type(value), "")


def constant(value: Value) -> str | None:
    """The value as code, if it is known."""
    if type(value) is Const:
        too_long = type(value.value) is int and value.value.bit_length() > 128
        return None if too_long else shortened(repr(value.value))
    if type(value) is Member:
        return value.name
    if type(value) is External:
        return value.name.rpartition(".")[2]
    if type(value) is Seq and value.kind is TUPLE and not value.open:
        items = [constant(item) if type(item) is Const else None for item in value.items]
        if items and all(items):
            return shortened(f"({', '.join(map(str, items))}{',' * (len(items) == 1)})")
    return None


def _runtime_origin(value: Value) -> Origin | None:
    runtime = (part for part in _parts(value) if part.stage == RUNTIME)
    return next(filter(None, (part.origin for part in runtime if isinstance(part, Staged))), None)


class Reasons:
    """The engine keeps a history only for runtime values. The rest is told from their inputs."""

    def __init__(self) -> None:
        self._inputs: dict[int, tuple[str, Sym, Module, ast.arg, str]] = {}
        """The parameters that no known caller gave, by the newest bit of their `sources`."""
        self._held: dict[tuple[Instance, int], str] = {}
        """The runtime fields of each version of an object."""

    def note_parameter(self, module: Module, node: ast.arg, value: Value, function: str) -> None:
        symbol = value if type(value) is Sym else value.declared_input
        if symbol and symbol.free:
            entry = node.arg, symbol, module, node, function
            self._inputs.setdefault(symbol.sources.bit_length() - 1, entry)

    def of(self, value: Value) -> list[Step]:
        stage = stage_name(value)
        if stage == "runtime":
            if origin := _runtime_origin(value):
                steps = [s for s in origin.steps() if s.kind is not Turn.STATIC_ARGUMENT]
                return [step(s.module, s.node, s.message) for s in steps]
            return [Step("computed from a runtime value")]
        symbol = value if type(value) is Sym else value.declared_input
        entry = self._inputs.get(symbol.sources.bit_length() - 1) if symbol else None
        if entry and entry[1] is symbol:
            _, _, module, node, function = entry
            if stage != "static":
                return [step(module, node, f"depends on what the callers of `{function}` pass")]
            if function in ("__init__", "__post_init__"):
                return [step(module, node, "given to the constructor, before tracing begins")]
            return [step(module, node, "a compile-time parameter")]
        origin = value.origin if isinstance(value, Staged) else None
        if stage == "unknown" and origin and origin.kind is Turn.DECLARED:
            return [step(origin.module, origin.node, f"{origin.message}, which fits either stage")]
        return [Step(self._static(value) if stage == "static" else self._unknown(value))]

    def _inputs_of(self, value: Value) -> str:
        sources = 0
        for part in _parts(value):
            sources |= part.sources
        return listed(self._inputs[bit][0] for bit in members(sources) if bit in self._inputs)

    def _static(self, value: Value) -> str:
        if type(value) is Instance:
            if (key := (value, value.version)) not in self._held:
                fields = value.fields.items()
                self._held[key] = listed(n for n, field in fields if stage_name(field) == "runtime")
            held = self._held[key]
            return f"a Python object, with runtime values in {held}" if held else "a Python object"
        if type(value) is NoneValue and value.reason is not NoneOrigin.LITERAL:
            return NONE_ORIGINS[value.reason]
        if inputs := self._inputs_of(value):
            return f"computed from {inputs} while tracing"
        return "known while tracing" if isinstance(value, (Sym, Staged)) else "a Python value"

    def _unknown(self, value: Value) -> str:
        if isinstance(value, Staged):
            return "a DSL value that may be static or runtime, or hold both"
        if isinstance(value, (Seq, Map, Range)):
            return "not all that it holds is known"
        if not value.sources & UNTRACKED_INPUT and (inputs := self._inputs_of(value)):
            return f"depends on {inputs}, which may be static or runtime"
        if type(value) is Sym and isinstance(value.text, ast.Call):
            return f"kcheck cannot tell what `{shortened(ast.unparse(value.text.func))}` returns"
        return "kcheck cannot tell where it comes from"
