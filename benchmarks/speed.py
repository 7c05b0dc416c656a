#!/usr/bin/env python3
"""Time kcheck beside pyflakes and bare `ast.parse`, and print Markdown tables.

Times are wall times, the least of several runs. Memory is measured on Linux only.
"""

import argparse
import ast
import compileall
import gc
import json
import os
import platform
import shutil
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path
from statistics import fmean

import kcheck

CORPUS_SCRIPT = Path(__file__).parent.parent / "scripts" / "corpus.py"
FLASH_ATTENTION = "flash-attn-4==4.0.0b43"
KERNEL, HELPERS = "flash_attn/cute/flash_fwd_sm100.py", "flash_attn/cute/utils.py"
CHANGED = {KERNEL: "softmax_step", HELPERS: "warp_reduce"}
"""The function that is edited in each. Both are traced, and the second from other files."""
LARGE = {
    "cuDNN frontend": "nvidia-cudnn-frontend==1.35.1",
    "FlashInfer": "flashinfer-python==0.7.8",
}
HOOKED = "flashinfer/norm/kernels/rmsnorm.py"
CHECK = [sys.executable, "-m", "kcheck", "check", "--output-format", "json", "--exit-zero"]
KCHECK = [*CHECK, "--target", "cute==4.9.0"]
FOR_RANGE = [*CHECK, "--target", "cute>=4.3"]
PYFLAKES = [sys.executable, "-m", "pyflakes", "."]
PARSE_ALL = """
import ast, gc, pathlib
gc.disable()
for path in pathlib.Path().rglob("*.py"):
    try:
        ast.parse(path.read_bytes())
    except SyntaxError:
        pass
"""


def timed(command, folder, statuses=(0,)):
    start = time.perf_counter()
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    elapsed = time.perf_counter() - start
    if done.returncode not in statuses or not (done.stdout or done.returncode == 0):
        sys.exit(f"{' '.join(command)} failed:\n{done.stderr or done.stdout[:2000]}")
    return elapsed, done.stdout


def megabytes_in_use(pid):
    """A process and its workers, with the pages they share counted once."""
    try:
        children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
        rollup = Path(f"/proc/{pid}/smaps_rollup").read_text()
        own = int(rollup.partition("\nPss:")[2].split()[0]) * 1024 / 1e6
    except (OSError, IndexError):
        return 0
    return own + sum(map(megabytes_in_use, children))


def peak_memory(command, folder):
    """Returns the time too, which the sampling lengthens a little."""
    peak, start = 0, time.perf_counter()
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL) as process:
        while process.poll() is None:
            peak = max(peak, megabytes_in_use(process.pid))
            time.sleep(0.1)
    if process.returncode:
        sys.exit(f"{' '.join(command)} failed")
    return f"{peak:,.0f} MB" if peak else "not measured", time.perf_counter() - start


def downloaded(requirement):
    download = [sys.executable, str(CORPUS_SCRIPT), requirement]
    return subprocess.check_output(download, text=True).strip()


def add_line(path):
    with path.open("a") as file:
        file.write("\npass\n")


def change_function(path, name):
    """Put a statement before the last one of a function, which moves every line below it."""
    text = path.read_text("utf-8")
    last = next(n for n in ast.walk(ast.parse(text)) if getattr(n, "name", "") == name).body[-1]
    lines = text.split("\n")
    lines.insert(last.lineno - 1, f"{' ' * last.col_offset}added_{len(lines)} = 1")
    path.write_text("\n".join(lines), "utf-8")


def measure_flash_attention(runs):
    with tempfile.TemporaryDirectory() as scratch:
        tree = shutil.copytree(downloaded(FLASH_ATTENTION), Path(scratch, "tree"))
        lines = sum(path.read_bytes().count(b"\n") for path in tree.rglob("*.py"))

        def hook_among_many():
            timed([*KCHECK, HOOKED], other)
            change_function(other / HOOKED, "kernel")
            return timed([*KCHECK, HOOKED], other)

        def hook(name, within_function):
            timed(KCHECK, tree)
            if within_function:
                change_function(tree / name, CHANGED[name])
            else:
                add_line(tree / name)
            return timed([*KCHECK, name], tree)

        cases = {
            "`ast.parse`, one process": lambda: timed([sys.executable, "-c", PARSE_ALL], tree),
            "pyflakes": lambda: timed(PYFLAKES, tree, (0, 1)),
            "kcheck, cold": lambda: timed([*KCHECK, "--no-cache"], tree),
            "kcheck, cold, `--jobs 1`": lambda: timed([*KCHECK, "--no-cache", "-j1"], tree),
            "cold, for `cute>=4.3`": lambda: timed([*FOR_RANGE, "--no-cache"], tree),
            "kcheck, nothing changed": lambda: timed(KCHECK, tree) and timed(KCHECK, tree),
        }
        for name, function in CHANGED.items():
            short = Path(name).name
            cases[f"the hook, after a line is added to `{short}`"] = partial(hook, name, False)
            cases[f"the hook, after an edit to its `{function}`"] = partial(hook, name, True)
        other = shutil.copytree(downloaded(LARGE["FlashInfer"]), Path(scratch, "other"))
        cases[f"the hook on FlashInfer's `{Path(HOOKED).name}`, no cache"] = lambda: timed(
            [*KCHECK, "--no-cache", HOOKED], other
        )
        cases["the same after an edit to one of its three kernels"] = hook_among_many
        _, expected = timed(KCHECK, tree)
        best = dict.fromkeys(cases, float("inf"))
        for _ in range(runs):  # Taking turns spreads any drift of the machine over all cases.
            for case, action in cases.items():
                seconds, output = action()
                best[case] = min(best[case], seconds)
                if case.startswith("kcheck") and output != expected:
                    sys.exit(f"the findings differ in: {case}")
        memory, _ = peak_memory([*KCHECK, "--no-cache"], tree)
    print(f"| FlashAttention 4: {lines:,} lines | Time | Share of pyflakes' |\n|---|---|---|")
    for case, seconds in best.items():
        print(f"| {case} | {seconds:.2f} s | {seconds / best['pyflakes']:.2f} |")
    print(f"| peak memory, cold, all processes | {memory} | |\n")


