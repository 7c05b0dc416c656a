"""What the scheduler works out without being asked."""

import asyncio
import shutil
from unittest.mock import Mock

import pytest

from kcheck.server.scheduler import Document, Scheduler
from kcheck.server.session import Session
from kcheck.server.text import Text
from tests.cli.samples import CLEAN, EARLY_EXIT


@pytest.mark.asyncio
async def test_a_staging_that_was_asked_for_is_ready_after_the_next_edit(tmp_path):
    scheduler = Scheduler(Session(None), Mock())
    asked, other = (
        Document(name, str(tmp_path / name), Text(CLEAN), 0) for name in ("a.py", "b.py")
    )
    scheduler.documents = {asked.uri: asked, other.uri: other}
    scheduler.changed()
    await scheduler.staging(asked)
    asked.text = Text("\n" + CLEAN)
    scheduler.changed(asked)
    while asked.jobs or other.jobs:
        await asyncio.sleep(0.01)
    scheduler.stop()
    assert asked.revealed.text.content == "\n" + CLEAN
    assert asked.revealed.complete
    assert other.revealed is None


@pytest.mark.asyncio
async def test_a_workspace_that_is_deleted_during_a_round(tmp_path, monkeypatch):
    workspace, listener = tmp_path / "gone", Mock()
    workspace.mkdir()
    monkeypatch.chdir(tmp_path)

    class Deleting(Session):
        def _enter_workspace(self):
            super()._enter_workspace()
            shutil.rmtree(workspace, ignore_errors=True)

    scheduler = Scheduler(Deleting(None, str(workspace)), listener)
    document = Document("a.py", str(workspace / "a.py"), Text(EARLY_EXIT), 0)
    scheduler.documents = {document.uri: document}
    scheduler.changed()
    findings = await scheduler.findings(document)
    scheduler.stop()
    assert [found.rule for found in findings.diagnostics] == ["early-exit"]
    listener.failed.assert_not_called()
