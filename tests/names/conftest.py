import textwrap

import pytest

from kcheck.dialects.registry import DIALECTS
from kcheck.names.check import check_names
from kcheck.semantic.project import Project
from kcheck.source.files import Sources


@pytest.fixture
def check(tmp_path):
    """The findings in `pkg/main.py`, as (severity, the code that the message and help quote)."""

    def run(code, **others):
        files = {"__init__": "", "main": "import cutlass\n" + textwrap.dedent(code), **others}
        for name, text in files.items():
            path = tmp_path / "pkg" / f"{name}.py"
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(textwrap.dedent(text))
        project = Project(Sources(), modelled=["cutlass"])
        libraries = [dialect.library() for dialect in DIALECTS.values()]
        found = check_names(
            project.module(str(tmp_path / "pkg/main.py")), project, libraries, False
        )
        return [(d.severity, *f"{d.message} {d.help or ''}".split("`")[1::2]) for d in found]

    return run
