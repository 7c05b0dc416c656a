"""Which reads of a buffer are reported, shown on CuTe kernels. `# <-` gives part of the message."""

from textwrap import dedent, indent

import pytest

from kcheck.analysis.analyzer import Analyzer
from kcheck.options import Options
from kcheck.source.files import Sources

HEAD = """\
import cutlass
import cutlass.cute as cute
from cutlass import Constexpr, Float32, Int32, const_expr, range_constexpr
from cutlass.cute.nvgpu import warp, warpgroup
import elsewhere

@cute.kernel
def kernel(x: cute.Tensor, n: Int32, a: Constexpr[bool], b: Constexpr[bool], m: Constexpr[int]):
    tid, _, _ = cute.arch.thread_idx()
    r = cute.make_rmem_tensor(4, Float32)
    s = cutlass.utils.SmemAllocator().allocate_tensor(Float32, cute.make_layout(32))
"""
WARPGROUP = "mma = cute.make_tiled_mma(warpgroup.MmaF16BF16Op(*elsewhere.arguments))"

CASES = {
    "guarded out of the first iteration, from another start": """
        for k in range(2, n):
            if k > 2:
                x[k] = r[0]
            r[0] = x[k]
    """,
    "a guard that lets the first iteration in": """
        for k in range(1, n):
            if k > 0:
                x[k] = r[0]  # <- before it is written
            r[0] = x[k]
    """,
    "a runtime start": """
        for k in range(tid, n):
            if k != tid:
                x[k] = r[0]
            r[0] = x[k]
    """,
    "a guard that is the same in every iteration": """
        for k in range(n):
            if tid < n:
                x[k] = r[0]  # <- before it is written
            r[0] = x[k]
    """,
    "a carried flag": """
        seen = False
        for k in range(n):
            if seen:
                x[k] = r[0]
            r[0] = x[k]
            seen = True
    """,
    "a carried counter": """
        count = tid * 0
        for k in range(n):
            if count > 0:
                x[k] = r[0]
            r[0] = x[k]
            count += 1
    """,
    "an inner loop that is empty at first": """
        for k in range(n):
            for j in range(k):
                x[j] = r[0]
            r[0] = x[k]
    """,
    "a conditional expression": """
        for k in range(n):
            x[k] = r[0] if k > 0 else Float32(0)
            r[0] = x[k]
    """,
    "a conditional expression the wrong way round": """
        for k in range(n):
            x[k] = r[0] if k == 0 else Float32(0)  # <- before it is written
            r[0] = x[k]
    """,
    "cleared in the second iteration": """
        for k in range(n):
            if k == 1:
                r.fill(0.0)
            r[0] += x[k]  # <- in the first iteration
    """,
    "set first and updated later": """
        for k in range(n):
            if k == 0:
                r[0] = x[k]
            else:
                r[0] += x[k]
    """,
    "updated first and set later": """
        for k in range(n):
            if k != 0:
                r[0] = x[k]
            else:
                r[0] += x[k]  # <- only in the other
    """,
    "a static loop that sets it in its first pass": """
        for k in range_constexpr(m):
            if const_expr(k == 0):
                r[0] = x[k]
            r[0] += x[k]
        x[0] = r[0]
    """,
    "a static loop that reads what the last pass left": """
        for k in range_constexpr(m):
            if const_expr(k > 0):
                x[k] = r[0]
            r[0] = x[k]
    """,
    "a static loop under a flag": """
        if const_expr(a):
            for k in range_constexpr(m):
                r[k] = x[k]
        x[0] = r[0]  # <- when `a` is false
    """,
    "either flag fills it": """
        if const_expr(a):
            r.fill(0.0)
        elif const_expr(b):
            r.fill(1.0)
        if const_expr(a or b):
            x[0] = r[0]
    """,
    "an assertion rules the setting out": """
        assert a or not b
        if const_expr(a):
            r.fill(0.0)
        if const_expr(b):
            x[0] = r[0]
    """,
    "a plain `if` on a flag": """
        if a:
            r.fill(0.0)
        if a:
            x[0] = r[0]
    """,
    "a flag within a runtime test": """
        if const_expr(a):
            r.fill(0.0)
        if tid == 0 and const_expr(a):
            x[0] = r[0]
        if a and tid == 1:
            x[1] = r[0]
    """,
    "a static loop whose passes take turns, inside a region": """
        for k in range_constexpr(m):
            if tid < n:
                if const_expr(k % 2):
                    x[k] = r[0]
                else:
                    r[0] = x[k]
    """,
    "an address handed to assembly": """
        elsewhere.store(s.iterator.llvm_ptr, r.iterator.toint())
        x[0] = s[0] + r[0]
    """,
    "loaded only for its shape": """
        pattern = r.load()
        r.store(cute.full_like(pattern, cute.size(pattern.shape)))
        x[0] = r[0]
    """,
    "loaded into a name that is used": """
        values = r.load()  # <- nothing writes
        x.store(values + cute.zeros_like(values))
    """,
    "a selector with one supported value": """
        if const_expr(m == 2):
            r.fill(0.0)
        x[0] = r[0]
    """,
    "a selector with a value that does not fill it": """
        if const_expr(m == 2):
            r.fill(0.0)
        elif const_expr(m == 3):
            x[1] = 0.0
        x[0] = r[0]  # <- when `m` is
    """,
    "a closure that is called too often to be run each time": """
        def filler(target):
            def fill():
                target[0] = x[0]
                target[1] = x[1]
            return fill

"""
    + "        filler(x)()\n" * 400
    + """
        filler(r)()
        x[0] = r[0]
    """,
    "copied but not used under the flag": """
        if const_expr(a):
            s[tid] = x[tid]
        cute.autovec_copy(s, r)
        if const_expr(a):
            x[0] = r[0]
    """,
    "copied and used whatever the flag": """
        if const_expr(a):
            s[tid] = x[tid]
        cute.autovec_copy(s, r)  # <- when `a` is false
        x[0] = r[0]
    """,
    "copied and never used": """
        cute.autovec_copy(s, r)
    """,
    "copied, and loaded anew before its use": """
        cute.autovec_copy(s, r)
        cute.autovec_copy(x, r)
        x[0] = r[0]
    """,
    "copied in a loop, and stored anew before the next pass": """
        ahead = cute.make_rmem_tensor(4, Float32)
        for k in range(n):
            if k > 0:
                x[k] = r[0]
            if const_expr(a):
                ahead.fill(1.0)
            for i in range_constexpr(m):
                r[i] = ahead[i]
            if const_expr(not a):
                for i in range_constexpr(m):
                    r[i] = x[i]
    """,
    "copied in a loop, and used by the next pass": """
        ahead = cute.make_rmem_tensor(4, Float32)
        for k in range(n):
            if k > 0:
                x[k] = r[0]
            if const_expr(a):
                ahead.fill(1.0)
            for i in range_constexpr(m):
                r[i] = ahead[i]  # <- when `a` is false
    """,
    "listed, and taken out only under the flag": """
        if const_expr(a):
            r.fill(1.0)
        listed = [r[i] for i in range(m)]
        if const_expr(a):
            x[0] = listed[0]
    """,
    "listed, and taken out whatever the flag": """
        if const_expr(a):
            r.fill(1.0)
        listed = [r[0], r[1]]  # <- when `a` is false
        x[0] = listed[0] + 1.0
    """,
    "passed through an operand of assembly, and stored back": """
        def fence(value):
            made = cutlass._mlir.dialects.llvm.inline_asm(None, [value.ir_value()], "", "=f,0")
            return Float32(made)
        r[0] = fence(r[0])
    """,
    "passed to a function that computes with it": """
        def double(value):
            return value * 2.0
        r[0] = double(r[0])  # <- before it is written
    """,
    "a count that stands for no write": """
        count = Int32(-1)
        if const_expr(a):
            r.fill(1.0)
            count = n
        if count >= Int32(0):
            x[0] = r[0]
    """,
    "a count that lets the read in": """
        count = Int32(1)
        if const_expr(a):
            r.fill(1.0)
            count = n
        if count >= Int32(0):
            x[0] = r[0]  # <- when `a` is false
    """,
    "one element copied and never used": """
        r[0] = s[tid]
    """,
    "one element copied and used": """
        r[0] = s[tid]  # <- nothing writes
        x[0] = r[0]
    """,
    "read into a list that only the same flag uses": """
        if const_expr(a):
            r.fill(0.0)
        held = [r[0], r[1]]
        if const_expr(a):
            x[0] = held[0] + held[1]
    """,
    "read into a list that is always used": """
        if const_expr(a):
            r.fill(0.0)
        held = [r[0], r[1]]  # <- when `a` is false
        if const_expr(a):
            x[0] = held[0]
        x[1] = held[1]
    """,
    "a variable that a branch has assigned": """
        start = tid
        if x[0] > 0:
            start = tid + 1
        for k in range(start, n):
            if k != tid:
                x[k] = r[0]
            r[0] = x[k]
    """,
    "one arm only": """
        if x[tid] > 0:
            r[0] = x[tid]
        x[tid] = r[0]  # <- in one arm only
    """,
    "one arm only, and stored to a tensor of unknown origin": """
        import elsewhere
        if x[tid] > 0:
            r[0] = x[tid]
        cute.recast_tensor(elsewhere.scratch(), Float32)[0] = r[0]
    """,
    "each pass reads what the earlier ones wrote": """
        for t in cutlass.range_constexpr(cute.size(x)):
            total = x[t]
            for i in cutlass.range_constexpr(t):
                total = total - r[i]
            r[t] = total
        x[0] = r[0]
    """,
    "both arms": """
        if x[tid] > 0:
            r[0] = x[tid]
        else:
            r[0] = 0.0
        x[tid] = r[0]
    """,
    "a masked load, then a masked store": """
        if tid < n:
            r[0] = x[tid]
        doubled = r[0] * 2
        if tid < n:
            x[tid] = doubled
    """,
    "a leader's value is broadcast": """
        if tid % 32 == 0:
            r[0] = x[tid]
        x[tid] = cute.arch.shuffle_sync(r[0], 0)
    """,
    "shared memory read before its load": """
        x[tid] = s[tid]  # <- before it is written
        s[tid] = x[tid]
    """,
    "a producer under a later `if`": """
        if tid < 32:
            x[tid] = s[tid]
        if tid >= 32:
            s[tid - 32] = x[tid]
    """,
    "shared memory only ever added to": """
        if tid < 32:
            s[tid] += 1.0  # <- accumulated into
        if tid >= 32:
            s[tid - 32] += 2.0
    """,
    "an atomic on shared memory": """
        cute.arch.atomic_add(s.iterator + tid, 1.0)  # <- accumulated into
    """,
    "an unknown function may write": """
        elsewhere.load(x, (r, s))
        x[0] = r[0] + s[0]
    """,
    "an unknown function that comes too late": """
        x[0] = r[0]  # <- nothing writes
        elsewhere.load(x, r)
    """,
    "a buffer chosen at run time": """
        q = cute.make_rmem_tensor(4, Float32)
        chosen = r
        if tid > 0:
            chosen = q
        chosen.fill(0.0)
        x[0] = q[0] + r[0]
    """,
    "buffers in a list": """
        parts = [cute.make_rmem_tensor(4, Float32) for _ in range(m)]
        for part in parts:
            part.fill(0.0)
        x[0] = parts[0][0]
    """,
    "buffers that swap in a static loop": """
        q = cute.make_rmem_tensor(4, Float32)
        old, new = r, q
        for k in range_constexpr(m):
            new.fill(1.0)
            old, new = new, old
        x[0] = r[0] + old[0]
    """,
    "a warp MMA's own fragment": """
        mma = cute.make_tiled_mma(warp.MmaF16BF16Op(cutlass.Float16, Float32, (16, 8, 16)))
        acc = mma.get_slice(tid).make_fragment_C(mma.partition_shape_C((16, 8)))
        cute.gemm(mma, acc, x, x, acc)  # <- accumulated into
    """,
    "a warpgroup MMA told to accumulate": f"""
        {WARPGROUP}
        mma.set(warpgroup.Field.ACCUMULATE, True)
        cute.gemm(mma, r, x, x, r)  # <- accumulated into
    """,
    "a warpgroup MMA that accumulates after its first step": f"""
        {WARPGROUP}
        for k in range(n):
            mma.set(warpgroup.Field.ACCUMULATE, k != 0)
            cute.gemm(mma, r, x, x, r)
    """,
    "a warpgroup MMA that accumulates in its first step": f"""
        {WARPGROUP}
        for k in range(n):
            mma.set(warpgroup.Field.ACCUMULATE, k == 0)
            cute.gemm(mma, r, x, x, r)  # <- accumulated into
    """,
    "an MMA of unknown kind": """
        cute.gemm(elsewhere.mma(), r, x, x, r)
    """,
    "an operand that was never loaded": """
        cute.gemm(elsewhere.mma(), x, r, x, x)  # <- nothing writes
    """,
}


@pytest.mark.parametrize("body", CASES.values(), ids=CASES)
def test_reads(body, tmp_path):
    text = HEAD + indent(dedent(body), "    ")
    (path := tmp_path / "kernel.py").write_text(text)
    outcome = Analyzer(Sources()).analyse(str(path), Options())
    assert not outcome.incomplete
    found = {
        d.line: d.message
        for d in outcome.diagnostics
        if d.rule == "uninitialized-read" and d.severity != "note"
    }
    marks = {n: line.partition("# <- ")[2] for n, line in enumerate(text.splitlines(), 1)}
    due = {n: words for n, words in marks.items() if words}
    assert found.keys() == due.keys()
    assert all(words in found[n] for n, words in due.items()), found
