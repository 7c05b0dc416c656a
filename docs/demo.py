"""Two faulty CuTe DSL kernels, for `kcheck check` to find."""

import cutlass
import cutlass.cute as cute
from cutlass.utils import SmemAllocator


@cute.kernel
def reverse(src: cute.Tensor, dst: cute.Tensor):
    tid, _, _ = cute.arch.thread_idx()
    tile = SmemAllocator().allocate_tensor(cutlass.Float32, cute.make_layout(128))
    tile[tid] = src[tid]
    dst[tid] = tile[127 - tid]


class FlashAttention:
    @cute.jit
    def load(self, out: cute.Tensor, tid: cutlass.Int32):
        out[tid] = 1.0


@cute.kernel
def attend(out: cute.Tensor, fa: cutlass.Constexpr[FlashAttention]):
    tid, _, _ = cute.arch.thread_idx()
    if cute.arch.warp_idx() < 4:
        fa.load(out, tid)


@cute.jit
def launch(src: cute.Tensor, dst: cute.Tensor):
    reverse(src, dst).launch(grid=(1, 1, 1), block=(128, 1, 1))
    attend(dst, FlashAttention()).launch(grid=(1, 1, 1), block=(256, 1, 1))
