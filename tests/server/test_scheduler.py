"""What the scheduler works out without being asked."""

import asyncio
from unittest.mock import Mock

import pytest

from kcheck.server.scheduler import Document, Scheduler
from kcheck.server.session import Session
from kcheck.server.text import Text
from tests.cli.samples import CLEAN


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
