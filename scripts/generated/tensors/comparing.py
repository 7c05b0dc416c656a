"""Holds kcheck's types and findings to the compiler's, on generated programs."""

import ast
import json
import os
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from kcheck.dialects.cute import algebra, numeric, tensors
from kcheck.dialects.cute.driver import CuteDriver
from kcheck.dialects.cute.library.queries import SPACES
from kcheck.engine import layouts, types
from kcheck.engine.layouts import Layout, Leaf, Modes, Number
from kcheck.engine.protocols import Stepper
from kcheck.engine.types import Pointer, Scalar, Shaped, Tensor
from kcheck.engine.values import Value
from kcheck.options import Options
from kcheck.rules.layouts import type_text
from kcheck.semantic.project import Project
from kcheck.source.files import Sources

from ..scoring import analyse
from .program import Program
from .statements import Seen, Tree, size

_PATH = os.path.abspath("/generated/kernel.py")
_SPACES = {space: name.rpartition(".")[2] for name, space in SPACES.items()}


def _tuples(tree: Any) -> Tree:
    return tuple(map(_tuples, tree)) if isinstance(tree, list) else tree


def grown(count: int, seed: int, kept: Path | None = None) -> Iterator[Program]:
    """Programs with the compiler's verdicts. `kept` is a file that holds them for the next run."""
    if kept and kept.exists():
        rows = kept.read_text()
    else:
        env = {k: v for k, v in os.environ.items() if not k.startswith("CUTE_DSL_")}
        rows = subprocess.check_output(
            [sys.executable, "-m", "generated.tensors.growing", str(seed * count), str(count)],
            cwd=Path(__file__).resolve().parents[2],
            env=env | {"CUTE_DSL_ARCH": "sm_90a", "OPENBLAS_NUM_THREADS": "1"},
            text=True,
        )
        if kept:
            kept.parent.mkdir(parents=True, exist_ok=True)
            kept.write_text(rows)
    for row in map(json.loads, rows.splitlines()):
        seen = {name: Seen(*map(_tuples, fields)) for name, fields in row.pop("types").items()}
        yield Program(types=seen, **row)


class _Assignments(Stepper):
    def __init__(self, driver: CuteDriver) -> None:
        self.ev = driver.ev
        self.values: list[tuple[str, Value]] = []

    def assigned(self, name: str, node: ast.AST) -> None:
        self.values.append((name, self.ev.frame.env[name]))


def inferred(text: str, release: str) -> list[tuple[str, Value]]:
    """What each variable holds, in each run that kcheck makes of the kernel."""
    project = Project(Sources({_PATH: text}))
    driver = CuteDriver(project, project.module(_PATH), Options(), release)
    assignments = _Assignments(driver)
    driver.ev.single_step(assignments)
    driver.trace_all()
    return assignments.values


def _fits(number: Number, real: int | None) -> bool:
    """A real number of None is a runtime one."""
    if isinstance(number, int):
        return number == real
    return real is None or not algebra.as_dynamic(number)


def layout_fits(layout: Layout, shape: Tree, stride: Tree, has_strides: bool) -> bool:
    if isinstance(layout, Modes):
        count = len(layout.items)
        if not isinstance(shape, tuple):  # an open tuple of one mode says only that there is one
            return layout.open and layout.items in ((), (layouts.ANY_LAYOUT,))
        strides = stride if isinstance(stride, tuple) else (None,) * len(shape)
        return (len(shape) == count or (layout.open and len(shape) > count)) and all(
            layout_fits(*parts, has_strides)
            for parts in zip(layout.items, shape, strides, strict=False)
        )
    if not isinstance(layout, Leaf):
        is_only_equal = isinstance(layout.size, int) and not size(shape)  # but perhaps not static
        return is_only_equal or _fits(layout.size, size(shape) or None)
    if isinstance(shape, tuple) or not _fits(layout.extent, shape):
        return False
    return shape == 1 or not has_strides or _fits(layout.stride, stride)


def wrong_part(value: Value, real: Seen) -> str | None:
    """Which part of an inferred type is known, and not the compiler's."""
    held = value.type
    if isinstance(held, Scalar):
        is_exact = held.name and numeric.is_dtype(held.name)
        is_right = real.kind == "Scalar" and numeric.short(held.name or "") == real.element
        return "scalar" if is_exact and not is_right else None
    if held.name and numeric.short(held.name) != real.kind:
        return "class"
    if (element := tensors.element_name(value)) and numeric.short(element) != real.element:
        return "element"
    if isinstance(held, (Tensor, Pointer)):
        if held.space and _SPACES[held.space] != real.space:
            return "space"
        if held.alignment and held.alignment < (real.alignment or 0):
            return "alignment"
    has_strides = real.kind == "Layout" or real.space is not None
    if isinstance(held, Shaped) and not layout_fits(
        held.layout, real.shape, real.stride, has_strides
    ):
        return "layout"
    return None


class Comparison(NamedTuple):
    counts: Counter[str]
    faults: list[str]
    """Wrong types, false alarms and crashes."""
    missed: bool


def _compiles(text: str, compiler: Any) -> bool:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "kernel.py").write_text(text)
        return compiler.build(Path(folder, "kernel.py")).outcome == "ok"


def compare(program: Program, compiler: Any) -> Comparison:
    """Both with the code that compiles the kernel, and with only its annotations to go by.

    A program that is traced without complaint and yet has a finding is compiled in full.
    """
    counts: Counter[str] = Counter()
    faults, missed = [], False
    for with_caller in (True, False):
        text, side = program.text(with_caller), "with" if with_caller else "without"
        values = [pair for pair in inferred(text, compiler.release) if pair[0] in program.types]
        for name, value in values:
            if part := wrong_part(value, program.types[name]):
                faults.append(
                    f"wrong {part} of {name}: {type_text(value.type)} for {program.types[name]}"
                )
        for name, real in program.types.items():
            own = [value for other, value in values if other == name]
            if own and real.kind in ("Tensor", "TensorSSA"):
                ranks = [layouts.rank(types.layout_of(value.type)) for value in own]
                counts[f"tensors, {side} the caller"] += 1
                counts[f"  rank known, {side}"] += any(ranks)
                counts[f"  element known, {side}"] += any(map(tensors.element_name, own))
        findings = [d for d in analyse(text, compiler.release)[0] if d.rule not in _OF_BEHAVIOUR]
        crashes = [d for d in findings if d.rule == "internal-error"]
        if program.objection:
            counts[f"rejected, {side} the caller"] += 1
            counts[f"  predicted, {side}"] += bool(findings)
            missed |= with_caller and not findings
        if crashes or (
            findings and not program.objection and _compiles(program.text(True), compiler)
        ):
            faults += [f"{d.severity}[{d.rule}] line {d.line}: {d.message}" for d in findings]
    return Comparison(counts, faults, missed)


_OF_BEHAVIOUR = frozenset(
    (
        "uninitialized-read",
        "out-of-bounds",
    )
)
"""Rules about what a kernel does when it runs. These programs are not meant to be run."""
