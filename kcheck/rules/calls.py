"""Checks that a call fits its callee. Each DSL names its rules."""

import ast
from functools import partial

from kcheck.diagnostics.rule import Rule
from kcheck.engine.closures import Class, Function
from kcheck.engine.facts import BadCall
from kcheck.host.facts import (
    CallbackMisfit,
    CompiledMisfit,
    InheritedMisfit,
    ShiftedArgument,
    UnpackedReturn,
    WrittenMisfit,
)
from kcheck.host.signatures import Shift
from kcheck.rules.checks import Checks
from kcheck.rules.doubts import Doubt
from kcheck.rules.finding import Finding, Mark
from kcheck.rules.specialisations import misfit_words
from kcheck.semantic.modules import Module
from kcheck.semantic.syntax import first_name, quoted

_FLAG_PICKS_CALLEE = Doubt("note", "the flag that guards the call may tell which callee this is")
_OVERRIDDEN = Doubt("warning", "a subclass may replace the method")
_UNUSED_HEIR = Doubt("warning", "the subclass may never take this path through its base")
_ARM_OF_SUBCLASS = Doubt("note", "this arm may be meant for a subclass that replaces the method")
_ARM_OF_OTHER_CLASS = Doubt("note", "this arm may be meant for other classes")
_UNUSED_CALLBACK = Doubt("warning", "the flags that go with this callback may avoid the call")
_SOME_SIZES = Doubt("warning", "")


def register(checks: Checks, mismatch: Rule, unpacking: Rule) -> Rule:
    """Give a DSL these checks. Returns its rule for shifted arguments."""
    rule = checks.describe(
        "shifted-argument",
        "A positional argument has the name of a later parameter, and a default hides the shift",
        """
        When a function gains a parameter in the middle, a positional call that was not updated
        still binds if the last parameter has a default. Each later argument then goes to its
        neighbour's parameter. Pass by keyword where the difference in names is meant.
        """,
        """
        def scale(x, bias=None, factor=1.0): ...

        scale(x, factor)
        """,
        "scale(x, factor=factor)",
        severity="warning",
    )
    checks.on(BadCall)(partial(bad_call, mismatch))
    checks.on(WrittenMisfit)(partial(_written, mismatch))
    checks.on(CompiledMisfit)(partial(_compiled, mismatch))
    checks.on(CallbackMisfit)(partial(_callback, mismatch))
    checks.on(InheritedMisfit)(partial(_inherited, mismatch))
    checks.on(UnpackedReturn)(partial(_unpacked, unpacking))
    checks.on(ShiftedArgument)(
        lambda fact: shifted(rule, fact.frame.module, fact.callee, fact.shift)
    )
    return rule


def bad_call(rule: Rule, fact: BadCall) -> Finding:
    finding = _finding(rule, fact)
    if fact.is_guarded and _is_held_by_variable(fact):
        finding.doubts = [_FLAG_PICKS_CALLEE]
    return finding


def _written(rule: Rule, fact: WrittenMisfit) -> Finding:
    finding = _finding(rule, fact)
    if fact.may_be_overridden:
        finding.doubts = [_ARM_OF_SUBCLASS if fact.is_in_arm else _OVERRIDDEN]
    return finding


def _compiled(rule: Rule, fact: CompiledMisfit) -> Finding:
    finding = _finding(rule, fact)
    finding.message, finding.code = f"the compiled {finding.message}", "ValueError"
    finding.help = "pass the kernel's parameters, except the outputs that it allocates itself"
    return finding


def _callback(rule: Rule, fact: CallbackMisfit) -> Finding:
    finding, argument = _finding(rule, fact), fact.argument
    finding.marks = [*finding.marks, Mark(argument.module, argument.node, "passed here")]
    finding.doubts = [_UNUSED_CALLBACK]
    return finding


def _inherited(rule: Rule, fact: InheritedMisfit) -> Finding:
    finding, heir = _finding(rule, fact.call), fact.heir.node.name
    name, problem = f"{heir}.{_name_of(fact.call.callee)}", misfit_words(fact.call.mismatch)
    finding.message = f"`{name}` {problem}, in a method that `{heir}` inherits"
    finding.help = "give the subclass's method the parameters that its base passes"
    finding.doubts = [_ARM_OF_OTHER_CLASS if fact.is_in_arm else _UNUSED_HEIR]
    return finding


def _finding(rule: Rule, fact: BadCall) -> Finding:
    callee = fact.callee
    return Finding(
        rule,
        f"`{name_of(callee)}` {misfit_words(fact.mismatch, isinstance(callee, Class))}",
        "called here",
        [Mark(callee.scope.module, callee.node, "defined here")],
        "make the arguments fit the parameters",
        "ARG_BIND_FAILED" if isinstance(callee, Function) and callee.role else "TypeError",
    )


def _unpacked(rule: Rule, fact: UnpackedReturn) -> Finding:
    items = f"{fact.length} item{'s' * (fact.length != 1)}"
    return Finding(
        rule,
        f"`{fact.callee.name}` returns {items}{'' if fact.is_sure else ' for an empty input'}, "
        f"but its result is unpacked into {fact.targets}",
        "unpacked here",
        [Mark(fact.callee.module, fact.returned, f"returns {items}")],
        "give every `return` the length that the callers unpack",
        "ValueError",
        doubts=[_SOME_SIZES] * (not fact.is_sure) + [_OVERRIDDEN] * fact.may_be_overridden,
    )


def shifted(rule: Rule, module: Module, callee: Function | Class, shift: Shift) -> Finding:
    argument, parameter, defaulted = shift
    return Finding(
        rule,
        f"{quoted(argument)} goes to the parameter `{parameter}` of `{name_of(callee)}`, "
        f"and `{defaulted}` keeps its default",
        "a later parameter has this name",
        [Mark(callee.scope.module, callee.node, "defined here")],
        "add the argument that is missing before it, or pass it by keyword",
        at=(module, argument),
    )


def _is_held_by_variable(fact: BadCall) -> bool:
    """Whether the callee is an attribute of a local object, under another name than its own."""
    func = fact.node.func if isinstance(fact.node, ast.Call) else None
    if type(func) is not ast.Attribute or first_name(func) not in fact.frame.env:
        return False
    return func.attr != _name_of(fact.callee)


def _name_of(callee: Function | Class) -> str:
    return callee.name if isinstance(callee, Function) else callee.node.name


def name_of(callee: Function | Class) -> str:
    """With its class, if the name is one that many share."""
    if isinstance(callee, Function) and callee.owner and callee.name.startswith("__"):
        return f"{callee.owner.node.name}.{callee.name}"
    return _name_of(callee)
