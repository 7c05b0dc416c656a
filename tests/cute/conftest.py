from textwrap import dedent

import pytest

from kcheck.analysis.analyzer import Analyzer
from kcheck.options import Options
from kcheck.source.files import Sources


@pytest.fixture
def rules(tmp_path, request):
    """The rules of the errors and warnings in some code, which follows the test module's `HEAD`."""

    def run(code):
        (path := tmp_path / "main.py").write_text(request.module.HEAD + dedent(code))
        outcome = Analyzer(Sources()).analyse(str(path), Options())
        return [d.rule for d in outcome.diagnostics if d.severity != "note"]

    return run
