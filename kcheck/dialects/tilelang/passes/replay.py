"""Counts how often each call with an effect runs, once the compiler has copied expressions."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from kcheck.device.integers.ranges import always_holds
from kcheck.dialects.tilelang.facts import Refusal, Refused, Repeated, Runs
from kcheck.dialects.tilelang.jit_options import KEEP_BINDS
from kcheck.dialects.tilelang.passes.splitting import kept_binds, pieces, written_in
from kcheck.dialects.tilelang.program import Block, Statement, StatementKind
from kcheck.dialects.tilelang.state import TileInterpreter, report
from kcheck.dialects.tilelang.values import (
    GLOBAL,
    SHARED,
    Bound,
    Enclosure,
    Expr,
    Load,
    Memory,
    Operation,
    effects_of,
    is_unknown,
    parts,
)
from kcheck.engine.closures import Function
from kcheck.engine.regions import RegionKind
from kcheck.engine.values import RUNTIME, Value
from kcheck.logic.bdd import FALSE, TRUE, Cond
from kcheck.semantic import syntax
from kcheck.semantic.modules import Module

IN_IF, IN_PIPELINE, IN_TEST = "replays-binds-in-if", "replays-binds-in-pipeline", "replays-if-tests"
_MAX_USES = 32

Pasted = Mapping[Value, Cond]
"""The binds whose value takes the place of their variable, and when."""


class Use(NamedTuple):
    """One copy of a call in the generated code."""

    statement: Statement
    when: Cond
    is_checked: bool = False
    """It is in an index of a global tensor, which the bounds checks copy."""
    is_skippable: bool = False
    """It was pasted into an operand that a runtime test may skip."""
    through: tuple[Bound, ...] = ()


def check(ev: TileInterpreter, statements: Sequence[Statement]) -> None:
    holders = [s for s in statements if any(map(effects_of, _roots(s)))]
    by_effect: dict[Expr, list[Statement]] = {}
    for statement in holders:
        for effect in frozenset().union(*map(effects_of, _roots(statement))):
            by_effect.setdefault(effect, []).append(statement)
    if not holders:
        return
    in_ifs = _pasted_in_ifs(ev, holders) if _applies(ev, IN_IF) and not ev.dsl.keeps_binds else {}
    for effect in sorted(by_effect, key=lambda e: (e.created_at, *_position(e.node))):
        holders = by_effect[effect]
        uses = _uses(ev, holders, effect, {})
        if not uses:
            continue
        if isinstance(effect, Operation) and effect.is_broken:
            if any(use.statement.operation is not effect for use in uses):
                frame, ev.frame = ev.frame, effect.frame
                ev.record(Refused(effect.node, Refusal.PREVIOUS_EXTREMUM), uses[0].when)
                ev.frame = frame
        elif fault := _miscount(ev, effect.block, uses):
            how, when = fault
            statement = uses[0].statement
            at = effect.node if effect.frame is statement.frame else statement.node
            report(ev, Repeated(at, effect, how, [u.statement for u in uses]), statement, when)
        elif effect.op not in ("atomic_max", "atomic_min") or ev.dsl.release.has(IN_IF):
            _replayed(ev, holders, effect, uses[0].statement, in_ifs)


def _position(node: ast.AST) -> tuple[int, int]:
    return getattr(node, "lineno", 0), getattr(node, "col_offset", 0)


def _applies(ev: TileInterpreter, capability: str) -> bool:
    return ev.dsl.release.has(capability) or ev.dsl.may_have(capability)


def _replayed(
    ev: TileInterpreter, holders: list[Statement], effect: Expr, home: Statement, in_ifs: Pasted
) -> None:
    """`home` is the statement that the call is written in."""
    bind, block = home.target if home.kind is StatementKind.BIND else None, home.block
    fault, uses, capability = None, [], ""
    if isinstance(bind, Bound) and bind in in_ifs:
        capability, uses = IN_IF, _uses(ev, holders, effect, in_ifs)
        fault = _miscount(ev, block, uses) if uses else _vanishes(bind, in_ifs)
        fault = fault and (fault[0], ev.logic.both(fault[1], in_ifs[bind]))
    elif isinstance(bind, Bound) and block.construct == "Pipelined" and _applies(ev, IN_PIPELINE):
        capability, pasted = IN_PIPELINE, _pasted_in_pipeline(ev, block)
        if bind in pasted:
            uses = _uses(ev, holders, effect, pasted)
            fault = _per_statement(ev, block, uses) if uses else _vanishes(bind, pasted)
            fault = fault and (fault[0], ev.logic.both(fault[1], pasted[bind]))
    test = uses[0].statement if len(uses) == 1 and capability == IN_IF else home
    after = _after_barrier(ev, test.inner) if test.inner and not fault else None
    if test.inner and after and _applies(ev, IN_TEST):
        capability, block, fault, uses = (
            IN_TEST,
            test.inner,
            (Runs.AFTER_BARRIER, TRUE),
            [Use(after, TRUE)],
        )
    if fault:
        fact = Repeated(
            bind.node if isinstance(bind, Bound) else home.node,
            effect,
            fault[0],
            [use.statement for use in uses],
            bind if isinstance(bind, Bound) else None,
            block,
            capability,
            not ev.dsl.release.has(capability),
            capability == IN_PIPELINE and _is_specialised(ev.module),
        )
        report(ev, fact, home, fault[1])


def _is_specialised(module: Module) -> bool:
    """Whether the module's code names only architectures from sm_90 on, and keeps their TMA."""
    said = " ".join(_values_named(module, module.tree)).lower()
    named = [int(number) for number in re.findall(r"\bsm_(\d+)", said)]
    return bool(named) and min(named) >= 90 and not re.search("disable_(warp_spec|tma)", said)


