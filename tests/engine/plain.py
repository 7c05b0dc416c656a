"""Runs a program in the engine with no DSL, and tells what it inferred for each specialisation.

The program defines `main`, whose parameters are unknown static inputs. It may call `see(value)`,
which notes the value, and `runtime()`, which gives a runtime value.
"""

import ast
from dataclasses import dataclass
from enum import Enum

from kcheck.engine import stdlib
from kcheck.engine.closures import Instance, Member
from kcheck.engine.entries import Entries
from kcheck.engine.protocols import Semantics
from kcheck.engine.python.interpreter import Interpreter
from kcheck.engine.state import Phase
from kcheck.engine.values import RUNTIME, STATIC, UNTYPED, Const, Map, NoneValue, Seq, SeqKind, Sym
from kcheck.limits import Limits
from kcheck.logic.atoms import Test
from kcheck.logic.bdd import members
from kcheck.semantic.modules import Module
from kcheck.semantic.project import Project
from kcheck.source.files import Source, Sources


@dataclass(frozen=True)
class Unknown:
    """Any value of the named type, or of any type."""

    kind: str | None = None
    nullable: bool = True
    is_runtime: bool = False

    def __repr__(self):
        return "runtime" if self.is_runtime else "?"


@dataclass
class OneOf:
    options: list

    def __repr__(self):
        return " | ".join(sorted(set(map(repr, self.options))))


@dataclass
class SetOf:
    """Two of its items may turn out to be equal."""

    items: list

    def __repr__(self):
        return "{" + ", ".join(sorted(set(map(repr, self.items)))) + "}" if self.items else "set()"


@dataclass
class Object:
    """An instance, by those of its fields that are known to be set."""

    cls: str
    fields: dict

    def __repr__(self):
        return f"{self.cls}({', '.join(f'{k}={v!r}' for k, v in self.fields.items())})"


@dataclass(frozen=True)
class Enumerator:
    name: str

    def __repr__(self):
        return self.name


class Specialisation:
    """One setting of the inputs. Tests on anything else stay undecided."""

    def __init__(self, ev, inputs):
        self.ev, self.inputs = ev, inputs
        self.seen = {}
        """For each line with a `see`, a value for each time that the engine may have got there."""

    def holds(self, cond):
        """True, False, or None if that depends on more than the inputs."""
        logic = self.ev.logic
        for variable in members(logic.support[cond]):
            outcome = self._outcome(self.ev.symbols.atoms[variable])
            if outcome is not None:
                cond = logic.simplify(cond, logic.variable(variable) ^ (not outcome))
        return bool(cond) if cond <= 1 else None

    def _outcome(self, atom):
        if atom.subject not in self.inputs:
            return None
        actual = self.inputs[atom.subject]
        if atom.test in (Test.TRUE, Test.IS_NONE):
            return bool(actual) if atom.test is Test.TRUE else actual is None
        if not isinstance(atom.operand, (int, float, str)):
            return None
        if atom.test is Test.EQUALS:
            return actual == atom.operand
        return None if actual is None else actual < atom.operand

    def picture(self, value, depth=0):
        """A value as Python data, with `Unknown` and `OneOf` for what is not known."""

        def each(values):
            return [self.picture(inner, depth + 1) for inner in values]

        if depth > 6:
            return Unknown()
        if value.lazy:
            arms = [arm for cond, arm in self.ev.arms(value) if self.holds(cond) is not False]
            options = [Unknown() if arm.lazy else self.picture(arm, depth + 1) for arm in arms]
            return options[0] if len(options) == 1 else OneOf(options)
        match value:
            case Const():
                return value.value
            case NoneValue():
                return None
            case Sym() if value in self.inputs:
                return self.inputs[value]
            case Sym(kind="bool", nullable=False) if value.cond is not None:
                truth = self.holds(value.cond)
                return Unknown("bool", False) if truth is None else truth
            case Sym():
                return Unknown(value.kind, value.nullable)
            case Seq(open=False, kind=SeqKind.TUPLE):
                return tuple(each(value.items))
            case Seq(open=False, kind=SeqKind.LIST):
                return each(value.items)
            case Seq(open=False, kind=SeqKind.SET):
                return SetOf(each(value.items))
            case Map(open=False) if all(isinstance(key, (Const, Member)) for key in value.items):
                return dict(zip(each(value.items), each(value.items.values()), strict=True))
            case Member():
                return Enumerator(f"{value.cls.node.name}.{value.name}")
            case Instance():
                fields = dict(zip(value.fields, each(value.fields.values()), strict=True))
                return Object(value.cls.node.name, fields)
        return Unknown(is_runtime=value.stage == RUNTIME)

    @property
    def faults(self):
        """The facts that surely hold."""
        return [fact for fact in self.ev.facts if self.holds(fact.when)]


