"""kcheck against the installed compiler, on a quick sample of generated kernels."""

import subprocess
import sys
from pathlib import Path

import pytest

SCRIPT = Path(__file__).parents[2] / "scripts" / "triton_differential.py"


@pytest.mark.torch
def test_no_error_for_a_correct_kernel():
    # Its own process, because it gives Triton a driver that has no GPU.
    ran = subprocess.run([sys.executable, SCRIPT, "60"], capture_output=True, text=True)
    assert ran.returncode == 0, ran.stdout + ran.stderr
    assert "rejected, predicted" in ran.stdout and "compiles" in ran.stdout
