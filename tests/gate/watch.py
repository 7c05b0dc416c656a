"""Compiling behind the gate, and seeing what it raises and logs."""

import logging
import logging.handlers

import pytest

import kcheck
from tests.guard.lab import ir

HIDE_DSLS = "import sys; sys.modules.update(cutlass=None, tilelang=None, triton=None)\n"


def gated(function, *args):
    return ir(function, *args, compiler=kcheck.compile)


def blocked(build):
    with pytest.raises(kcheck.CheckError) as caught:
        build()
    return sorted(each.rule for each in caught.value.diagnostics)


def logged():
    """A list that takes the gate's log records from now on."""
    log = logging.handlers.BufferingHandler(1000)
    logging.getLogger("kcheck").addHandler(log)
    return log.buffer


def accepted(function):
    """It compiles, and the analyzer neither expected otherwise nor gave up."""
    log = logged()
    assert gated(function)
    assert not log, [(each.getMessage(), each.exc_text) for each in log]
