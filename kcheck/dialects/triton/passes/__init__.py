"""Searches of a finished trace for faults that compile."""

import ast

from kcheck.dialects.triton.decorators import Tuner
from kcheck.dialects.triton.passes import masks, overflow, tuning
from kcheck.dialects.triton.state import TritonInterpreter
from kcheck.engine.values import Seq


def run(ev: TritonInterpreter, tuners: list[Tuner], grid: Seq | None, launch: ast.AST) -> None:
    ev.facts += masks.missing_masks(ev)
    ev.facts += masks.undefined_lanes(ev)
    ev.facts += overflow.narrow_products(ev)
    for tuner in tuners:
        ev.facts += tuning.repeated_writes(ev, tuner)
    if grid and ev.dsl.trace.tuned:
        tuning.check_grid(ev, grid, launch)
