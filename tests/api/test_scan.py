"""The scan of the text only saves time: it must lead to everything that the tree would show."""

from pathlib import Path

import pytest

from kcheck.api import check
from kcheck.api.scan import suspects
from kcheck.api.scopes import Scopes
from kcheck.options import Options
from kcheck.releases import KNOWN, Target
from kcheck.semantic.project import Project
from kcheck.source.files import Sources

FIXTURES = Path(__file__).parents[2] / "fixtures"


def every_line(module, scopes, releases):
    return [index for index, character in enumerate(module.source.text) if character == "\n"]


@pytest.mark.parametrize(
    "path", sorted(FIXTURES.glob("*/unknown-*/*_bad.py")), ids=lambda p: p.stem
)
def test_finds_what_a_look_at_every_line_finds(path, monkeypatch):
    project = Project(Sources())
    module = project.module(str(path))
    options = Options(*(Target(dialect, releases[-2:]) for dialect, releases in KNOWN.items()))
    scanned = list(check.check_module(module, project, options))
    monkeypatch.setattr(check, "suspects", every_line)
    assert scanned
    assert scanned == list(check.check_module(module, project, options))


def test_a_clean_file_has_no_suspects():
    project = Project(Sources())
    module = project.module(str(FIXTURES / "cute" / "unknown-keyword" / "atom_ok.py"))
    assert suspects(module, Scopes(project), KNOWN) == set()
