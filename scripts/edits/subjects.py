"""The published kernels that are edited, and how each is compiled without a GPU.

A builder takes the kernel's module. It runs in the compiler's process.
"""

import importlib
import inspect
import json
import sys
from collections.abc import Callable
from pathlib import Path
from types import FrameType, ModuleType
from typing import Any, NamedTuple

QUACK, EXAMPLES = "quack", "examples"


class Subject(NamedTuple):
    source: str
    file: str
    build: Callable[[ModuleType, Any], object]
    """Its second argument is the `cutlass` package."""


def _fake(dsl: Any, dtype: Any, order: tuple[int, ...]) -> Any:
    shape = tuple(dsl.cute.sym_int(divisibility=8) for _ in order)
    make = dsl.cute.runtime.make_fake_compact_tensor
    return make(dtype, shape, stride_order=order, assumed_align=16)


def _compile(dsl: Any, arch: str, entry: object, *arguments: object) -> None:
    stream = dsl.cute.runtime.make_fake_stream()
    dsl.cute.compile(entry, *arguments, stream, options=f"--gpu-arch {arch}")


def _matrices(dsl: Any) -> list[Any]:
    return [_fake(dsl, dsl.Float16, (1, 0, 2)) for _ in "abc"]


def _heads(dsl: Any, count: int) -> list[Any]:
    return [_fake(dsl, dsl.Float16, (3, 2, 1, 0)) for _ in range(count)]


def _softmax(module: Any, dsl: Any) -> None:
    half = dsl.BFloat16
    module.Softmax.compile(half, half, 4096)
    module.SoftmaxBackward.compile(half, half, half, 4096)


def _rmsnorm(module: Any, dsl: Any) -> None:
    half, single = dsl.BFloat16, dsl.Float32
    forward = module._compile_rmsnorm_fwd
    forward(half, half, half, single, single, half, 4096, True, True, True, False)


def _cross_entropy(module: Any, dsl: Any) -> None:
    half = dsl.BFloat16
    module.CrossEntropy.compile(half, dsl.Int64, None, 4096, True, True, dsl.Float32, 1)
    module.CrossEntropyBackward.compile(half, dsl.Int64, 4096, dsl.Float32)


def _topk(module: Any, dsl: Any) -> None:
    half = dsl.BFloat16
    module.TopK.compile(half, 256, 8, True)
    module.TopKBackward.compile(half, half, half, 256, 8, True)


def _rotary(module: Any, dsl: Any) -> None:
    module.RotaryKernel.compile(dsl.BFloat16, dsl.BFloat16, None, None, 64, False, False)


def _quack_gemm(module: Any, dsl: Any) -> None:
    gemm = importlib.import_module("quack.gemm")
    parameters = inspect.signature(gemm._compile_gemm).parameters.values()
    required = [each.name for each in parameters if each.default is each.empty]
    settings = {name: None if name.endswith("dtype") else False for name in required}
    settings |= dict.fromkeys(("a_dtype", "b_dtype", "d_dtype", "c_dtype"), dsl.BFloat16)
    settings |= {"a_major": "k", "b_major": "k", "d_major": "n", "c_major": "n"}
    settings |= {"tile_shape_mn": (128, 128), "cluster_shape_mnk": (1, 1, 1), "persistent": True}
    settings |= {"concat_layout": (), "device_capacity": (9, 0), "num_warps": None}
    gemm._compile_gemm(**settings)


def _tensorop_gemm(module: Any, dsl: Any) -> None:
    gemm = module.TensorOpGemm(dsl.Float16, dsl.Float16, dsl.Float32, (2, 2, 1))
    _compile(dsl, "sm_80", gemm, *_matrices(dsl))


def _sgemm(module: Any, dsl: Any) -> None:
    dsl.cute.compile(module.SGemm(), *(_fake(dsl, dsl.Float32, (0, 1)) for _ in "abc"))


def _flash_attention(module: Any, dsl: Any) -> None:
    attention = module.FlashAttentionForwardAmpere(64, 64, 64, 128, True)
    _compile(dsl, "sm_80", attention, *_heads(dsl, 4), dsl.Float32(1))


def _hopper_gemm(module: Any, dsl: Any) -> None:
    gemm = module.HopperWgmmaGemmKernel(dsl.Float32, (128, 128), (1, 1))
    _compile(dsl, "sm_90a", gemm, *_matrices(dsl))


def _blackwell_gemm(module: Any, dsl: Any) -> None:
    gemm = module.DenseGemmKernel(dsl.Float32, False, (128, 128), (1, 1), True)
    _compile(dsl, "sm_100a", gemm, *_matrices(dsl))


SUBJECTS = [
    Subject(QUACK, "quack/softmax.py", _softmax),
    Subject(QUACK, "quack/rmsnorm.py", _rmsnorm),
    Subject(QUACK, "quack/cross_entropy.py", _cross_entropy),
    Subject(QUACK, "quack/topk.py", _topk),
    Subject(QUACK, "quack/rotary.py", _rotary),
    Subject(QUACK, "quack/gemm_sm90.py", _quack_gemm),
    Subject(EXAMPLES, "ampere/kernel/dense_gemm/tensorop_gemm.py", _tensorop_gemm),
    Subject(EXAMPLES, "ampere/kernel/dense_gemm/sgemm.py", _sgemm),
    Subject(EXAMPLES, "ampere/kernel/attention/flash_attention_v2.py", _flash_attention),
    Subject(EXAMPLES, "hopper/kernel/dense_gemm/dense_gemm.py", _hopper_gemm),
    Subject(EXAMPLES, "blackwell/kernel/dense_gemm/dense_gemm.py", _blackwell_gemm),
]


def trace(number: int, tree: str, lines_to: str | None) -> None:
    """Trace and verify a subject. `lines_to` names a file to write the lines that ran to."""
    import cutlass
    import cutlass.cute.runtime

    subject, ran = SUBJECTS[number], set()
    cutlass.cutlass_dsl.CuTeDSL._get_dsl().envar.dryrun = True
    path = Path(tree, subject.file)
    sys.path[:0] = [tree if subject.source == QUACK else str(path.parent)]
    module = importlib.import_module(f"quack.{path.stem}" if subject.source == QUACK else path.stem)

    def follow(frame: FrameType, event: str, _: object) -> Any:
        if frame.f_code.co_filename != str(path):
            return None
        ran.add(frame.f_lineno)
        return follow

    sys.settrace(follow if lines_to else None)
    subject.build(module, cutlass)
    sys.settrace(None)
    if lines_to:
        Path(lines_to).write_text(json.dumps(sorted(ran)))
