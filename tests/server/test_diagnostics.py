"""Diagnostics, from the real process."""

import json

import pytest
from lsprotocol import types

from tests.cli.samples import CALLEE, CALLER, CLEAN, EARLY_EXIT, REGION_LOCAL, spawn

pytestmark = pytest.mark.asyncio
SOUND_CALLER = CALLER.replace("tidx > 0", "True")
STATIC = "static-value-required"


async def test_they_follow_a_buffer_that_was_never_saved(editor):
    editor.open("new.py", CLEAN)
    await editor.shows("new.py")
    editor.type("new.py", REGION_LOCAL)
    (found,) = await editor.shows("new.py", "region-local-name")
    assert (found.source, found.severity) == ("kcheck", types.DiagnosticSeverity.Error)
    assert found.range.start == types.Position(8, 14)
    assert "\nhelp: " in found.message
    assert {one.location.range.start.line for one in found.related_information} == {6, 7}
    editor.close("new.py")
    await editor.shows("new.py")
    assert not (editor.root / "new.py").exists()


async def test_they_are_those_of_check_and_share_its_cache(editor):
    editor.write("k.py", REGION_LOCAL)
    editor.open("k.py")
    (found,) = await editor.shows("k.py", "region-local-name")
    cache = editor.root / ".kcheck_cache" / "results"
    written = cache.read_bytes()
    editor.type("k.py", CLEAN)
    await editor.shows("k.py")
    report = spawn("check", "--output-format", "json", cwd=editor.root)
    (expected,) = json.loads(report.stdout)["diagnostics"]
    assert found.message.startswith(expected["message"])
    assert (found.range.end.line + 1, found.range.end.character + 1) == (
        expected["end_line"],
        expected["end_column"],
    )
    assert cache.read_bytes() == written


async def test_an_edit_refreshes_the_open_files_that_it_affects(editor):
    editor.write("callee.py", CALLEE)
    editor.write("caller.py", SOUND_CALLER)
    editor.write("other.py", EARLY_EXIT)
    for name in ("callee.py", "caller.py", "other.py"):
        editor.open(name)
    await editor.shows("other.py", "early-exit")
    editor.type("caller.py", CALLER)
    (in_callee,) = await editor.shows("callee.py", STATIC)
    (in_caller,) = await editor.shows("caller.py", STATIC)
    assert editor.uri("caller.py") in {one.location.uri for one in in_callee.related_information}
    assert editor.uri("callee.py") in {one.location.uri for one in in_caller.related_information}
    editor.type("callee.py", CALLEE.replace("cutlass.const_expr(skip)", "skip"))
    await editor.shows("caller.py")
    await editor.shows("callee.py")
    editor.close("callee.py")  # Its unsaved change is dropped.
    await editor.shows("caller.py", STATIC)
    assert len(editor.history[editor.uri("other.py")]) == 1


async def test_what_a_caller_shows_does_not_flicker(editor):
    editor.write("callee.py", CALLEE)
    editor.write("caller.py", CALLER)
    editor.open("callee.py")
    (before,) = await editor.shows("callee.py", STATIC)
    editor.type("callee.py", "# one\n# two\n" + CALLEE)
    await editor.shows("callee.py", STATIC)
    first = next(one for one in editor.history[editor.uri("callee.py")] if one.version == 1)
    assert [one.range.start.line for one in first.diagnostics] == [before.range.start.line + 2]


async def test_half_typed_code_in_one_file_leaves_the_others_alone(editor):
    editor.write("caller.py", CALLER)
    editor.open("callee.py", CALLEE)
    editor.open("caller.py")
    await editor.shows("caller.py", STATIC)
    editor.type("callee.py", CALLEE + "def half(")
    await editor.shows("callee.py", "syntax-error")
    editor.type("caller.py", CALLER + "\n")
    await editor.shows("caller.py", STATIC)


async def test_a_syntax_error_goes_when_another_line_mends_it(editor):
    editor.open("k.py", CLEAN + "y = (1,\n")
    await editor.shows("k.py", "syntax-error")
    editor.type("k.py", CLEAN + "y = (1,\n2)\n")
    await editor.shows("k.py")
    assert len(editor.history[editor.uri("k.py")]) == 2


async def test_every_prefix_of_a_kernel_is_answered(editor):
    editor.open("k.py", "")
    history = editor.history[editor.uri("k.py")]
    for end in [*range(0, len(REGION_LOCAL), 7), len(REGION_LOCAL)]:
        editor.type("k.py", REGION_LOCAL[:end])
        await editor.until(lambda: history and history[-1].version == editor.versions["k.py"])
        await editor.hover("k.py", types.Position(6, 8))
        await editor.hints("k.py")
        await editor.actions("k.py", "")
    await editor.shows("k.py", "region-local-name")
    assert "internal-error" not in {one.code for each in history for one in each.diagnostics}


@pytest.mark.parametrize(
    ("text", "rule"),
    [
        ("\0", "syntax-error"),
        ("x = '\ud800", "syntax-error"),
        ("1+" * 9000 + "1", "limit-exceeded"),
    ],
    ids=["null", "surrogate", "deep"],
)
async def test_odd_text(editor, text, rule):
    editor.open("k.py", CLEAN + text)
    await editor.shows("k.py", rule)


async def test_a_burst_of_edits_is_not_analysed_one_by_one(editor):
    editor.open("k.py", CLEAN)
    for count in range(100):
        editor.type("k.py", CLEAN + "#" * count)
    editor.type("k.py", EARLY_EXIT)
    await editor.shows("k.py", "early-exit")
    assert len(editor.history[editor.uri("k.py")]) < 50


async def test_the_configuration_is_followed_and_a_bad_one_is_shown_once(editor):
    editor.open("k.py", EARLY_EXIT)
    await editor.shows("k.py", "early-exit")
    editor.changed_on_disk("kcheck.toml", 'ignore = ["early-exit"]\n')
    await editor.shows("k.py")
    editor.changed_on_disk("kcheck.toml", "ignroe = []\n")
    editor.type("k.py", REGION_LOCAL)
    await editor.shows("k.py")
    assert await editor.hover("k.py", "tidx") is None
    assert len(editor.messages) == 1 and "ignroe" in editor.messages[0]
    editor.changed_on_disk("kcheck.toml", "")
    await editor.shows("k.py", "region-local-name")
    editor.changed_on_disk("kcheck.toml", 'exclude = ["k.py"]\n')
    await editor.shows("k.py")


async def test_a_suppression_that_only_a_caller_needs_is_never_called_unused(editor):
    editor.write("kcheck.toml", 'extend-select = ["unused-suppression"]\n')
    editor.write("caller.py", CALLER)
    editor.open(
        "callee.py", CALLEE.replace("skip):\n  ", f"skip):  # kcheck: ignore[{STATIC}]\n  ", 1)
    )
    await editor.shows("callee.py")
    editor.changed_on_disk("caller.py", SOUND_CALLER)
    await editor.shows("callee.py", "unused-suppression")
    assert editor.history[editor.uri("callee.py")][0].diagnostics == ()


async def test_other_python_is_left_to_other_tools(editor):
    editor.open("script.py", "def half(")
    await editor.shows("script.py")
    assert not (editor.root / ".kcheck_cache").exists()


async def test_a_plain_client_gets_related_locations_in_the_message(unstarted):
    await unstarted.start(capabilities=types.ClientCapabilities())
    unstarted.open("k.py", REGION_LOCAL)
    (found,) = await unstarted.shows("k.py", "region-local-name")
    assert not found.related_information and "\nline 7: " in found.message
