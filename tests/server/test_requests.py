"""Hover, inlay hints and code actions, from the real process."""

import asyncio
import subprocess
import sys

import pytest
from lsprotocol import types

from tests.cli.samples import CALLEE, CALLER, EARLY_EXIT, RECEIVER, REGION_LOCAL

LOOP = """\
import cutlass.cute as cute


@cute.kernel
def kernel(x: cute.Tensor):
    total = 0.0
    for i in range(4):
        total += 1.0
    x[0] = total  # after
"""


@pytest.mark.asyncio
async def test_hover(editor):
    editor.open("k.py", LOOP)
    before, after = await editor.hover("k.py", "total ="), await editor.hover("k.py", "otal  #")
    assert before.contents.value.startswith("`total`: static float = 0.0\n")
    assert after.contents.value == (
        "`total`: runtime Float32\n"
        "- `for i in range(4)` (line 7): this `for` is a runtime region\n"
        "- `total` (line 8): assigned here, so the region carries it as a runtime value"
    )
    assert after.range == types.Range(types.Position(8, 11), types.Position(8, 16))
    loop = (await editor.hover("k.py", "for i")).contents.value
    assert loop.startswith("`for`: runtime region") and "carries `total` as runtime Float32" in loop
    for nothing in ("# after", "import", types.Position(500, 500)):
        assert await editor.hover("k.py", nothing) is None
    assert await editor.hover("unopened.py", types.Position(0, 0)) is None

    editor.type("k.py", LOOP.replace("range(4)", "(1, 2)"))
    assert "static float" in (await editor.hover("k.py", "total  #")).contents.value


@pytest.mark.asyncio
async def test_hover_outlasts_a_syntax_error(editor):
    editor.open("k.py", LOOP)
    await editor.shows("k.py")
    editor.type("k.py", LOOP.replace("    for i", "    y = f(total,\n    for i"))
    hover = await editor.hover("k.py", "total  #")
    assert hover.range.start.line == 9 and "(line 8): this `for`" in hover.contents.value
    assert await editor.hover("k.py", "total,") is None


@pytest.mark.asyncio
async def test_hover_uses_callers_and_hints_are_refreshed_when_they_change(editor):
    editor.write("callee.py", CALLEE)
    editor.open("callee.py")
    editor.open("caller.py", CALLER)
    editor.write("caller.py", CALLER)

    async def settled():
        while "still being" in (text := (await editor.hover("callee.py", "skip")).contents.value):
            await asyncio.sleep(0.05)
        return text

    assert "runtime Boolean" in await settled()
    assert (5, 17, ": runtime Boolean") in await editor.hints("callee.py")
    before = editor.refreshes
    editor.type("caller.py", CALLER.replace("tidx > 0", "False"))
    await editor.until(lambda: editor.refreshes > before)
    assert "static bool = False" in await settled()


@pytest.mark.asyncio
async def test_inlay_hints(editor):
    editor.open("k.py", LOOP)
    assert await editor.hints("k.py", 4, 7) == [
        (4, 11, "runtime"),
        (5, 9, ": static float"),
        (6, 9, ": runtime Int32"),
        (6, 22, "runtime region, carries total"),
    ]


@pytest.mark.asyncio
@pytest.mark.parametrize(
    ("offered", "chosen", "character"),
    [(None, "utf-16", 21), (["utf-8", "utf-16"], "utf-8", 24), (["utf-32"], "utf-32", 20)],
)
async def test_positions_follow_the_encoding(unstarted, offered, chosen, character):
    editor = unstarted
    await editor.start(offered)
    assert editor.server.position_encoding == chosen
    text = REGION_LOCAL.replace("x[tidx] = value", "'é🙂'; x[tidx] = value")
    editor.open("k.py", text.replace("\n\n", "\n# \f\u2028\n", 1).replace("\n", "\r\n"))
    (found,) = await editor.shows("k.py", "region-local-name")
    place = types.Range(types.Position(8, character), types.Position(8, character + 5))
    assert found.range == place
    assert (await editor.hover("k.py", place.start)).range == place
    assert await editor.hover("k.py", types.Position(8, character - 1)) is None


@pytest.mark.asyncio
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
async def test_a_fix_removes_its_finding(editor, newline):
    editor.open("k.py", RECEIVER.replace("\n", newline))
    (found,) = await editor.shows("k.py", "uncarriable-receiver")
    fix, suppress = await editor.actions("k.py", "loader.load")
    assert fix.is_preferred and fix.diagnostics[0].range == found.range
    assert suppress.title == "Suppress uncarriable-receiver here"
    text = editor.apply("k.py", fix)
    await editor.shows("k.py")
    assert "# stays" in text and text.count(newline) == text.count("\n")
    assert not await editor.actions("k.py", "# stays")


@pytest.mark.asyncio
async def test_a_suppression_is_made_on_the_present_text(unstarted):
    editor = unstarted
    await editor.start(capabilities=types.ClientCapabilities())
    editor.open("k.py", EARLY_EXIT)
    await editor.shows("k.py", "early-exit")
    editor.type("k.py", "import os\n" + EARLY_EXIT)
    assert not await editor.actions("k.py", "import os")
    text = editor.apply("k.py", (await editor.actions("k.py", "return"))[-1])
    assert text == "import os\n" + EARLY_EXIT.replace(
        "return", "return  # kcheck: ignore[early-exit]"
    )
    await editor.shows("k.py")


@pytest.mark.asyncio
async def test_all_safe_fixes_at_once(editor):
    editor.open("k.py", RECEIVER)
    (action,) = await editor.actions("k.py", "import", ["source.fixAll"])
    editor.apply("k.py", action)
    await editor.shows("k.py")


@pytest.mark.asyncio
async def test_exit_without_shutdown_is_a_failure(editor):
    editor.open("k.py", LOOP)
    editor.client.exit(None)
    assert await asyncio.wait_for(editor.client._server.wait(), 60) == 1


def test_it_ends_when_the_editor_goes_away():
    command = [sys.executable, "-m", "kcheck", "server", "--stdio"]
    done = subprocess.run(command, input=b"", capture_output=True, timeout=60)
    assert (done.returncode, done.stdout, done.stderr) == (1, b"", b"")


def test_without_the_extra_it_says_what_to_install():
    script = "import sys; sys.modules['pygls'] = None; from kcheck.cli import main; main()"
    done = subprocess.run([sys.executable, "-c", script, "server"], capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (2, "")
    assert "`lsp` extra" in done.stderr and "Traceback" not in done.stderr


@pytest.mark.asyncio
async def test_hover_in_a_triton_kernel(editor):
    head = "import triton\nimport triton.language as tl\n@triton.jit\ndef kernel(x):\n"
    editor.open("k.py", head + "    lanes = tl.arange(0, 64)[:, None]\n")
    hover = await editor.hover("k.py", "lanes")
    assert hover.contents.value.startswith("`lanes`: runtime int32[64, 1]\n")
