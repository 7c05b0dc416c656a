"""What the server keeps between edits, and how it drops stale work."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from kcheck.server.session import Interrupted, Session
from kcheck.server.text import Moves, Text
from tests.cli.samples import CALLEE, CALLER, CLEAN

texts = st.text("ab \n\r\f\ufeffé🙂", max_size=30)


def test_an_edit_redoes_only_what_it_affects(tmp_path):
    (tmp_path / "callee.py").write_text(CALLEE)
    callee, caller, other = (str(tmp_path / f"{n}.py") for n in ("callee", "caller", "other"))
    session, buffers = Session(None), {caller: Text(CALLER), other: Text(CLEAN)}
    for path in buffers:
        session.findings(path, buffers, False)
    tree, before = session.modules[callee].tree, dict(session.results)
    buffers[caller] = Text(CALLER + "\n")
    for path in buffers:
        session.findings(path, buffers, False)
    assert session.modules[callee].tree is tree
    assert session.results[other] is before[other]
    assert session.results[caller] is not before[caller]


def test_a_text_that_parsed_only_as_an_import_stands_in_for_a_half_typed_one(tmp_path):
    callee, caller = str(tmp_path / "callee.py"), str(tmp_path / "caller.py")
    session, buffers = Session(None), {callee: Text(CALLEE), caller: Text(CALLER)}
    found = session.findings(caller, buffers, False).diagnostics
    buffers[callee] = Text(CALLEE + "def half(")
    assert found
    assert session.findings(caller, buffers, False).diagnostics == found


def test_a_staging_is_kept_until_a_caller_changes_or_appears(tmp_path):
    callee, other = str(tmp_path / "callee.py"), str(tmp_path / "other.py")
    session, buffers = Session(None), {callee: Text(CALLEE)}
    alone = session.staging(callee, buffers, False)
    assert alone.complete
    assert session.staging(callee, {**buffers, other: Text(CLEAN)}, False).staging is alone.staging
    (tmp_path / "caller.py").write_text(CALLER)
    assert not session.staging(callee, buffers, False).complete
    called = session.staging(callee, buffers, True).staging
    (tmp_path / "caller.py").write_text(CALLER.replace("tidx > 0", "1234 > 0"))
    assert alone.staging != called != session.staging(callee, buffers, True).staging


def test_work_can_be_stopped_at_any_checkpoint_and_leaves_nothing_wrong(tmp_path):
    (tmp_path / "callee.py").write_text(CALLEE)
    path = str(tmp_path / "caller.py")
    buffers = {path: Text(CALLER)}
    expected = Session(None).findings(path, buffers, True).diagnostics

    class Stopping(Session):
        allowed = 0

        def checkpoint(self):
            self.allowed -= 1
            if self.allowed < 0:
                raise Interrupted

    session = Stopping(None)
    for allowed in range(1000):
        session.allowed = allowed
        try:
            found = session.findings(path, buffers, True).diagnostics
            break
        except Interrupted:
            continue
    assert allowed > 10 and found == expected != []


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "utf-32"])
@given(texts)
def test_positions_go_there_and_back(encoding, content):
    text = Text(content)
    for line, words in enumerate(text.python.split("\n"), 1):
        for column in range(1, len(words) + 2):
            assert text.place(*text.position(line, column, encoding), encoding) == (line, column)


@given(texts, texts)
def test_replacements_give_the_new_text(old, new):
    text, python = Text(old), Text(new).python
    result = text.python
    lines = result.split("\n")
    for *places, replacement in reversed(list(text.replacements(python))):
        start, end = (sum(map(len, lines[: row - 1])) + row + column - 2 for row, column in places)
        result = result[:start] + replacement.replace(text.newline, "\n") + result[end:]
    assert result == python


def test_a_replacement_is_as_narrow_as_can_be():
    edits = Text("a\r\nb\r\nc\r\n").replacements("a  # one\nb\nnew\nc\n")
    assert list(edits) == [((1, 2), (1, 2), "  # one"), ((3, 1), (3, 1), "new\r\n")]


def test_lines_move_between_distant_edits():
    moves = Moves(Text("a\nb\nc\nd\ne"), Text("a\nnew\nb\nc\nD\ne"))
    assert [moves.line(line) for line in range(1, 7)] == [1, 3, 4, None, 6, None]
