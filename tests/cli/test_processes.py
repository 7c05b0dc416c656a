"""Workers, signals, pipes and terminals."""

import os
import pty
import signal
import subprocess
import sys
from contextlib import suppress

import pytest

from tests.cli.samples import CALLEE, CALLER, COMMAND, EARLY_EXIT, REGION_LOCAL, spawn

PADDING = "#" * 100_000 + "\n"
FLAGS = ("check", "--no-cache", "--output-format", "json")


@pytest.fixture
def large(project):
    """Enough source for a pool."""
    kernels = [EARLY_EXIT, REGION_LOCAL, CALLER]
    project.write({f"k{number}.py": kernels[number % 3] + PADDING for number in range(12)})
    project.write({"callee.py": CALLEE})
    return project


def command_with(hook, *arguments, prelude=""):
    """kcheck, with a statement run before each file is examined."""
    script = f"""
import os, signal, sys, time
from kcheck.cli import main
from kcheck.runner.examine import Examiner
examine, parent = Examiner.examine, os.getpid()
def hooked(self, task):
    worker = os.getpid() != parent
    if not task.faults:  # not when its faults are put to their callers
        {hook}
    return examine(self, task)
Examiner.examine = hooked
{prelude}
main()
"""
    return [sys.executable, "-c", script, *arguments]


def output(command):
    return subprocess.run(command, capture_output=True, text=True, timeout=120)


def test_workers_give_the_same_output(large):
    pooled = output(command_with("os.write(2, b'%d\\n' % os.getpid())", *FLAGS, "--jobs", "3"))
    assert len(set(pooled.stderr.split())) == 3
    assert pooled.stdout == spawn(*FLAGS, "--jobs", "1").stdout
    assert pooled.stdout.count('"early-exit"') == 4


def test_spawned_workers_give_the_same_output(large):
    prelude = "import kcheck.runner.pool as pool; pool._FORKS = False"
    spawned = output(command_with("sys.exit('not in a worker')", *FLAGS, "-j2", prelude=prelude))
    assert (spawned.stdout, spawned.stderr) == (spawn(*FLAGS, "--jobs", "1").stdout, "")


def test_small_run_starts_no_worker(project):
    project.write({"a.py": EARLY_EXIT, "b.py": EARLY_EXIT})
    done = output(command_with("print(worker, file=sys.stderr)", *FLAGS, "--jobs", "4"))
    assert done.stderr == "False\nFalse\n"


@pytest.mark.parametrize("when", ["task.path.endswith('k3.py')", "True"])
def test_killed_workers_lose_nothing(large, when):
    hook = f"if worker and {when}: os.write(2, b'x'); os.kill(os.getpid(), signal.SIGKILL)"
    done = output(command_with(hook, *FLAGS, "--jobs", "2"))
    assert set(done.stderr) == {"x"}
    assert (done.returncode, done.stdout) == (1, spawn(*FLAGS, "--jobs", "1").stdout)


@pytest.mark.parametrize("jobs", ["1", "2"])
def test_interrupt_ends_quietly_and_leaves_no_worker(large, jobs):
    command = command_with("os.write(1, b'.'); time.sleep(100)", *FLAGS, "--jobs", jobs)
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, start_new_session=True, **pipes) as process:
        assert process.stdout.read(int(jobs)) == b"." * int(jobs)
        os.killpg(process.pid, signal.SIGINT)
        # A worker that lived on would hold the pipes open.
        _, errors = process.communicate(timeout=50)
    assert (process.returncode, errors.strip()) == (130, b"")


@pytest.mark.parametrize(
    ("arguments", "status"), [(["check"], 1), (["check", "--exit-zero"], 0), (["explain"], 0)]
)
def test_closed_pipe_ends_quietly(project, arguments, status):
    project.write({"a.py": EARLY_EXIT})
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run([*COMMAND, *arguments], stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (done.returncode, done.stderr) == (status, b"")


def test_progress_shows_only_on_a_terminal(project, monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    project.write({"a.py": EARLY_EXIT})
    prelude = "import kcheck.cli.console as console; console._SECONDS_BEFORE_PROGRESS = 0"
    command = command_with("pass", *FLAGS, prelude=prelude)
    piped = output(command)
    assert piped.stderr == ""

    screen, terminal = pty.openpty()
    done = subprocess.run(command, stdout=subprocess.PIPE, stderr=terminal, text=True)
    os.close(terminal)
    drawn = b""
    with suppress(OSError):
        while chunk := os.read(screen, 4096):
            drawn += chunk
    os.close(screen)
    assert b"Checking" in drawn
    assert done.stdout == piped.stdout
