"""One adapter per DSL. None imports its DSL; `hooks` calls it as the DSL's modules load.

An adapter has:

- `POINTS`: for each of the DSL's modules, a function that patches it;
- `DECORATORS`: the (package, name) of each decorator that makes a kernel;
- `existing_kernels()`: the functions that were decorated before the guard was watching.
"""

from types import ModuleType

# Loaded with the first DSL, not at the first fault: by then kcheck's own files may be gone too.
import kcheck.diagnostics.render.full  # noqa: F401
from kcheck.guard import health, reads  # noqa: F401
from kcheck.guard.patches import Patches


def serve_source(module: ModuleType, patches: Patches) -> None:
    """Give the proven text to a module that reads source through `inspect`."""
    patches.set(module, "inspect", reads.Inspect())
