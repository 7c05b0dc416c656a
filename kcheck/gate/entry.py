"""Running one function of a file behind the gate, for `kcheck compile`. It changes the process."""

import ctypes
import inspect
import os
import sys
from collections.abc import Callable
from functools import partial, reduce
from importlib import import_module, metadata, util
from types import ModuleType
from typing import NamedTuple

from kcheck.diagnostics.model import Diagnostic
from kcheck.diagnostics.render.report import Lines
from kcheck.gate import triton_driver
from kcheck.gate.session import INSTALL, Session, require_a_dsl
from kcheck.guard import hooks, snapshots
from kcheck.settings.errors import UsageError


class Result(NamedTuple):
    diagnostics: list[Diagnostic]
    unconfirmed: list[Diagnostic]
    functions: int
    """DSL functions that reached the gate."""
    remarks: list[str]
    lines: Lines


def run(path: str, name: str, arch: str) -> Result:
    """Raises `UsageError` if there is no such function, or its DSL is not installed."""
    require_a_dsl()
    remarks: list[str] = []
    _choose_target(arch, remarks)
    hooks.after_load["cutlass.base_dsl.dsl"] = _locate_operations
    session = Session()
    session.start()
    failure: BaseException | None = None
    try:
        entry = _find(_load(path), name)
        session.start()
        entry()
    except UsageError:
        raise
    except (Exception, SystemExit) as error:
        if isinstance(error, ModuleNotFoundError) and (missing := _missing_dsl(error)):
            raise UsageError(
                f"`{missing}` is not installed: pip install {INSTALL[missing]}"
            ) from None
        failure = None if isinstance(error, SystemExit) and not error.code else error
    found, unconfirmed = session.conclude(failure, path, any_error=True)
    if not (found or session.functions):
        remarks.append(f"`{name}` compiled no kernel")
    return Result(found, unconfirmed, len(session.functions), remarks, session.texts.lines)


def _choose_target(arch: str, remarks: list[str]) -> None:
    """`remarks` is told later of each DSL that loads and cannot go all the way."""
    tracing_only = _needs_driver()
    for prefix in ("CUTE_DSL", "CUTE_EXPERIMENTAL_DSL"):
        os.environ[f"{prefix}_ARCH"] = arch
        if tracing_only:
            os.environ[f"{prefix}_DRYRUN"] = "1"
    if tracing_only:
        remark = "with no CUDA driver, CuTe DSL 4.3 stops after tracing"
        hooks.after_load["cutlass.cute"] = partial(remarks.append, remark)
    no_gpu = partial(
        remarks.append, f"with no GPU, Triton compiles for {arch} and launches nothing"
    )
    hooks.after_load["triton.runtime.jit"] = partial(triton_driver.fall_back_to, arch, no_gpu)


def _locate_operations() -> None:
    """Unless its operations have locations, the verifier of CuTe DSL's IR names no line.

    The public switch, `CUTE_DSL_LINEINFO`, also changes what the assembler is given.
    """
    namespace = vars(sys.modules["cutlass.base_dsl.dsl"])
    if switch := namespace.get("_set_enable_frame_filtering"):
        namespace["_set_enable_frame_filtering"] = lambda _: switch(True)


def _missing_dsl(error: ModuleNotFoundError) -> str | None:
    """Not so if the DSL is there, and lacks a module."""
    package = (error.name or "").partition(".")[0]
    is_absent = sys.modules.get(package) is None or error.name == "cutlass.cute"
    return package if package in INSTALL and is_absent else None


def _needs_driver() -> bool:
    try:
        if not metadata.version(INSTALL["cutlass"]).startswith("4.3."):
            return False
        ctypes.CDLL("libcuda.so.1")
    except metadata.PackageNotFoundError:
        return False
    except OSError:
        return True
    return False


def _load(path: str) -> ModuleType:
    """Import a file with its siblings on the path, and as part of its package if it has one."""
    root = os.path.dirname(path)
    package: list[str] = []
    while os.path.isfile(os.path.join(root, "__init__.py")) and os.path.basename(root):
        root, folder = os.path.split(root)
        package.insert(0, folder)
    sys.path.insert(0, root)
    sys.argv = [path]
    name = ".".join([*package, os.path.splitext(os.path.basename(path))[0]])
    if package:
        sys.path.append(os.path.dirname(path))
        return import_module(name.removesuffix(".__init__"))
    while name in sys.modules or name in sys.stdlib_module_names or name in INSTALL:
        name += "_"
    with open(path, "rb") as file:
        code = compile(file.read(), path, "exec", dont_inherit=True)
    spec = util.spec_from_file_location(name, path)
    module = sys.modules[name] = util.module_from_spec(spec) if spec else ModuleType(name)
    snapshots.on_import(code)
    exec(code, vars(module))
    return module


def _find(module: ModuleType, name: str) -> Callable[[], object]:
    try:
        entry: object = reduce(getattr, name.split("."), module)
    except AttributeError:
        raise UsageError(f"the file defines no `{name}`") from None
    if not callable(entry):
        raise UsageError(f"`{name}` is not a function")
    try:
        inspect.signature(entry).bind()
    except TypeError:
        raise UsageError(
            f"`{name}` needs arguments: name a function without any, that calls the compiler"
        ) from None
    return entry
