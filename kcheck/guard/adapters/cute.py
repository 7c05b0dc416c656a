"""CuTe DSL 4.3 to 4.9 reads a function at its first trace, and replaces the function's code."""

import inspect
import sys
from collections.abc import Callable, Iterator
from functools import cache, partial
from types import CodeType, FunctionType, ModuleType
from typing import Any

from kcheck.errors import StaleSourceError
from kcheck.guard import heap, origins, policy, reads
from kcheck.guard.adapters import cute_gate, serve_source
from kcheck.guard.patches import Patches, require, unseen

Hook = Callable[..., Any]

DECORATORS = {("cutlass", "jit"), ("cutlass", "kernel")}


def existing_kernels() -> Iterator[FunctionType]:
    for function in heap.instances(FunctionType):
        assert isinstance(function, FunctionType)
        if hasattr(function, "_dsl_cls") or hasattr(function, "_dsl_object"):
            adopt(function)
            yield function


def adopt(function: Any) -> None:
    """If the DSL rewrote `function` while the guard was not watching, record that."""
    code = getattr(function, "__code__", None)
    if code is None or origins.known(code):
        return
    # Up to 4.3.3, the DSL's import is in a copy of the globals instead.
    if not (_is_rewritten(code) or "_dsl_" in getattr(function, "__globals__", ())):
        return
    original = getattr(function, "_original_code", None)
    if original is None or original is code:
        origins.derive(code, origins.assume(code, function.__qualname__))
    else:
        origins.derive(code, origins.establish(original, origins.identity_of(function, original)))


def _is_rewritten(code: CodeType) -> bool:
    """The DSL starts each function that it rewrites with an import under such a name."""
    return not {"__base_dsl__", "_dsl_"}.isdisjoint(code.co_varnames + code.co_cellvars)


def _adopt_all() -> None:
    for _ in existing_kernels():
        pass
    callees = sys.modules.get("cutlass.base_dsl.pyir_callee_rewrite")
    for output, original in list(getattr(callees, "_ORIGINAL_CODES", {}).items()):
        if not origins.known(output):
            origins.derive(output, origins.assume(original, original.co_name))


def _dsl(module: ModuleType, patches: Patches) -> None:
    base = require(module, "BaseDSL")
    origins.find_rewritten = _adopt_all
    # `_func` is on the path of every direct call, so it is left alone until it has to unwrap.
    require(base, "_func")
    unwrap_errors = cache(lambda: patches.wrap(base, "_func", _unwrapping))
    patches.wrap(base, "run_preprocessor", partial(_guarding, unwrap_errors))
    patches.wrap(base, "run_preprocessor", cute_gate.DirectCalls(base, patches).around_read)
    patches.wrap(base, "jit_runner", _recording)
    if hasattr(base, "get_function_ptr"):
        patches.wrap(base, "get_function_ptr", _finishing)


def _guarding(unwrap_errors: Callable[[], None], run_preprocessor: Hook) -> Hook:
    def hook(self: Any, function: Any, *args: Any, **kwargs: Any) -> Any:
        rules = policy.current()
        if rules and getattr(self.envar, "enable_pyir", False):
            unwrap_errors()
        adopt(inspect.unwrap(function))
        with reads.reading(function) as read:
            result = run_preprocessor(self, function, *args, **kwargs)
        try:
            reads.confirm(read)
        except StaleSourceError:
            # Otherwise the DSL would take the function for rewritten at the next call.
            function._preprocessed = False
            getattr(self.preprocessor, "processed_functions", set()).discard(function)
            raise
        code = getattr(getattr(result, "__func__", result), "__code__", None)
        # For a function that it does not rewrite, the DSL returns any global of that name.
        if read and code and _is_rewritten(code):
            _record(code, read)
        return result

    return hook


def _finishing(get_function_ptr: Hook) -> Hook:
    """Up to 4.3.4 the preprocessor returns a syntax tree, and this turns it into a function."""

    def hook(self: object, function: Any, *args: Any) -> Any:
        with reads.reading(function, judged=True) as read:
            result = get_function_ptr(self, function, *args)
        tree = args[0] if args else getattr(function, "_transformed_ast", None)
        if read and getattr(tree, "body", None) and (output := origins.identify(result)):
            _record(output[0], read)
        return result

    return hook


def _record(output: CodeType, read: reads.Read) -> None:
    if not origins.known(output):
        origins.derive(output, read.origin)
        reads.kernels[output] = origins.Identity(read.origin.qualname)


def _recording(jit_runner: Hook) -> Hook:
    def hook(cls: type, executor: str, location: object, *args: Any, **kwargs: Any) -> Any:
        if len(args) == 1 and callable(args[0]):
            reads.note_kernel(args[0])
            return jit_runner(cls, executor, location, *args, **kwargs)
        result = jit_runner(cls, executor, location, *args, **kwargs)

        @unseen
        def decorator(function: object) -> object:
            reads.note_kernel(function)
            return result(function)

        return decorator

    return hook


def _unwrapping(call: Hook) -> Hook:
    """`FrontendNext` reports whatever is raised under a callee as a bug in the compiler."""

    def hook(*args: Any, **kwargs: Any) -> Any:
        try:
            return call(*args, **kwargs)
        except Exception as error:
            cause = error.__cause__
            if not (isinstance(cause, StaleSourceError) and _is_from_dsl(error)):
                raise
        raise cause

    return hook


def _is_from_dsl(error: Exception) -> bool:
    return type(error).__module__.startswith("cutlass.")


def _compiler(module: ModuleType, patches: Patches) -> None:
    """Only on demand, since a frame under the trace shows in the locations of the IR."""
    if policy.installed and policy.installed.preflight:
        patches.wrap(require(module, "CompileCallable"), "_compile", cute_gate.around_compile)


def _callees(module: ModuleType, patches: Patches) -> None:
    """`FrontendNext` rebuilds undecorated callees too, from whole files that it keeps parsed."""
    caches = [require(module, name) for name in ("_FILE_AST_CACHE", "_FILE_SYMTABLE_CACHE")]
    parsed: dict[str, object] = {}

    def serving(module_source: Hook) -> Hook:
        def hook(filename: str) -> Any:
            text = reads.serve_file(filename)
            return text.source if text else module_source(filename)

        return hook

    def guarding(compile_rewrite: Hook) -> Hook:
        def hook(function: FunctionType) -> Any:
            code = function.__code__
            with reads.reading(code, origins.identity_of(function, code)) as read:
                text = reads.serve_file(code.co_filename)
                if read and (text is None or parsed.get(code.co_filename) is not text):
                    parsed[code.co_filename] = text
                    for by_file in caches:
                        by_file.pop(code.co_filename, None)
                output = compile_rewrite(function)
            if read and output:
                origins.derive(output, read.origin)
            return output

        return hook

    patches.wrap(module, "_pyir_module_source", serving)
    patches.wrap(module, "_pyir_compile_rewrite", guarding)


POINTS = {
    "cutlass.base_dsl.ast_preprocessor": serve_source,
    "cutlass.base_dsl.dsl": _dsl,
    "cutlass.base_dsl.compiler": _compiler,
    "cutlass.base_dsl.pyir_callee_rewrite": _callees,
    "cutlass.base_dsl.pyir_class_facts": serve_source,
}
