"""Small kernels with known findings, and ways of putting them on disk."""

import json
import subprocess
import sys

EARLY_EXIT = """\
import cutlass.cute as cute


@cute.kernel
def kernel(x: cute.Tensor):
    tidx, _, _ = cute.arch.thread_idx()
    if tidx > 3:
        return
    x[tidx] = 1.0
"""
CLEAN = EARLY_EXIT.replace("return", "x[0] = 2.0")

REGION_LOCAL = """\
import cutlass.cute as cute


@cute.kernel
def kernel(x: cute.Tensor):
    tidx, _, _ = cute.arch.thread_idx()
    if tidx > 3:
        value = x[0]
    x[tidx] = value
"""

RECEIVER = """\
import cutlass
import cutlass.cute as cute


class Loader:
    def load(self, x):
        x[0] = 1.0


@cute.kernel
def kernel(loader: cutlass.Constexpr[Loader], x: cute.Tensor):
    tidx, _, _ = cute.arch.thread_idx()
    if tidx < 4:
        loader.load(x)  # stays
"""

# Sound alone; wrong once CALLER passes it a runtime value.
CALLEE = """\
import cutlass
import cutlass.cute as cute


@cute.jit
def store(x, skip):
    if cutlass.const_expr(skip):
        x[0] = 1.0
"""
CALLER = """\
import cutlass.cute as cute
from callee import store


@cute.kernel
def kernel(x: cute.Tensor):
    tidx, _, _ = cute.arch.thread_idx()
    store(x, tidx > 0)
"""

COMMAND = [sys.executable, "-m", "kcheck"]


def spawn(*arguments, **options):
    """Run kcheck in a process of its own."""
    return subprocess.run([*COMMAND, *arguments], capture_output=True, text=True, **options)


def notebook(*cells, language="python"):
    """A cell that starts with `# Title` is markdown."""
    entries = [
        {
            "cell_type": "markdown" if cell.startswith("# Title") else "code",
            "metadata": {},
            "source": cell.splitlines(keepends=True),
        }
        for cell in cells
    ]
    metadata = {"kernelspec": {"language": language, "name": language}}
    document = {"cells": entries, "metadata": metadata, "nbformat": 4, "nbformat_minor": 4}
    return json.dumps(document, indent=1) + "\n"
