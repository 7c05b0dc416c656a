"""What each of the library's operations does to its operands, by parameter name.

Positions come from the target release's signatures, which have shifted over time.
"""

from kcheck.device.effects import Effect


def _product(*inputs: str) -> Effect:
    return Effect(inputs, (), "C", "clear_accum", is_sum=True)


_COPY = Effect(("src",), ("dst",))
_REDUCTION = Effect(("buffer",), (), "out", "clear", True)
_ATOMIC = Effect(("value",), (), "dst", is_tile=False)

EFFECTS = {
    **dict.fromkeys(("copy", "async_copy", "tma_copy", "transpose", "copy_cluster"), _COPY),
    **dict.fromkeys(("tma_gather4", "tma_scatter4"), _COPY),
    **dict.fromkeys(("cumsum", "cummax"), _COPY._replace(in_place="src")),
    **dict.fromkeys(("im2col", "c2d_im2col"), Effect(("img",), ("col",))),
    **dict.fromkeys(("clear", "fill"), Effect((), ("buffer",))),
    **dict.fromkeys(("gemm", "wgmma_gemm", "tcgen05_gemm"), _product("A", "B")),
    **{f"{kind}gemm_sp": _product("A_sparse", "E", "B") for kind in ("", "wgmma_", "tcgen05_")},
    **{f"{kind}gemm_blockscaled": _product("A", "B", "SFA", "SFB") for kind in ("", "mma_")},
    "tcgen05_gemm_blockscaled": _product("A", "B", "SFA_tmem", "SFB_tmem"),
    **{f"reduce_{kind}": _REDUCTION for kind in ("max", "min", "bitand", "abssum")},
    **{
        f"reduce_{kind}": _REDUCTION._replace(is_sum=True)
        for kind in ("sum", "absmax", "bitor", "bitxor")
    },
    "reduce": _REDUCTION,
    **{f"atomic_{kind}": _ATOMIC for kind in ("max", "min")},
    **{f"atomic_{kind}": _ATOMIC._replace(is_sum=True) for kind in ("add", "addx2", "addx4", "or")},
    "atomic_load": Effect(("src",), is_tile=False),
    "atomic_store": _COPY._replace(is_tile=False),
    "dp4a": Effect(("A", "B"), (), "C", is_sum=True, is_tile=False),
    "reducer_init": Effect((), ("reducer",)),
    "reducer_update": Effect((), (), "target", is_sum=True, is_tile=False),
    "finalize_reducer": Effect(("reducer",), ("dst",), in_place="reducer"),
    **dict.fromkeys(("any_of", "all_of"), Effect(("buffer",), is_tile=False)),
}

SELF_EMITTING = ("reduce_", "cum")
"""Prefixes of the operations that may be macros, which need no statement to emit them."""

SHUFFLES = {
    *("shfl_xor", "shfl_up", "shfl_down", "shfl_sync"),
    *("tvm_warp_shuffle", "tvm_warp_shuffle_up", "tvm_warp_shuffle_down"),
}
DRAWS = {"rng_rand", "rng_rand_float"}

FOLDED = {
    "cdiv": "ceildiv",
    "ceildiv": "ceildiv",
    "floordiv": "FloorDiv",
    "floormod": "Mod",
    "truncdiv": "truncdiv",
    "truncmod": "truncmod",
    "shift_left": "LShift",
    "shift_right": "RShift",
    "bitwise_and": "BitAnd",
    "bitwise_or": "BitOr",
    "bitwise_xor": "BitXor",
    "min": "min",
    "max": "max",
    "align_up": "align_up",
    "And": "And",
    "Or": "Or",
}
"""Functions of two operands that give a constant for constants, with the operator of each."""

PURE = {
    *("abs", "acos", "acosh", "asin", "asinh", "atan", "atan2", "atanh", "ceil", "clamp", "clz"),
    *("copysign", "cos", "cosh", "erf", "exp", "exp10", "exp2", "floor", "fma", "fmod", "fmul"),
    *("hypot", "isfinite", "isinf", "isnan", "ldexp", "log", "log10", "log1p", "log2", "likely"),
    *("nearbyint", "nextafter", "popcount", "pow", "round", "rsqrt", "sigmoid", "sin", "sinh"),
    *("sqrt", "tan", "tanh", "trunc", "bitwise_not", "fast_rcp", "clamp_symmetric", "Not"),
    *("reinterpret", "infinity", "max_value", "min_value", "Broadcast", "extract_lane"),
    *("abs2", "add2", "sub2", "mul2", "fma2", "max2", "min2"),
    *("all_sync", "any_sync", "ballot", "ballot_sync", "match_all_sync", "match_any_sync"),
    *("syncthreads_and", "syncthreads_or", "syncthreads_count"),
}
PURE_PREFIXES = ("ieee_", "warp_reduce_", "__")
"""With `PURE`: functions that only take the values of their operands."""

HARMLESS = {"print", "device_assert", "assume", "warpgroup_fence_operand", "use_swizzle"}
"""They neither write to a buffer nor let its contents reach a result."""

PER_THREAD = {"get_lane_idx", "get_warp_idx", "get_warp_idx_sync", "get_warp_group_idx"}
RUNTIME_VALUES = {"shuffle_elect", "activemask", "block_rank_in_cluster", "get_cluster_id"}
