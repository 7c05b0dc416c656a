import pytest

from tests.cli.samples import spawn


@pytest.mark.parametrize(
    ("words", "status", "text"),
    [(["--help"], 0, "--output-format"), (["--fixx"], 2, "--fix"), (["-j", "0"], 2, "--jobs")],
)
def test_help_and_mistakes(project, words, status, text):
    done = spawn("check", *words)
    assert done.returncode == status
    assert text in done.stdout + done.stderr
