"""Compare kcheck with the installed CuTe DSL compiler on generated kernels. No GPU is needed.

The compiler traces each kernel under every setting of its flags. One that compiles, and of which
kcheck reports something, is also run on the CPU and compared with plain Python. Exits with 1 if
kcheck gives an error for a correct kernel, or predicts under 95% of the rejections.

With `--tensors` the kernels slice, tile, partition and copy tensors instead. Then it exits with 1
if a part of an inferred type is not the compiler's, or if a kernel that compiles has a finding.
"""

import argparse
import hashlib
import sys
from collections import Counter
from functools import partial
from pathlib import Path

from corpus import HOME
from generated.judge import Judge
from generated.kernels import sample, with_caller
from generated.reduce import reduce
from generated.scoring import AGREEMENTS, Result, compare, shortfalls, still
from generated.tensors import comparing
from real_compiler import Compiler


def save(result: Result, path: Path) -> None:
    """Write a kernel, and below it what each side said."""
    verdict = result.verdict
    notes = [f"compiler: {verdict.outcome} {verdict.code} line {verdict.line} {verdict.setting}"]
    notes += [f"  {verdict.text}"] * bool(verdict.text)
    notes += [f"kcheck: {d.severity}[{d.rule}] line {d.line}: {d.message}" for d in result.findings]
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(with_caller(result.text) + "\n" + "".join(f"# {note}\n" for note in notes))


def report(results: list[Result], run_all: bool) -> None:
    kinds = Counter(result.kind for result in results)
    causes = Counter((r.kind, r.cause) for r in results if r.kind not in AGREEMENTS)
    for (kind, cause), number in sorted(causes.items(), key=lambda item: (item[0][0], -item[1])):
        print(f"{kind:18} {cause:36} {number:5}")
    rejected = [result for result in results if result.verdict.outcome == "rejected"]
    same = sum(any(d.code == r.verdict.code for d in r.findings) for r in rejected)
    figures = {
        "kernels": len(results),
        "rejected under some setting": len(rejected),
        "  predicted": f"{kinds['predicted']} ({kinds['predicted'] / (len(rejected) or 1):.1%})",
        "  with the compiler's own error code": same,
        "compile under every setting": len(results) - len(rejected),
        "  no finding": kinds["silent"],
        "  compute wrongly, with a finding": kinds["wrong, reported"],
        "  compute wrongly, with none": kinds["wrong, unreported"] if run_all else "not run",
        "  raise as plain Python": kinds["undefined"],
        "  compute correctly, with a warning": kinds["false warning"],
        "  compute correctly, with an error": kinds["false error"],
        "analysis incomplete": sum(result.incomplete for result in results),
    }
    for label, figure in figures.items():
        print(f"{label:40} {figure}")


def compare_tensors(options: argparse.Namespace) -> int:
    """Returns the number of programs on which kcheck is wrong."""
    counts: Counter[str] = Counter()
    sources = sorted(Path(comparing.__file__).parent.glob("*.py"))
    written = b"".join(path.read_bytes() for path in sources if path.stem != "comparing")
    with Compiler("cute") as compiler:
        run = f"{compiler.release}-{options.seed}-{options.count}"
        kept = options.cache / f"tensors-{run}-{hashlib.sha256(written).hexdigest()[:12]}.jsonl"
        for number, program in enumerate(comparing.grown(options.count, options.seed, kept)):
            result = comparing.compare(program, compiler)
            counts.update(result.counts, programs=1, wrong=bool(result.faults))
            if result.faults:
                print(f"program {number}: {result.faults[0]}")
            if options.save and (result.faults or result.missed):
                notes = "".join(f"# {note}\n" for note in (*result.faults, program.objection))
                path = options.save / f"{'wrong' if result.faults else 'missed'}-{number}.py"
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_text(f"{program.text(True)}\n{notes}")
        print(f"CuTe DSL {compiler.release}, seed {options.seed}")
    for label, figure in counts.items():
        print(f"{label:40} {figure}")
    return counts["wrong"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("count", type=int, nargs="?", default=5000, help="default: 5000")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--tensors", action="store_true", help="generate programs with tensors")
    parser.add_argument("--run-all", action="store_true", help="also run kernels with no finding")
    parser.add_argument("--save", type=Path, metavar="FOLDER", help="write disagreements here")
    parser.add_argument(
        "--reduce", type=int, default=0, metavar="N", help="shrink the N shortest of each cause"
    )
    parser.add_argument(
        "--cache",
        type=Path,
        default=HOME.with_name("kernel-verdicts"),
        metavar="FOLDER",
        help="where the compiler's verdicts are kept",
    )
    options = parser.parse_args()
    if options.count < 1:
        parser.error("the count must be at least 1")
    if options.reduce and not options.save:
        parser.error("--reduce needs --save")
    if options.tensors:
        sys.exit(1 if compare_tensors(options) else 0)

    results = []
    with Judge(options.cache) as judge:
        for text in sample(options.count, options.seed):
            results.append(compare(text, judge, options.run_all))
            if len(results) % 250 == 0:
                print(f"{len(results)} of {options.count}", file=sys.stderr)
        print(f"CuTe DSL {judge.release}, seed {options.seed}")
        report(results, options.run_all)
        sys.stdout.flush()
        seen: Counter[str] = Counter()
        for number, result in sorted(enumerate(results), key=lambda pair: len(pair[1].text)):
            if options.save and result.kind not in AGREEMENTS:
                name = f"{result.kind}-{result.cause}".replace(",", "").replace(" ", "-")
                seen[name] += 1
                if seen[name] <= options.reduce:
                    text = reduce(result.text, partial(still, result, judge=judge))
                    smaller = compare(text, judge, options.run_all)
                    save(smaller, options.save / "reduced" / f"{name}-{number}.py")
                save(result, options.save / f"{name}-{number}.py")
    sys.exit("\n".join(shortfalls(results)) or None)


if __name__ == "__main__":
    main()
