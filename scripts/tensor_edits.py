"""Make slips with tensors in published kernels, let the compiler judge, and score kcheck.

The slips are: drop a `.to(...)`, a `.load()` or one coordinate, and swap two adjacent arguments
of a library call. The kernels are quack's and NVIDIA's examples. Each kernel gets the same number
of edits of each kind, drawn from the lines that its compilation runs. An edit is caught if it adds
an error or a warning to its file. Needs CuTe DSL, torch and apache-tvm-ffi, but no GPU.

Exits with 1 if under half of the rejected edits are caught.
"""

import argparse
import hashlib
import json
import os
import random
import shutil
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import compare
import corpus
from edits.slips import Edit, edits
from edits.subjects import EXAMPLES, QUACK, SUBJECTS
from mutants import edited
from real_compiler import Compiler

from kcheck.analysis.analyzer import Analyzer
from kcheck.options import Options
from kcheck.releases import Target
from kcheck.source.files import Sources

CACHE = corpus.HOME.with_name("kernel-edits")
ENTRY = """import sys
sys.path.append({scripts!r})
from edits.subjects import trace
def build():
    trace({number}, {tree!r}, {lines!r})
"""


class Judge:
    """The compiler's verdicts on one subject. They are kept in the user's cache folder."""

    def __init__(self, compiler: Compiler, number: int, tree: Path) -> None:
        self._compiler, self._number, self._tree = compiler, number, tree
        self.path = tree / SUBJECTS[number].file
        self.original = self.path.read_text("utf-8")

    def _kept(self, text: str, suffix: str) -> Path:
        digest = hashlib.sha256(text.encode()).hexdigest()[:20]
        CACHE.mkdir(parents=True, exist_ok=True)
        return CACHE / f"{self._compiler.release}-{digest}.{suffix}"

    def _trace(self, text: str, lines: Path | None) -> str:
        entry, scripts = self._tree.with_name("entry.py"), str(Path(__file__).resolve().parent)
        given = {"number": self._number, "tree": str(self._tree), "lines": lines and str(lines)}
        entry.write_text(ENTRY.format(scripts=scripts, **given))
        self.path.write_text(text, "utf-8")
        answer = self._compiler.build(entry)
        self.path.write_text(self.original, "utf-8")
        return "" if answer.outcome == "ok" else answer.text.partition("\n")[0] or answer.code

    def lines_run(self) -> set[int]:
        kept = self._kept(self.original, "lines")
        if not kept.exists() and (objection := self._trace(self.original, kept)):
            sys.exit(f"{SUBJECTS[self._number].file} does not compile as it is: {objection}")
        return set(json.loads(kept.read_text()))

    def objection(self, text: str) -> str:
        """Empty if the compiler accepts the text."""
        kept = self._kept(text, "verdict")
        if not kept.exists():
            kept.write_text(self._trace(text, None), "utf-8")
        return kept.read_text("utf-8")


def findings(path: Path, text: str, release: str) -> set[tuple[int, str]]:
    options = Options((Target("cute", (release,)),))
    outcome = Analyzer(Sources({str(path): text})).analyse(str(path), options)
    return {(d.line, d.rule) for d in outcome.diagnostics if d.severity != "note"}


def sample(judge: Judge, each: int, seed: int) -> Iterator[Edit]:
    ran = judge.lines_run()
    possible = [edit for edit in edits(judge.original) if edit.line in ran]
    random.Random(seed).shuffle(possible)
    taken: Counter[str] = Counter()
    for edit in possible:
        taken[edit.kind] += 1
        if taken[edit.kind] <= each:
            yield edit


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--each", type=int, default=5, help="edits of each kind to each kernel")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--only", default="", metavar="TEXT", help="kernels whose path has it")
    parser.add_argument("--mirrors", type=Path, metavar="FOLDER", help="as for compare.py")
    options = parser.parse_args()
    examples = compare.unpack_examples(compare.EXAMPLES["cutlass-examples"], options.mirrors)
    sources = {QUACK: corpus.unpack("quack-kernels==0.6.5"), EXAMPLES: examples / "CuTeDSL/cute"}
    counts: Counter[tuple[str, bool, bool]] = Counter()
    os.environ["QUACK_CACHE_ENABLED"] = "0"
    with tempfile.TemporaryDirectory() as scratch, Compiler("cute", ("torch",)) as compiler:
        trees = {name: Path(scratch, name).resolve() for name in sources}
        for name, tree in trees.items():
            shutil.copytree(sources[name], tree)
        for number, subject in enumerate(SUBJECTS):
            if options.only not in subject.file:
                continue
            judge = Judge(compiler, number, trees[subject.source])
            before = findings(judge.path, judge.original, compiler.release)
            for edit in sample(judge, options.each, options.seed):
                text = edited(judge.original, [edit._asdict()])
                objection = judge.objection(text)
                added = findings(judge.path, text, compiler.release) - before
                counts[edit.kind, bool(objection), bool(added)] += 1
                if bool(objection) != bool(added):
                    said = f"missed: {objection[:120]}" if objection else f"reported: {added}"
                    print(
                        f"{subject.file}:{edit.line}: {edit.text.strip()}\n    {said}", flush=True
                    )
    print(f"{'':20}{'rejected':>10}{'caught':>10}{'accepted':>10}{'reported':>10}")
    for kind in (*sorted({key[0] for key in counts}), "all"):
        own = [(key[1:], count) for key, count in counts.items() if kind in (key[0], "all")]
        caught, missed, reported, quiet = (
            sum(count for key, count in own if key == (rejected, found))
            for rejected in (True, False)
            for found in (True, False)
        )
        print(f"{kind:20}{caught + missed:10}{caught:10}{reported + quiet:10}{reported:10}")
    sys.exit("under half of the rejected edits are caught" if caught < missed else None)


if __name__ == "__main__":
    main()
