"""A kernel that CuTe DSL rejects, for `kcheck check` to find."""

import cutlass
import cutlass.cute as cute


class FlashAttention:
    @cute.jit
    def load(self, out: cute.Tensor, tidx: cutlass.Int32):
        out[tidx] = 1.0


@cute.kernel
def kernel(out: cute.Tensor, fa: cutlass.Constexpr[FlashAttention]):
    tidx, _, _ = cute.arch.thread_idx()
    warp_idx = cute.arch.warp_idx()
    if warp_idx < 4:
        fa.load(out, tidx)
