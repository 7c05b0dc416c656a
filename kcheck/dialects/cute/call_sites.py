"""The ways to compile a function, and the keywords that the compiler takes off such a call."""

from collections.abc import Callable

COMPILERS = {
    "cutlass.cute.compile": 0,
    "cutlass.cute.experimental.compile": 0,
    "cutlass.base_dsl.compiler.CompileCallable.to_precompiled_mlir": 0,
    "cutlass.cute.compile_to": 1,
    "cutlass.base_dsl.compiler.CompileCallable.compile_to": 1,
}
"""By canonical name, with the position of the function among the arguments."""

STREAM_TYPES = (".CUstream", ".cudaStream_t")
"""How their dotted names end."""

# Each with the capability that it takes, if not every release has it.
_OF_ANY_CALL = {
    "compile_only": None,
    "gpu_module_attrs": None,
    "no_cache": None,
    "pipeline": None,
    "no_jit_engine": "takes-no-jit-engine",
    "compile_to_precompiled_mlir": "takes-export-keywords",
    "export_name": "takes-export-keywords",
    "extra_link_libs": "takes-extra-link-libs",
}
_OF_COMPILERS = _OF_ANY_CALL | {
    "options": None,
    "trace_finalize_hooks": "takes-export-keywords",
    "target_kind": "takes-export-keywords",
}


def is_for_the_compiler(keyword: str, is_compiled: bool, has: Callable[[str], bool]) -> bool:
    """Whether a keyword never reaches the function. `is_compiled` if it is not called directly."""
    keywords = _OF_COMPILERS if is_compiled else _OF_ANY_CALL
    if keyword not in keywords:
        return False
    capability = keywords[keyword]
    return capability is None or has(capability)
