"""The parts of the interpreter's state that have a job of their own."""

import ast
from collections.abc import Hashable
from dataclasses import dataclass, field
from enum import IntEnum, auto
from typing import NamedTuple

from kcheck.engine.annotations import Declared
from kcheck.engine.closures import Class
from kcheck.engine.values import Namespace, Sym, Value
from kcheck.logic.bdd import Cond
from kcheck.logic.tags import Tag
from kcheck.semantic.modules import Module
from kcheck.semantic.project import Package


class Phase(IntEnum):
    """What kind of code is being run. From `ENTERING` on it is part of a trace."""

    BEFORE_TRACE = auto()
    """Something that had happened by the time it is needed: a module's constant, a default."""
    PLAIN = auto()
    """Python outside any trace, though perhaps a helper of a traced function."""
    HOST = auto()
    """Python that surely runs on the host, with no trace around it."""
    ENTERING = auto()
    """The host has called into a trace, whose first function has yet to convert its arguments."""
    TRACE = auto()
    SPECULATIVE = auto()
    """A nested function that nothing was seen to call, at a time when its variables may be gone."""


class Callers(Tag):
    """What is known of the calls of an entry point."""

    UNKNOWN = auto()
    NEEDS_NONE = auto()
    """It takes no arguments, so what it compiles is one real specialisation."""
    NEVER_REACH_IT = auto()
    """It has callers, but no specialisation of theirs was seen to call it."""


class UnseenArgument(NamedTuple):
    """What an unknown value stands for: a parameter in a call that was not seen."""

    function: tuple[str, int, int]
    """The path, line and column of its definition."""
    name: str
    constructs: Sym | None = None
    """The object, if the call is of its constructor."""
    may_be_none: bool = True
    """False if the parameter is declared as something else."""


@dataclass
class Interned:
    """Values compare by identity, so each of these is made only once."""

    externals: dict[str, Value] = field(default_factory=dict)
    namespaces: dict[Package, Namespace] = field(default_factory=dict)
    undefined: dict[tuple[Module, str], Value] = field(default_factory=dict)
    """The globals that nothing binds, as in a template whose constants are injected."""
    choices: dict[tuple[tuple[Cond, Value], ...], Value] = field(default_factory=dict)
    declarations: dict[ast.expr, Declared] = field(default_factory=dict)
    refined: dict[Hashable, Value] = field(default_factory=dict)
    """Unknown values, as their annotations describe them."""
    parameters: dict[Sym, UnseenArgument] = field(default_factory=dict)
    instances: dict[Sym, Class] = field(default_factory=dict)
    """The class of each unknown value that is taken for an instance."""
    classes: dict[str, Class] = field(default_factory=dict)
    """Those of the standard library whose instances are modelled, by dotted name."""
