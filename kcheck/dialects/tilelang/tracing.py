"""One trace of a kernel or macro, and the passes over what it has emitted."""

from collections.abc import Iterator
from contextlib import contextmanager

from kcheck.dialects.tilelang import jit_options
from kcheck.dialects.tilelang.facts import ExpiredRead, NotCarried, TraceTimeRead
from kcheck.dialects.tilelang.passes import (
    exchange,
    initialisation,
    launches,
    ownership,
    races,
    replay,
    tmem,
)
from kcheck.dialects.tilelang.state import TileInterpreter
from kcheck.dialects.tilelang.tensors import operands
from kcheck.engine.closures import Function
from kcheck.engine.facts import Fact
from kcheck.engine.state import Phase

_PASSES = (
    replay.check,
    races.check,
    ownership.check,
    exchange.check,
    tmem.check,
    operands.check,
    launches.check,
)


@contextmanager
def program(ev: TileInterpreter, function: Function) -> Iterator[None]:
    dsl = ev.dsl
    steps, first, repeating, phase = ev.steps, len(ev.facts), ev.repeating, ev.phase
    dsl.begin_program(ev)
    ev.steps, ev.phase, ev.repeating = 0, Phase.TRACE, -1
    root = dsl.block
    dsl.recorder.begin_kernel()
    dsl.targets_cpu = jit_options.targets_cpu(ev, function)
    configs = jit_options.jit_option(ev, function, "pass_configs")
    yield
    if not dsl.keeps_binds:
        keeps = jit_options.keeps_binds(ev, configs)
        dsl.keeps_binds = replay.is_switched_off(function) if keeps is None else keeps
    statements = list(root.walk())
    for examine in _PASSES:
        examine(ev, statements)
    ev.facts[first:] = _without_echoes(ev.facts[first:])
    ev.facts += initialisation.unset_reads(ev)
    ev.uncalled.clear()
    dsl.recorder.end_kernel()
    dsl.begin_program(ev)
    ev.steps, ev.phase, ev.repeating = steps, phase, repeating


def _without_echoes(facts: list[Fact]) -> list[Fact]:
    """An assignment whose name is read after the loop is reported there, and only there."""
    sites = {fact.bound_at for fact in facts if isinstance(fact, ExpiredRead)}
    sites |= {fact.changed_at for fact in facts if isinstance(fact, TraceTimeRead)}
    return [fact for fact in facts if not (isinstance(fact, NotCarried) and fact.node in sites)]