@syntax.remembered
def _values_named(module: Module, tree: ast.Module) -> list[str]:
    """The attributes that a module uses, and the strings that are no statements."""
    found = []
    for node in ast.walk(tree):
        if type(node) is ast.Attribute:
            found.append(node.attr)
        for child in () if type(node) is ast.Expr else ast.iter_child_nodes(node):
            if type(child) is ast.Constant and isinstance(child.value, str):
                found.append(child.value)
    return found


def _roots(statement: Statement) -> list[Value]:
    stored = statement.target if statement.kind is StatementKind.STORE else None
    return [*statement.values, stored] if stored else list(statement.values)


def _uses(ev: TileInterpreter, holders: list[Statement], effect: Expr, pasted: Pasted) -> list[Use]:
    logic, found = ev.logic, list[Use]()

    def visit(value: Value, use: Use, skippable: bool) -> None:
        for cond, part in parts(value):
            if not isinstance(part, Expr) or effect not in part.effects or len(found) > _MAX_USES:
                continue
            here = use._replace(when=logic.both(use.when, cond))
            if part is effect:
                found.extend([here] if here.when else [])
            elif isinstance(part, Bound):
                if when := logic.both(here.when, pasted.get(part, FALSE)):
                    through = (*here.through, part)
                    here = here._replace(when=when, through=through)
                    visit(part.operands[0], here._replace(is_skippable=skippable), skippable)
            else:
                if isinstance(part, Load):
                    here = here._replace(is_checked=here.is_checked or part.memory.space == GLOBAL)
                elif _is_clamp(part):
                    here = here._replace(is_checked=False)
                for position, operand in enumerate(part.operands):
                    lazy = position > 0 and part.op in ("select", "And", "Or")
                    visit(operand, here, skippable or lazy)

    for statement in holders:
        when = statement.when
        if statement.kind is StatementKind.BIND and statement.target:
            when = logic.without(when, pasted.get(statement.target, FALSE))
        for root in _roots(statement) if when else ():
            visit(root, Use(statement, when), False)
    return found


def _is_clamp(value: Expr) -> bool:
    """Whether it bounds an index on both sides, so that the compiler adds no check."""
    if value.op in ("min", "max"):
        other = "max" if value.op == "min" else "min"
        return any(getattr(operand, "op", "") == other for operand in value.operands)
    return value.op in ("Mod", "BitAnd", "clamp")