def measure_large(runs):
    """Once each, whatever `runs` is: they take minutes."""
    print("| Package | Lines | Cold | Peak memory, all processes | Nothing changed | Cache |")
    print("|---|---|---|---|---|---|")
    for title, requirement in LARGE.items():
        tree = Path(downloaded(requirement))
        lines = sum(path.read_bytes().count(b"\n") for path in tree.rglob("*.py"))
        with tempfile.TemporaryDirectory() as cache:
            command = [*KCHECK, "--cache-dir", cache]
            memory, seconds = peak_memory(command, tree)
            again, _ = timed(command, tree)
            size = Path(cache, "results").stat().st_size / 1e6
        cells = f"{seconds:.0f} s | {memory} | {again:.1f} s | {size:.0f} MB"
        print(f"| {title} | {lines:,} | {cells} |")
    print()


def early_returns(count):
    head = kernel(0, 0).replace("x: cute.Tensor", "x: cute.Tensor, mode: cutlass.Constexpr[int]")
    return head + "".join(
        f"    if cutlass.const_expr(mode == {n}):\n        x[{n}] = 1.0\n        return\n"
        for n in range(count)
    )


def suppressed(count):
    fault = "    x[0] = (1.0, 2.0)[tidx]  # kcheck: ignore[static-value-required]\n"
    return kernel(0, 0) + fault * count


def kernel(statements=10, flags=2):
    parameters = "".join(f", flag{n}: cutlass.Constexpr[bool]" for n in range(flags))
    lines = ["import cutlass", "import cutlass.cute as cute", "@cute.kernel"]
    lines += [f"def kernel(x: cute.Tensor{parameters}):"]
    lines += ["    tidx, _, _ = cute.arch.thread_idx()", "    total = cutlass.Float32(0.0)"]
    for n in range(flags):
        lines += [f"    if cutlass.const_expr(flag{n}):", f"        total = total + x[{n}]"]
    for n in range(statements):
        lines += [f"    value{n} = x[{n}] * total", f"    if tidx > {n}:"]
        lines += [f"        total = total + value{n}"]
    return "\n".join([*lines, "    x[tidx] = total", ""])


GROWTH = {
    "files": (100, lambda size: [kernel()] * size),
    "runtime branches in one function": (600, lambda size: [kernel(statements=size)]),
    "compile-time flags in one function": (100, lambda size: [kernel(flags=size)] * 10),
    "early returns in one function": (200, lambda size: [early_returns(size)] * 10),
    "suppression comments in one file": (500, lambda size: [suppressed(size)] * 4),
}


def measure_scaling(runs):
    """In this process, whose start-up is over. The small case is checked ten times for each time
    of the large one, so that both meet the same noise."""

    def written(texts, folder):
        folder.mkdir()
        for number, text in enumerate(texts):
            Path(folder, f"kernel{number}.py").write_text(text)
        (folder / "kcheck.toml").write_text('targets = ["cute==4.9.0"]\n')
        summary = json.loads(timed([*KCHECK, "--no-cache"], folder)[1])["summary"]
        if (summary["functions"], summary["incomplete"]) != (len(texts), 0):
            sys.exit(f"a generated kernel was not analysed to the end: {summary}")
        return folder

    def seconds(folder):
        gc.collect()
        start = time.perf_counter()
        kcheck.check(folder)
        return time.perf_counter() - start

    print("| Ten times the | Sizes | Times | Ratio |\n|---|---|---|---|")
    for name, (size, make) in GROWTH.items():
        with tempfile.TemporaryDirectory() as scratch:
            few, many = (written(make(n), Path(scratch, str(n))) for n in (size, size * 10))
            seconds(few)
            rounds = [(fmean(seconds(few) for _ in range(10)), seconds(many)) for _ in range(runs)]
        small, large = map(min, zip(*rounds, strict=True))
        cells = f"{size:,} and {size * 10:,} | {small:.2f} s and {large:.2f} s"
        print(f"| {name} | {cells} | {large / small:.1f} |")


PARTS = {"flash-attn": measure_flash_attention, "large": measure_large, "scaling": measure_scaling}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", action="append", choices=PARTS, help="default: all of them")
    parser.add_argument("--runs", type=int, default=3)
    arguments = parser.parse_args()

    # An installed package has its bytecode; a checkout may not.
    compileall.compile_dir(Path(kcheck.__file__).parent, quiet=1)
    print(f"{os.cpu_count()} cores, {platform.machine()}, Python {platform.python_version()}\n")
    for part in arguments.only or PARTS:
        PARTS[part](arguments.runs)


if __name__ == "__main__":
    main()
