"""The tables of deprecations, which are read from source, agree with the running libraries."""

import json
import subprocess
import sys
from importlib import metadata

import pytest

from kcheck.api.deprecations import deprecations
from kcheck.dialects.registry import KNOWN

# Prints the names that warn when they are read, and those that are marked as deprecated.
ASK = """
import importlib, json, sys, warnings

def is_deprecated(module, name):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        value = getattr(module, name, None)
    is_marked = "__deprecated__" in getattr(value, "__dict__", ())
    return is_marked or any("deprecated" in str(each.message) for each in caught)

found = []
for dotted, listed in json.loads(sys.argv[1]).items():
    module = importlib.import_module(dotted)
    names = {*dir(module), *getattr(module, "__all__", ()), *listed}
    found += (f"{dotted}.{n}" for n in names if n[0] != "_" and is_deprecated(module, n))
print(json.dumps(found))
"""
MODULES = [
    *("cutlass", "cutlass.cute", "cutlass.cute.arch", "cutlass.cute.testing", "cutlass.utils"),
    *("cutlass.pipeline", "cutlass.cute.nvgpu.tcgen05", "cutlass.cute.nvgpu.cpasync"),
    *("cutlass.cute.nvgpu.warpgroup", "cutlass.utils.smem_allocator"),
]
# Its constructor warns, which reading the name does not show.
ONLY_WHEN_CALLED = {"cutlass.cute.FastDivmodDivisor"}


def test_cute_table_is_what_the_installed_release_warns_about():
    pytest.importorskip("cutlass")
    release = metadata.version("nvidia-cutlass-dsl")
    if release not in KNOWN["cute"]:
        pytest.skip(f"there is no table for {release}")
    rows = (pair for pairs in deprecations("cute").values() for pair in pairs)
    names = {row.name for row, releases in rows if release in releases and not row.keyword}
    listed = {name for name in names - ONLY_WHEN_CALLED if name.rpartition(".")[0] in MODULES}
    asked = {
        m: [n.rpartition(".")[2] for n in listed if n.rpartition(".")[0] == m] for m in MODULES
    }
    answer = subprocess.check_output([sys.executable, "-c", ASK, json.dumps(asked)], text=True)
    assert listed and set(json.loads(answer)) == listed