def _miscount(ev: TileInterpreter, home: Enclosure, uses: list[Use]) -> tuple[Runs, Cond] | None:
    """How and when the copies fail to run exactly once each time that `home` runs."""
    logic = ev.logic
    once = twice = FALSE
    branches: dict[object, Cond] = {}

    def branch(key: object) -> Cond:
        if key not in branches:
            branches[key] = ev.symbols.truth(ev.symbols.unknown(), home.node)
        return branches[key]

    for use in uses:
        statement = use.statement
        if use.is_checked:
            return Runs.IN_BOUNDS_CHECKS, use.when
        kind = statement.inner.kind if statement.inner else None
        if kind is RegionKind.FOR or (kind is RegionKind.WHILE and use.through):
            return Runs.PER_BOUND_TEST, use.when
        runs = logic.both(use.when, branch(use)) if use.is_skippable else use.when
        inner = statement
        is_inside = any(block is home for block in statement.block.outwards())
        for outer in statement.around() if is_inside else ():
            block = outer.inner
            if block is None or block is home:
                break
            if block.is_loop:
                return Runs.PER_ITERATION, use.when
            if (
                block.kind is RegionKind.IF
                and block.test
                and not always_holds(ev.dsl.recorder.scalars, block.test)
            ):
                taken = branch(block)
                runs = logic.both(runs, logic.negate(taken) if inner.arm else taken)
            inner = outer
        once, twice = logic.either(once, runs), logic.either(twice, logic.both(once, runs))
    runtime = sum(logic.support[cond] for cond in branches.values())
    if twice:
        return Runs.PER_USE, logic.negate(logic.regardless(logic.negate(twice), runtime))
    sometimes = logic.negate(logic.regardless(logic.negate(once), runtime))
    when = logic.without(sometimes, logic.regardless(once, runtime))
    return (Runs.UNDER_CONDITION, when) if when and any(use.through for use in uses) else None


def _vanishes(bind: Bound, pasted: Pasted) -> tuple[Runs, Cond] | None:
    """A bind without uses is dropped. One that went to code that is not followed may have some."""
    binds = [link for link in pasted if isinstance(link, Bound) and bind.effects & link.effects]
    seen = sum(1 for link in binds for _ in _binds_in(link.operands[0], binds))
    return (Runs.NEVER, TRUE) if seen >= sum(link.reads for link in binds) else None


def _binds_in(value: Value, wanted: list[Bound]) -> Iterator[Bound]:
    for _, part in parts(value):
        if isinstance(part, Bound):
            yield from [part] if part in wanted else []
        elif isinstance(part, Expr) and part.effects:
            for operand in part.operands:
                yield from _binds_in(operand, wanted)


def _pasted_in_ifs(ev: TileInterpreter, holders: list[Statement]) -> Pasted:
    pasted: dict[Value, Cond] = {}
    for block in {statement.block for statement in holders if statement.kind is StatementKind.BIND}:
        if (
            block.kind is not RegionKind.IF
            or block.has_else
            or not block.test
            or always_holds(ev.dsl.recorder.scalars, block.test)
        ):
            continue
        kept, acts = kept_binds(ev, block), FALSE
        for statement in block.body:
            if statement.kind is not StatementKind.BIND or any(
                a.target for a in statement.accesses
            ):
                acts = ev.logic.either(acts, statement.when) if _adds_to(block, statement) else acts
        for statement in block.body:
            if statement.kind is StatementKind.BIND and statement.target:
                when = ev.logic.without(ev.logic.both(statement.when, acts), kept[statement])
                pasted.update({statement.target: when} if when else {})
    return pasted


def _adds_to(block: Block, statement: Statement) -> bool:
    """Whether a statement keeps the body from being a lone bind."""
    return statement.kind is not StatementKind.BIND or statement is not block.body[0]


