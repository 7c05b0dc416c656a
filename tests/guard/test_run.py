"""`kcheck run` guards an unmodified program and its workers, and is otherwise invisible."""

import os
import signal
import subprocess
import sys

import pytest

from tests.guard.lab import ENVIRONMENT, FACTORY, NEW, OLD, PICK, constants, environment

KCHECK = [sys.executable, "-m", "kcheck", "run"]
PROGRAM = f"""\
import multiprocessing, pathlib


def work():
    import cutlass.cute, kern

    path = pathlib.Path(kern.__file__)
    path.write_text(path.read_text().replace("{OLD}", "{NEW}"))
    cutlass.cute.compile(kern.pick, cutlass.Int32(3))


if __name__ == "__main__":
    pool = multiprocessing.get_context("spawn").Pool(1)
    try:
        pool.apply(work)
    except Exception as error:
        print(type(error).__name__, error.diagnostics[0].function)
    pool.close()
    pool.join()
"""


def run(*arguments, folder=None, **extra):
    env = environment(**ENVIRONMENT) | extra
    return subprocess.run(
        [*KCHECK, *arguments], cwd=folder, env=env, capture_output=True, text=True
    )


def test_a_spawned_worker_is_guarded_and_its_error_reaches_the_parent(tmp_path):
    (tmp_path / "kern.py").write_text(PICK)
    (tmp_path / "main.py").write_text(PROGRAM)
    result = run("--", sys.executable, "main.py", folder=tmp_path)
    assert result.stdout.split() == ["StaleSourceError", "pick"], result.stderr


def test_pin_covers_the_script_itself(tmp_path):
    script = (
        "import os\nos.remove(__file__)\n" + FACTORY + "cute.compile(make(), cutlass.Int32(3))\n"
    )
    (tmp_path / "main.py").write_text(script)
    result = run("--on-stale", "pin", "--", sys.executable, "./main.py", folder=tmp_path)
    assert constants(result.stdout) == [OLD], result.stderr


def test_arguments_and_exit_status_pass_through():
    program = "import sys; print(sys.argv[1:]); sys.exit(7)"
    for separator in (["--"], []):
        result = run(*separator, sys.executable, "-c", program, "--help", "--", "--on-stale")
        assert (result.returncode, result.stdout) == (7, "['--help', '--', '--on-stale']\n")


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGPIPE])
def test_signals_reach_the_program(number):
    command = [*KCHECK, "--", "sh", "-c", "echo ready; exec sleep 60"]
    with subprocess.Popen(command, env=environment(), stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        process.send_signal(number)
    assert process.returncode == -number


def test_an_existing_sitecustomize_runs_once_even_when_nested(tmp_path):
    (tmp_path / "sitecustomize.py").write_text(
        "import sys\nsys.runs = getattr(sys, 'runs', 0) + 1\n"
    )
    path = os.pathsep.join([environment()["PYTHONPATH"], str(tmp_path)])
    program = "import sitecustomize as s, sys; print(s.sys.runs, 'kcheck.guard' in sys.modules)"
    result = run("--", *KCHECK, "--", sys.executable, "-c", program, PYTHONPATH=path)
    assert (result.stdout, result.stderr) == ("1 True\n", "")


def test_an_environment_without_kcheck(tmp_path):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path], check=True)
    program = "import sys; print(sys.modules['kcheck.guard.policy'].installed.on_stale)"
    keep_first = 'PYTHONPATH="${PYTHONPATH%%:*}" exec "$@"'
    command = ["sh", "-c", keep_first, "sh", tmp_path / "bin/python", "-c", program]
    result = run("--on-stale", "warn", "--", *command, folder=tmp_path)
    assert (result.stdout, result.stderr) == ("warn\n", "")


@pytest.mark.parametrize("arguments", [[], ["--", "no-such-program"], ["--on-stale", "x", "true"]])
def test_bad_usage(arguments):
    result = run(*arguments)
    assert result.returncode == 2
    assert "error" in result.stderr.lower() and "Traceback" not in result.stderr


@pytest.mark.parametrize("platform", ["linux", "win32"])
def test_where_the_posix_signals_do_not_exist(platform):
    start = (
        "import shutil, signal, subprocess, sys\n"
        "from kcheck.cli import app, main, run\n"
        "del signal.SIGPIPE, signal.SIGXFSZ\n"
        f"run.sys = type(sys)('sys'); run.sys.platform = {platform!r}\n"
        "main()"
    )
    program = "import sys; print('kcheck.guard' in sys.modules); sys.exit(7)"
    command = [sys.executable, "-c", start, "run", "--", sys.executable, "-c", program]
    result = subprocess.run(command, env=environment(), capture_output=True, text=True)
    assert (result.returncode, result.stdout, result.stderr) == (7, "True\n", "")
