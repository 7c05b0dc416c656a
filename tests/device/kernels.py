"""Checks the body of a CuTe kernel. `# <- words` marks a line whose finding has those words."""

from textwrap import dedent, indent

from kcheck.analysis.analyzer import Analyzer
from kcheck.options import Options
from kcheck.source.files import Sources

HEAD = """\
from functools import partial
import cutlass
import cutlass.cute as cute
from cutlass import Constexpr, Float32, Int32, const_expr, pipeline, range_constexpr
from cutlass.cute import arch
from cutlass.cute.nvgpu import cpasync, tcgen05, warpgroup
import elsewhere

{before}

@cute.kernel
def kernel(x: cute.Tensor, y: cute.Tensor, n: Int32, a: Constexpr[bool], m: Constexpr[int]):
    tid, row, _ = arch.thread_idx()
    bid, _, _ = arch.block_idx()
    lane, warp = arch.lane_idx(), arch.make_warp_uniform(arch.warp_idx())
    smem = cutlass.utils.SmemAllocator()
    s = smem.allocate_tensor(Float32, cute.make_layout(256), 16)
{body}

@cute.jit
def launch(x: cute.Tensor, y: cute.Tensor, n: Int32, a: Constexpr[bool], m: Constexpr[int]):
{host}
"""


def check(tmp_path, body, launch="grid=(1, 1, 1), block=(128, 1, 1)", before="", **options):
    """`launch` has the arguments of the launch, and a mark if it has one."""
    arguments, _, mark = launch.partition("  #")
    host = f"kernel(x, y, n, a, m).launch({arguments})" + (f"  #{mark}" if mark else "")
    text = HEAD.format(
        before=dedent(before),
        body=indent(dedent(body), "    "),
        host=f"    {host if launch else 'pass'}",
    )
    (path := tmp_path / "kernel.py").write_text(text)
    outcome = Analyzer(Sources()).analyse(str(path), Options(**options))
    assert not outcome.incomplete
    reported = (d for d in outcome.diagnostics if d.severity != "note")
    found = {d.line: d.message for d in reported if d.rule != "uninitialized-read"}
    marks = {n: line.partition("# <- ")[2] for n, line in enumerate(text.splitlines(), 1)}
    due = {n: words for n, words in marks.items() if words}
    assert found.keys() == due.keys(), found
    assert all(words in found[n] for n, words in due.items()), found


def cases(table):
    """For `parametrize`: a case is a body, or a tuple of `check`'s arguments."""
    rows = [row if isinstance(row, tuple) else (row,) for row in table.values()]
    return {"argnames": "case", "argvalues": rows, "ids": list(table)}
