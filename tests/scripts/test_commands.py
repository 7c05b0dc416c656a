"""The commands that reproduce the manual's figures share helpers, and no other test starts them."""

import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


@pytest.mark.parametrize(
    "script", ["benchmarks/speed.py", "benchmarks/server.py", "scripts/accuracy.py"]
)
def test_command_starts(script):
    done = subprocess.run([sys.executable, ROOT / script, "--help"], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    assert done.stdout.startswith("usage:")
