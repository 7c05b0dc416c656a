"""Count the tensors in real code whose rank and element type kcheck knows.

    tensor_shares.py [FOLDER ...]        no argument means the standard corpus

A tensor is an assignment to a variable that some run finds to be a CuTe tensor, so those that are
not recognised at all are left out. A part counts as known if it is in at least one run.
"""

import ast
import re
import sys
from collections import defaultdict
from pathlib import Path

import corpus

from kcheck.dialects.cute import tensors
from kcheck.dialects.cute.capabilities import RELEASES
from kcheck.dialects.cute.driver import CuteDriver
from kcheck.engine import layouts, types
from kcheck.engine.protocols import Stepper
from kcheck.engine.values import Choice
from kcheck.options import Options
from kcheck.semantic.project import Project
from kcheck.source.files import SourceError, Sources

PARTS = ("rank", "least rank", "element type", "space")
_FILES_PER_PROJECT = 100
"""A project keeps every tree that it has parsed."""
Known = defaultdict[tuple[str, int, int, str], set[str]]


class Assignments(Stepper):
    def __init__(self, driver: CuteDriver, known: Known) -> None:
        self.ev, self.known = driver.ev, known

    def assigned(self, name: str, node: ast.AST) -> None:
        value = self.ev.frame.env.get(name)
        for _, arm in self.ev.arms(value) if value and self.ev.tracing else ():
            if isinstance(held := arm.type, types.Tensor):
                place = (self.ev.frame.module.path, node.lineno, node.col_offset, name)
                is_named = tensors.element_name(arm) or type(held.element) is Choice
                answers = (
                    layouts.rank(held.layout),
                    not isinstance(held.layout, layouts.Opaque),
                    is_named or held.contents is not types.Contents.DATA,
                    held.space or held.contents is not types.Contents.DATA,
                )
                self.known[place] |= {p for p, told in zip(PARTS, answers, strict=True) if told}


def survey(folder: Path) -> Known:
    known: Known = defaultdict(set)
    for count, path in enumerate(sorted(folder.resolve().rglob("*.py"))):
        if count % _FILES_PER_PROJECT == 0:
            project = Project(Sources())
        try:
            module = (
                project.module(str(path))
                if re.search(rb"@cute\.(jit|kernel)", path.read_bytes())
                else None
            )
        except SourceError:
            continue
        if module:
            driver = CuteDriver(project, module, Options(), RELEASES[-1])
            driver.ev.single_step(Assignments(driver, known))
            driver.trace_all()
            driver.ev.dismantle()
    return known


def main() -> None:
    sys.setrecursionlimit(10_000)
    folders = [Path(name) for name in sys.argv[1:]] or map(corpus.unpack, corpus.STANDARD)
    print(f"{'':36}{'tensors':>10}" + "".join(f"{part:>14}" for part in PARTS))
    everything = []
    for folder in folders:
        found = list(survey(folder).values())
        everything += found
        if found:
            print(_row(folder.name, found), flush=True)
    print(_row("all", everything) if everything else "no tensors")


def _row(name: str, found: list[set[str]]) -> str:
    shares = (sum(part in known for known in found) / len(found) for part in PARTS)
    return f"{name:36}{len(found):10}" + "".join(f"{share:14.0%}" for share in shares)


if __name__ == "__main__":
    main()
