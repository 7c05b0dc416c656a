import textwrap

import pytest

from kcheck.api.check import check_module
from kcheck.dialects.cute.api import LIBRARY as CUTE
from kcheck.dialects.registry import DIALECTS, KNOWN
from kcheck.dialects.tilelang.api import LIBRARY as TILELANG
from kcheck.releases import Target
from kcheck.semantic.project import Project
from kcheck.source.files import Sources

HEADER = (
    "import cutlass; import cutlass.cute as cute; import tilelang; import tilelang.language as T\n"
)


def target(dialect, wanted):
    """`4.6.1`, a range `4.5.3:4.6.1`, None for the assumed one, or a `Target`."""
    if not isinstance(wanted, str):
        return wanted or DIALECTS[dialect].newest
    known = KNOWN[dialect]
    first, _, last = wanted.partition(":")
    return Target(dialect, known[known.index(first) : known.index(last or first) + 1])


@pytest.fixture
def check(tmp_path):
    """Check code that follows one line of imports, beside any other `files`.

    Deprecations are given only if asked for, and then alone.
    """

    def run(
        code,
        cute="4.9.0",
        tilelang="0.1.16",
        files=(),
        header=HEADER,
        name="main.py",
        deprecated=False,
    ):
        for path, text in {
            **dict(files),
            name: header + textwrap.dedent(code).lstrip("\n"),
        }.items():
            (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / path).write_text(textwrap.dedent(text), encoding="utf-8")
        targets = {CUTE: target("cute", cute), TILELANG: target("tilelang", tilelang)}
        project = Project(Sources(), modelled=[library.package for library in targets])
        found = check_module(project.module(str(tmp_path / name)), project, targets)
        return [each for each in found if (each.rule == "deprecated-api") == deprecated]

    return run
