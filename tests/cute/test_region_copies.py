"""A region that gets only the variables that it names has the same findings."""

from kcheck.analysis.analyzer import Analyzer
from kcheck.dialects.cute.rewriter import copies
from kcheck.options import Options
from kcheck.source.files import Sources
from scripts.fixture_set import ROOT


def test_a_region_asks_only_for_what_it_names(monkeypatch):
    paths = sorted(map(str, (ROOT / "cute").rglob("*_bad.py")))

    def findings():
        return [Analyzer(Sources()).analyse(path, Options()).diagnostics for path in paths]

    whole = findings()
    monkeypatch.setattr(copies, "_VARIABLES_PER_LINE", 0)
    assert any(whole) and findings() == whole
