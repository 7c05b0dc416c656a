"""Lets Triton compile for an H100 on a machine with no GPU. Launches do nothing."""

import importlib
import os
import sys
from pathlib import Path
from types import SimpleNamespace

SHARED_MEMORY = 232448


def activate() -> None:
    """Install the driver. Tuning then calls each config once, and the first one wins."""
    import triton
    from triton.backends.compiler import GPUTarget

    handles = (0, 0, 0, 0) if triton.__version__.startswith("3.3.") else (0, 0, 0, 0, 1024)
    utils = SimpleNamespace(
        get_device_properties=lambda device: {"max_shared_mem": SHARED_MEMORY},
        load_binary=lambda *_: handles,
        unload_module=lambda module: None,
    )
    triton.runtime.driver.set_active(
        SimpleNamespace(
            get_current_device=lambda: 0,
            get_current_stream=lambda device: 0,
            get_current_target=lambda: GPUTarget("cuda", 90, 32),
            get_benchmarker=lambda: _run_once,
            launcher_cls=lambda source, metadata: lambda *_: None,
            utils=utils,
        )
    )


def _run_once(call, quantiles) -> list[float]:
    call()
    return [1.0] * len(quantiles)


def hash_installation() -> None:
    """Triton hashes its own files before the first compile. Do that once, ahead of any fork."""
    for name in ("triton.runtime.cache", "triton.compiler.compiler"):
        if compute := getattr(importlib.import_module(name), "triton_key", None):
            compute()


def switch_to_interpreter(folder: Path) -> None:
    """Make later launches run on the CPU. The switch is read as each jit function is made, so
    Triton's Python modules, and those in `folder`, must be imported afresh."""
    os.environ["TRITON_INTERPRET"] = "1"
    for name, module in list(sys.modules.items()):
        is_local = Path(getattr(module, "__file__", None) or "/").parent == folder
        if is_local or (name.partition(".")[0] == "triton" and not name.startswith("triton._C")):
            del sys.modules[name]
    activate()
