"""Lets Triton compile for an H100 on a machine with no GPU. Launches do nothing."""

import importlib
import importlib.util
import os
import sys
from pathlib import Path

SHARED_MEMORY = 232448
_OF_THE_GATE = Path(__file__).resolve().parent.parent / "kcheck" / "gate" / "triton_driver.py"
"""It is loaded by its path, since kcheck need not be installed beside the compiler."""


def activate() -> None:
    """Install the driver. Tuning then calls each config once, and the first one wins."""
    import triton

    spec = importlib.util.spec_from_file_location("no_device", _OF_THE_GATE)
    spec.loader.exec_module(module := importlib.util.module_from_spec(spec))
    triton.runtime.driver.set_active(module.NoDevice(90, SHARED_MEMORY))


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
