"""The server's start and end, and changes to the workspace under it."""

import json
import os
import shutil
import subprocess
import sys

import pytest
from lsprotocol import types
from pytest_lsp import client_capabilities

from tests.cli.samples import EARLY_EXIT

# As CPython behaves on Windows.
WINDOWS = """
import threading
def stack_size(size, real=threading.stack_size):
    if size >= 256 * 2**20:
        raise ValueError("size not valid")
    return real(size)
threading.stack_size = stack_size
from kcheck.cli import main
main()
"""


def converse(folder, *messages):
    """The exit status, and what the server sent."""
    bodies = [json.dumps({"jsonrpc": "2.0", **message}) for message in messages]
    sent = "".join(f"Content-Length: {len(body)}\r\n\r\n{body}" for body in bodies)
    command = [sys.executable, "-c", WINDOWS, "server"]
    done = subprocess.run(command, input=sent.encode(), cwd=folder, capture_output=True, timeout=60)
    parts = done.stdout.split(b"Content-Length")[1:]
    return done.returncode, [json.loads(part.partition(b"\r\n\r\n")[2]) for part in parts]


def test_requests_out_of_turn_get_the_errors_of_the_protocol(tmp_path):
    item = {"uri": (tmp_path / "k.py").as_uri()}
    place = {"textDocument": item, "position": {"line": 0, "character": 0}}
    hover = {"method": "textDocument/hover", "params": place}
    start = {"method": "initialize", "params": {"capabilities": {}}}
    requests = [hover, start, start, {"method": "shutdown"}, hover]
    status, answers = converse(
        tmp_path,
        {"method": "textDocument/didClose", "params": {"textDocument": item}},
        *({"id": number, **request} for number, request in enumerate(requests)),
        {"method": "exit"},
    )
    codes = [(answer["id"], answer.get("error", {}).get("code")) for answer in answers]
    assert codes == [(0, -32002), (1, None), (2, -32600), (3, None), (4, -32600)]
    assert status == 0


@pytest.mark.asyncio
async def test_every_file_that_changes_findings_is_watched(unstarted):
    unstarted.write("kcheck.toml", 'baseline = ".accepted"')
    unstarted.write(".accepted", '{"version": 1, "findings": []}')
    unstarted.write("requirements.txt", "-r ../gpu.txt")
    capabilities = client_capabilities("visual-studio-code")
    capabilities.workspace.did_change_watched_files.relative_pattern_support = False
    await unstarted.start(capabilities=capabilities)
    unstarted.open("k.py", EARLY_EXIT)
    await unstarted.shows("k.py", "early-exit")
    by_kind, *others = unstarted.watched
    assert {"py", "toml", "json", "lock", "txt", "cfg", "yml"} < {*by_kind[6:-1].split(",")}
    assert {str(unstarted.root / ".accepted"), str(unstarted.root.parent / "gpu.txt")} < {*others}


@pytest.mark.asyncio
async def test_workspace_may_be_deleted_and_made_again(editor):
    editor.open("k.py", EARLY_EXIT)
    await editor.shows("k.py", "early-exit")
    await editor.hover("k.py", "tidx")
    shutil.rmtree(editor.root, ignore_errors=True)
    editor.type("k.py", EARLY_EXIT + "\n")
    await editor.shows("k.py", "early-exit")
    editor.root.mkdir(exist_ok=True)
    editor.write("kcheck.toml", 'ignore = ["early-exit"]')
    editor.type("k.py", EARLY_EXIT)
    await editor.shows("k.py")


@pytest.mark.asyncio
async def test_folder_is_no_document(editor):
    os.mkdir(editor.root / "folder")
    editor.write("folder/k.py", EARLY_EXIT)
    editor.open("folder", "")
    editor.open("k.py", EARLY_EXIT)
    await editor.shows("k.py", "early-exit")
    assert await editor.hover("folder", types.Position(0, 0)) is None
    assert list(editor.history) == [editor.uri("k.py")]
