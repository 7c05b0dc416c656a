"""Running a test in a process of its own, in an empty folder, with a real compiler loaded.

A server imports the DSL once and forks for each test. Kernels hold the constant 1111 and edits
turn it into 2222, so the IR tells which text was compiled.
"""

import atexit
import contextlib
import functools
import importlib
import io
import json
import os
import re
import signal
import subprocess
import sys
import tempfile
import traceback
from pathlib import Path

import pytest

import kcheck

ROOT = Path(__file__).parents[2]
OLD, NEW = "1111", "2222"
HEAD = "import cutlass\nimport cutlass.cute as cute\n\n\n"
CUTE, TILELANG, TRITON, NO_DSL = "cutlass.cute", "tilelang.language", "triton.language", "sys"
ENVIRONMENT = {
    "CUTE_DSL_ARCH": "sm_90a",
    "CUTE_DSL_DRYRUN": "1",  # stop after tracing: 4.3 needs a driver to go further
    "CUTE_DSL_PRINT_IR": "1",
    "CUTE_DSL_DISABLE_FILE_CACHING": "1",
    "CUTE_EXPERIMENTAL_DSL_ARCH": "sm_90a",
    "CUTE_EXPERIMENTAL_DSL_DRYRUN": "1",
    "CUTE_EXPERIMENTAL_DSL_PRINT_IR": "1",
    "TILELANG_DISABLE_CACHE": "1",
}


def isolated(preloaded=CUTE):
    """Run the test's body in a fork of a process that has imported `preloaded`."""

    def decorate(body):
        def test():
            server = _server(preloaded)
            print(json.dumps([body.__module__, body.__name__]), file=server.stdin, flush=True)
            outcome, text = json.loads(server.stdout.readline() or "null") or ("fail", "it died")
            if outcome == "skip":
                pytest.skip(text)
            if outcome == "fail":
                pytest.fail(text, pytrace=False)

        test.body = body
        return pytest.mark.torch(test) if preloaded in (TILELANG, TRITON) else test

    return decorate


def environment(**extra):
    path = os.pathsep.join(filter(None, [str(ROOT), os.environ.get("PYTHONPATH")]))
    return {**os.environ, "PYTHONPATH": path, **extra}


@functools.cache
def _server(preloaded):
    command = [sys.executable, "-m", "tests.guard.lab", preloaded]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    server = subprocess.Popen(command, env=environment(**ENVIRONMENT), cwd=ROOT, **pipes)
    atexit.register(server.communicate)
    return server


def _serve(preloaded):
    replies = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    importlib.import_module(preloaded)
    for request in sys.stdin:
        module, name = json.loads(request)
        body = getattr(importlib.import_module(module), name).body
        with tempfile.TemporaryDirectory() as folder:
            reply = forked(functools.partial(_play, body, os.path.realpath(folder)))
        print(json.dumps(reply), file=replies, flush=True)


def _play(body, folder):
    signal.alarm(120)
    os.chdir(folder)
    sys.path.insert(0, folder)
    sys.dont_write_bytecode = True
    try:
        body()
    except pytest.skip.Exception as reason:
        return "skip", str(reason)
    except BaseException:
        return "fail", traceback.format_exc()
    return "pass", ""


def forked(action):
    """The JSON result of `action` in a forked child, or None if the child failed."""
    sys.stdout.flush()
    with tempfile.TemporaryFile("w+") as reply:
        if (child := os.fork()) == 0:
            try:
                json.dump(action(), reply)
                reply.flush()
            except BaseException:
                traceback.print_exc()
            finally:
                os._exit(0)
        os.waitpid(child, 0)
        reply.seek(0)
        return json.loads(reply.read() or "null")


def write(text, name="kern"):
    path = Path(f"{name}.py").absolute()
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding="utf-8")
    importlib.invalidate_caches()
    return path


def load(text, name="kern"):
    write(text, name)
    return importlib.import_module(name.replace("/", "."))


def jit_def(name, constant=OLD, indent=0, first=""):
    lines = [
        "@cute.jit",
        f"def {name}({first}x: cutlass.Int32):",
        "    if x > 0:",
        f'        cute.printf("%d", x + {constant})',
    ]
    return "".join(f"{' ' * indent}{line}\n" for line in lines) + "\n\n"


def jit_class(name, constant=OLD):
    return f"class {name}:\n" + jit_def("pick", constant, indent=4, first="self, ")


def changed(text):
    return text.replace(OLD, NEW)


def shifted(text, lines=5):
    return "# shifted\n" * lines + text


def ir(function, *args, compiler=None):
    """What CuTe DSL traces for `function(*args, Int32(3))`."""
    import cutlass.cute

    with contextlib.redirect_stdout(io.StringIO()) as printed:
        (compiler or cutlass.cute.compile)(function, *args, cutlass.Int32(3))
    return printed.getvalue()


def bare(build):
    """What `build` returns in a fork, which leaves this process as it was."""
    result = forked(build)
    assert result, "the bare compiler rejects the unedited kernel"
    return result


def constants(text):
    return [mark for mark in (OLD, NEW) if re.search(rf"\b{mark}\b", text)]


def refusal(build, function="pick", file="kern.py"):
    with pytest.raises(kcheck.StaleSourceError) as caught:
        build()
    (found,) = caught.value.diagnostics
    assert found.function.endswith(function) and found.path.endswith(file), found
    assert function.rpartition(".")[2] in str(caught.value) and file in str(caught.value)
    return caught.value


def stale():
    """The last name of each function that `verify()` reports."""
    return [each.function.rpartition(".")[2] for each in kcheck.guard.verify()]


def frontend_next():
    import cutlass.cute

    if not hasattr(cutlass.cute, "FrontendNext"):
        pytest.skip("this release has no FrontendNext")
    return cutlass.cute.FrontendNext


PICK = HEAD + jit_def("pick")
FACTORY = HEAD + "def make():\n" + jit_def("pick", indent=4) + "    return pick\n"
LAUNCH = f"""{HEAD}import leaf


@cute.kernel
def device(x: cutlass.Int32):
    if x < 9:
        leaf.pick(x)


@cute.jit
def launch(x: cutlass.Int32):
    device(x).launch(grid=(1, 1, 1), block=(32, 1, 1))
"""

if __name__ == "__main__":
    _serve(sys.argv[1])
