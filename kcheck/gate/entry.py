"""Running one function of a file behind the gate, for `kcheck compile`. It changes the process."""

import ctypes
import inspect
import os
import sys
from collections.abc import Callable
from functools import reduce
from importlib import import_module, metadata, util
from types import ModuleType
from typing import NamedTuple

from kcheck import guard
from kcheck.diagnostics.model import Diagnostic
from kcheck.errors import CheckError
from kcheck.gate import backend, verdicts
from kcheck.guard import hooks, report, snapshots
from kcheck.releases import DISTRIBUTIONS
from kcheck.settings.errors import UsageError

_INSTALL = {"cutlass": DISTRIBUTIONS["cute"], "tilelang": "tilelang", "triton": "triton"}


class Result(NamedTuple):
    diagnostics: list[Diagnostic]
    functions: int
    """CuTe DSL functions that reached the gate."""
    remarks: list[str]


def run(path: str, name: str, arch: str) -> Result:
    """Raises `UsageError` if there is no such function, or its DSL is not installed."""
    found: list[Diagnostic] = []
    gated = set()
    remarks = []

    class Listener(verdicts.Listener):
        def analysed(self, function: object, advice: list[Diagnostic], lines: object) -> None:
            gated.add(function)
            found.extend(advice)

    tracing_only = _needs_driver()
    for prefix in ("CUTE_DSL", "CUTE_EXPERIMENTAL_DSL"):
        os.environ[f"{prefix}_ARCH"] = arch
        if tracing_only:
            os.environ[f"{prefix}_DRYRUN"] = "1"
    guard.install(preflight=True)
    verdicts.listener = Listener()
    try:
        _find(_load(path), name)()
    except UsageError:
        raise
    except CheckError as error:
        found += error.diagnostics
    except (Exception, SystemExit) as error:
        if isinstance(error, ModuleNotFoundError) and (missing := _missing_dsl(error)):
            raise UsageError(f"`{error.name}` is not installed: pip install {missing}") from None
        if not (isinstance(error, SystemExit) and not error.code):
            found.append(backend.describe(error, path))
    found += [report.unguarded(*gap) for gap in hooks.gaps]
    if gated and tracing_only:
        remarks.append("with no CUDA driver, CuTe DSL 4.3 stops after tracing")
    if not (found or gated or {"tilelang", "triton"} & sys.modules.keys()):
        remarks.append(f"`{name}` compiled no kernel")
    return Result(list(dict.fromkeys(found)), len(gated), remarks)


def _missing_dsl(error: ModuleNotFoundError) -> str | None:
    return _INSTALL.get((error.name or "").removesuffix(".cute"))


def _needs_driver() -> bool:
    try:
        if not metadata.version(DISTRIBUTIONS["cute"]).startswith("4.3."):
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
    while name in sys.modules or name in sys.stdlib_module_names or name in _INSTALL:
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