class Probes(Semantics):
    def __init__(self, ev):
        self.ev, self.specialisations = ev, []

    def call_library(self, callee, call):
        name = ast.unparse(call.callee_node) if type(callee) is Sym else ""
        if name == "runtime":
            return self.ev.runtime(UNTYPED, call.node, "it comes from the device")
        if name != "see":
            return None
        for one in self.specialisations:
            if one.holds(self.ev.pc) is not False:
                one.seen.setdefault(call.node.lineno, []).append(one.picture(call.args[0]))
        return self.ev.none(call.node)


def infer(text, settings=({},)):
    """Run `main` once, and read the result for each of the settings of its parameters."""
    module = Module(Source.from_text("/program.py", text))
    ev = Interpreter(Project(Sources()), module, None, stdlib.MODELS, Limits())
    ev.semantics = probes = Probes(ev)
    entries = Entries(ev)
    main = entries.value_of(next(d for d in entries.definitions if d.name == "main"))
    ev.phase = Phase.TRACE
    call = entries.unseen_call(main)
    inputs = dict(zip(main.outline.positional, call.args, strict=True))
    for symbol in inputs.values():
        symbol.stage = STATIC
    probes.specialisations = [
        Specialisation(ev, {inputs[name]: value for name, value in setting.items()})
        for setting in settings
    ]
    entries.run_body(main, call)
    return probes.specialisations


def admits(picture, actual):
    """Whether a real value is one of those that a picture stands for."""
    match picture:
        case Unknown() if actual is None:
            return picture.nullable
        case Unknown():
            return picture.kind in (None, *(cls.__name__ for cls in type(actual).__mro__))
        case OneOf():
            return any(admits(option, actual) for option in picture.options)
        case Enumerator():
            return (
                isinstance(actual, Enum)
                and picture.name == f"{type(actual).__name__}.{actual.name}"
            )
        case Object():
            return picture.cls == type(actual).__name__ and all(
                admits(field, getattr(actual, name, None)) for name, field in picture.fields.items()
            )
        case SetOf():
            if not isinstance(actual, (set, frozenset)):
                return False
            if is_known(picture):
                return _plain(picture.items) == _plain(actual)
            return bool(actual) and len(actual) <= len(picture.items)
        case tuple() | list() | dict() if type(actual) is not type(picture):
            return False
        case dict():
            return admits(list(picture.items()), list(actual.items()))
        case tuple() | list():
            return len(picture) == len(actual) and all(map(admits, picture, actual))
    return type(picture) is type(actual) and picture == actual


def _plain(items):
    return {item if isinstance(item, (int, float, str)) else repr(item) for item in items}


def is_known(picture):
    match picture:
        case Unknown() | OneOf():
            return False
        case Object(fields=inner) | (dict() as inner):
            return all(map(is_known, inner.values()))
        case SetOf():
            return all(isinstance(item, (int, float, str)) for item in picture.items)
        case tuple() | list():
            return all(map(is_known, picture))
    return True
