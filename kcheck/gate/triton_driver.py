"""Lets Triton compile where it finds no GPU. It has no switch for that, but takes any driver."""

import sys
from collections.abc import Callable, Sequence
from importlib import import_module
from typing import Any

_UNLIMITED = sys.maxsize


def fall_back_to(arch: str, on_use: Callable[[], None]) -> None:
    """Call it once `triton.runtime` is loading. A GPU that Triton does find is used as always."""
    drivers: Any = sys.modules.get("triton.runtime.driver")
    find = getattr(drivers, "_create_driver", None)
    if find is None:
        return

    def find_or_pretend() -> object:
        try:
            return find()
        except RuntimeError:
            on_use()
            return NoDevice(int("".join(filter(str.isdigit, arch))))

    drivers._create_driver = find_or_pretend


class NoDevice:
    """A kernel is compiled to the end, but neither loaded nor launched."""

    def __init__(self, capability: int, shared_bytes: int = _UNLIMITED) -> None:
        self._capability = capability
        self._shared_bytes = shared_bytes
        self.utils = self

    def get_current_target(self) -> object:
        return import_module("triton.backends.compiler").GPUTarget("cuda", self._capability, 32)

    def get_active_torch_device(self) -> object:
        return import_module("torch").device("cpu")

    def get_current_device(self) -> int:
        return 0

    def get_current_stream(self, device: int) -> int:
        return 0

    def get_device_properties(self, device: int) -> dict[str, int]:
        return {"max_shared_mem": self._shared_bytes}

    def load_binary(self, *_: object) -> tuple[int, ...]:
        """A module, a function, the registers, the spills and, from 3.4 on, the most threads."""
        is_old = import_module("triton").__version__.startswith("3.3.")
        return (0, 0, 0, 0) if is_old else (0, 0, 0, 0, _UNLIMITED)

    def unload_module(self, module: int) -> None:
        pass

    def launcher_cls(self, *_: object) -> Callable[..., None]:
        return lambda *_: None

    def get_benchmarker(self) -> Callable[..., list[float]]:
        """The autotuner gets to compile each configuration, and finds them all alike."""

        def benchmark(launch: Callable[[], object], quantiles: Sequence[float]) -> list[float]:
            launch()
            return [1.0 for _ in quantiles]

        return benchmark
