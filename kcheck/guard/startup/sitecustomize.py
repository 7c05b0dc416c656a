"""Installs the guard in each Python process under `kcheck run`, which puts this folder on the path.

The interpreter may be another than kcheck's own, with no kcheck installed, or too old for it.
"""

import os
import sys


def _install(folder: str) -> None:
    from importlib import import_module, util

    if "kcheck" not in sys.modules:
        # By location: putting kcheck's parent on the path would expose its whole environment.
        package = os.path.dirname(os.path.dirname(folder))
        spec = util.spec_from_file_location("kcheck", os.path.join(package, "__init__.py"))
        assert spec and spec.loader
        sys.modules["kcheck"] = util.module_from_spec(spec)
        spec.loader.exec_module(sys.modules["kcheck"])
    import_module("kcheck.guard").install(os.environ.get("KCHECK_ON_STALE", "raise"))
    if getattr(sys, "argv", None) and os.path.isfile(sys.argv[0]):
        import_module("kcheck.guard.snapshots").take_early(sys.argv[0])  # no loader runs a script


def _run_hidden(folder: str) -> None:
    """Run the `sitecustomize` that this one hides, and leave that one in `sys.modules`."""
    from importlib import machinery, util

    places = [os.path.abspath(entry) for entry in sys.path]
    rest = places[places.index(folder) + 1 :] if folder in places else places
    spec = machinery.PathFinder.find_spec(__name__, [each for each in rest if each != folder])
    if spec and spec.loader:
        module = sys.modules[__name__] = util.module_from_spec(spec)
        spec.loader.exec_module(module)


def _main() -> None:
    folder = os.path.dirname(os.path.abspath(__file__))
    try:
        if sys.version_info[:2] < (3, 10):  # noqa: UP036
            raise RuntimeError("kcheck needs Python 3.10 or later")
        _install(folder)
    except Exception as error:
        sys.stderr.write("kcheck: " + sys.executable + " runs unguarded: " + str(error) + "\n")
    _run_hidden(folder)


_main()
