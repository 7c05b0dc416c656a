"""Uses of a value that fail if it is None."""

from __future__ import annotations

import ast
from typing import TYPE_CHECKING

from kcheck.engine.arguments import Call
from kcheck.engine.closures import Function
from kcheck.engine.facts import NoneUsed, Use
from kcheck.engine.regions import Region
from kcheck.engine.values import NoneOrigin, NoneValue, Staged, Sym, Value
from kcheck.logic.atoms import UNTRACKED_INPUT
from kcheck.logic.bdd import TRUE

if TYPE_CHECKING:
    from kcheck.engine.python.interpreter import Interpreter


def require_not_none(
    ev: Interpreter, value: Value, node: ast.AST, use: Use, name: str = ""
) -> None:
    """Record a fault where `value` is None. An input that only may be is assumed not to be."""
    logic, absent = ev.logic, ev.symbols.tested_for_none(value)
    if not absent and isinstance(value, (Sym, Staged)):
        return
    if ev.regions and require_not_none_in_dead_arm(ev, value, node, use, name):
        return
    if type(value) is NoneValue:
        ev.record(NoneUsed(node, use, name, value), cause_reached=value.pc)
    elif absent and logic.implies(ev.pc, absent):
        # What a caller tested may be another value that this one cannot be told from.
        if not (value.sources & UNTRACKED_INPUT and logic.implies(ev.frame.entry_pc, absent)):
            # If a caller made the test, those since then are meant to keep None away from here.
            entries = [f.entry_pc for f in ev.frame.outwards() if logic.implies(f.entry_pc, absent)]
            ev.record(
                NoneUsed(node, use, name, None), cause_reached=entries[-1] if entries else None
            )
    elif logic.both(ev.pc, absent):
        subject = value if type(value) is Sym else value.declared_input
        if subject and subject.default and ev.tracing and ev.pc == TRUE:
            ev.record(NoneUsed(node, use, name, subject.default), absent)
        else:
            ev.assume(logic.negate(absent))


def rule_out_none(ev: Interpreter, owner: Sym) -> None:
    """An attribute of `owner` is read, so a test for None that comes only later cannot hold."""
    if owner.nullable and not ev.symbols.tested_for_none(owner):
        ev.assume(ev.logic.negate(ev.symbols.is_none(owner)))


def note_defaults(ev: Interpreter, constructor: Function, call: Call) -> None:
    """An object that leaves an option out is sure to be made, so None is a value of its input."""
    outline = constructor.outline
    given = dict(zip(outline.positional, call.args, strict=False)) | call.kwargs
    for name, default in outline.defaults.items():
        value = given.get(name, Value())
        subject = value if type(value) is Sym else value.declared_input
        if type(default) is ast.Constant and default.value is None and subject and subject.free:
            ev.symbols.is_none(subject)
            subject.default = ev.none(default, NoneOrigin.DEFAULT)


def require_not_none_in_dead_arm(
    ev: Interpreter, value: Value, node: ast.AST, use: Use, name: str = ""
) -> bool:
    """Record the use only if it is in an arm that is traced although its test excludes None."""
    logic, symbols = ev.logic, ev.symbols
    source = value if type(value) is NoneValue else None
    absent = symbols.is_none(value) if value.lazy or source else symbols.tested_for_none(value)
    if absent and (fails := logic.both(ev.pc, absent)):
        for region in ev.regions:
            if region.holds is None or logic.both(fails, region.holds):
                continue
            is_guarded_further = (ev.frame.unsplit_pc or ev.pc) != region.pc
            if not region.holds and is_guarded_further and not _tests_for_none(region):
                continue  # a test inside the arm is the one that is meant to keep None out
            is_plain_none = source and not ev.frame.unsplit_pc
            if is_plain_none or logic.both(ev.frame.unsplit_pc or ev.pc, region.holds):
                # A test for None shows that None gets here. Otherwise a caller may rule it out.
                cause_reached = source.pc if source and not _tests_for_none(region) else None
                ev.record(NoneUsed(node, use, name, source, region), absent, cause_reached)
                return True
    return False


def _tests_for_none(region: Region) -> bool:
    test = region.node.test if isinstance(region.node, (ast.If, ast.While)) else region.node
    names_none = any(type(part) is ast.Constant and part.value is None for part in ast.walk(test))
    return names_none or type(region.test) is NoneValue