def _pasted_in_pipeline(ev: TileInterpreter, loop: Block) -> Pasted:
    logic, stages = ev.logic, loop.options.get("num_stages")
    if stages is None or stages.stage == RUNTIME or is_unknown(stages):
        return {}
    staged, prefetches = ev.symbols.truth(stages, loop.node), FALSE
    for position, statement in enumerate(loop.body):
        accesses = [access for inner in statement.walk() for access in inner.accesses]
        filled = {a.target.memory for a in accesses if a.writes and a.target.memory.space == SHARED}
        if filled and any(not a.writes and a.target.memory.space == GLOBAL for a in accesses):
            for later in (s for outer in loop.body[position + 1 :] for s in outer.walk()):
                if any(not a.writes and a.target.memory in filled for a in later.accesses):
                    prefetches = logic.either(prefetches, logic.both(statement.when, later.when))
    written, pasted = written_in(ev, loop), dict[Value, Cond]()
    for statement in loop.body:
        if statement.kind is StatementKind.BIND and statement.target:
            when = logic.without(logic.both(staged, prefetches), written.clashes(statement))
            pasted.update({statement.target: when} if when else {})
    return pasted


def _per_statement(ev: TileInterpreter, loop: Block, uses: list[Use]) -> tuple[Runs, Cond] | None:
    logic, once, twice = ev.logic, FALSE, FALSE
    for piece in pieces(ev, loop):
        inside, runs = {s for part in piece for s in part.walk()}, FALSE
        for use in uses:
            if use.statement in inside or use.statement in piece[0].around():
                runs = logic.either(runs, logic.both(use.when, piece[0].when))
        once, twice = logic.either(once, runs), logic.either(twice, logic.both(once, runs))
    return (Runs.PER_STATEMENT, twice) if twice else None


def _after_barrier(ev: TileInterpreter, block: Block) -> Statement | None:
    """The statement of an `if` before which the compiler puts a barrier, and the test again."""
    if block.kind is not RegionKind.IF or block.has_else or not block.statement:
        return None
    siblings = block.statement.block.body
    earlier = siblings[: siblings.index(block.statement)][-1:]
    pending: set[tuple[Memory, bool]] = {
        (a.target.memory, a.writes) for s in earlier for a in s.accesses if a.writes
    }
    for position, piece in enumerate(pieces(ev, block)):
        statements = [inner for part in piece for inner in part.walk()]
        if any(statement.may_synchronise for statement in statements):
            pending = set()
            continue
        own = {(a.target.memory, a.writes) for s in statements for a in s.accesses}
        if any(memory.space == SHARED and (memory, not w) in pending for memory, w in own):
            if position:
                return piece[0]
            pending = set()
        pending |= own
    return None


def is_switched_off(function: Function) -> bool:
    """Whether the module sets the pass option that keeps binds, other than for another kernel."""
    line = function.node.lineno
    return any(
        owner is None or owner.lineno <= line <= (owner.end_lineno or 0)
        for owner in _switches(function.module, function.module.tree)
    )


@syntax.remembered
def _switches(module: Module, tree: ast.Module) -> list[ast.stmt | None]:
    """For each place that sets the option to False, the kernel or factory that holds it."""
    found: list[ast.stmt | None] = []
    words = KEEP_BINDS, KEEP_BINDS.upper()  # in the option's string, and in its enum member
    for top in tree.body if any(map(module.has_word, words)) else ():
        for node in ast.walk(top):
            pairs: list[tuple[ast.expr | None, ast.expr]] = []
            if type(node) is ast.Dict:
                pairs += zip(node.keys, node.values, strict=True)
            elif type(node) is ast.Assign:
                pairs.append((node.targets[0], node.value))
            for key, value in pairs:
                is_on = type(value) is ast.Constant and value.value
                if key and any(word in ast.unparse(key) for word in words) and not is_on:
                    callees = (part.func for part in ast.walk(top) if type(part) is ast.Call)
                    launches = any((syntax.last_name(c) or "").endswith("Kernel") for c in callees)
                    found.append(top if launches else None)
    return found
