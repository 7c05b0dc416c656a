"""The quick reader of command lines must agree with typer."""

import inspect
import random

import pytest

from kcheck.cli import checking
from kcheck.cli.arguments import Arguments, read_plain
from kcheck.cli.check import check
from tests.cli.samples import spawn

FLAGS = [f"--{name.replace('_', '-')}" for name in Arguments._fields]
VALUES = ["a.py", "cute==4.9.0", "a,b", "2", "0", "²", "", "-", "--", "-j", "-j3", "-j=3", "--no"]


def test_both_know_the_same_flags():
    assert tuple(inspect.signature(check).parameters) == Arguments._fields


@pytest.mark.parametrize("variable", ["", "somewhere"])
def test_both_read_a_command_line_alike(project, monkeypatch, variable):
    seen = []
    monkeypatch.setattr(checking, "execute", lambda arguments: seen.append(arguments) or 0)
    monkeypatch.setenv("KCHECK_CACHE_DIR", variable)
    chance = random.Random(variable)
    for _ in range(120):
        words = []
        for _ in range(chance.randrange(4)):
            flag, value = chance.choice(FLAGS), chance.choice(VALUES)
            words += chance.choice([[flag], [value], [flag, value], [f"{flag}={value}"]])
        if quick := read_plain(words):
            assert project.check(*words).exit_code == 0, words
            assert quick == tuple(tuple(v) if isinstance(v, list) else v for v in seen[-1]), words
    assert len(seen) > 30


@pytest.mark.parametrize(
    ("words", "status", "text"),
    [(["--help"], 0, "--output-format"), (["--fixx"], 2, "--fix"), (["-j", "0"], 2, "--jobs")],
)
def test_help_and_mistakes_go_to_typer(project, words, status, text):
    done = spawn("check", *words)
    assert done.returncode == status
    assert text in done.stdout + done.stderr
