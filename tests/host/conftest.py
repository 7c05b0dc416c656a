from textwrap import dedent

import pytest

from kcheck.analysis.analyzer import Analyzer
from kcheck.options import Options
from kcheck.source.files import Sources


@pytest.fixture
def found(tmp_path):
    """The errors and warnings of `main.py`, as `SEVERITY RULE: MESSAGE`."""

    def run(main, **others):
        for name, text in {"main": main, **others}.items():
            (tmp_path / f"{name}.py").write_text(dedent(text))
        outcome = Analyzer(Sources()).analyse(str(tmp_path / "main.py"), Options())
        shown = [d for d in outcome.diagnostics if d.severity != "note"]
        return [f"{d.severity} {d.rule}: {d.message}" for d in shown]

    return run
