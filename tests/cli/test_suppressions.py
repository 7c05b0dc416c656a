import json

import pytest

from tests.cli.samples import CLEAN, EARLY_EXIT, REGION_LOCAL

COMMENT = "# kcheck: ignore[early-exit]"
UNUSED = ("--extend-select", "unused-suppression")


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("return", f"return  {COMMENT}"),
        ("return", f"return  # noqa: X {COMMENT} never taken"),
        ("return", "return  #kcheck:ignore[ early-exit ]"),
        ("return", "return  # kcheck: ignore"),
        ("return", f"return (\n            None\n        )  {COMMENT}"),
        ("return", f"{COMMENT}\n        # because\n        return"),
        ("Tensor):", f"Tensor):  {COMMENT}"),
        ("@cute.kernel", f"@cute.kernel  {COMMENT}"),
        ("@cute.kernel", f"{COMMENT}\n@cute.kernel"),
        ("import", f"#!/usr/bin/env python\n{COMMENT}\n\nimport"),
        ("= 1.0", "= 1.0\n# kcheck: file-ignore[early-exit]"),
    ],
)
def test_comment_that_suppresses(project, old, new):
    project.write({"a.py": EARLY_EXIT.replace(old, new)})
    assert project.found(*UNUSED) == []
    assert project.found(*UNUSED) == [], "and from the cache"


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("return", "return  # kcheck: ignore[region-local-name]"),
        ("return", "return  # kcheck: ignore[early-exit"),
        ("return", "return  # kcheck: ignored"),
        ("= 1.0", f"= 1.0  {COMMENT}"),
        ("as cute", f"as cute  {COMMENT}"),
        ("return", f'"{COMMENT}"; return'),
        ("Tensor):", 'Tensor):\n    """Write\n    # kcheck: file-ignore[early-exit]\n    """'),
    ],
)
def test_comment_that_does_not(project, old, new):
    project.write({"a.py": EARLY_EXIT.replace(old, new)})
    assert [rule for _, _, rule in project.found()] == ["early-exit"]


def test_comment_on_a_function_ends_with_it(project):
    first = EARLY_EXIT.replace("Tensor):", f"Tensor):  {COMMENT}")
    project.write({"a.py": first + EARLY_EXIT.replace("def kernel", "def other")})
    assert project.found() == [("a.py", 17, "early-exit")]


def test_unused_comments_are_reported_on_request(project):
    comment = "# kcheck: ignore[early-exit, region-local-name, erly-exit]"
    project.write({"a.py": EARLY_EXIT.replace("return", f"return  {comment}")})
    assert project.found() == []
    found = project.report(*UNUSED)["diagnostics"]
    assert [(one["line"], one["column"], one["message"]) for one in found] == [
        (8, 46, "there is no `region-local-name` to suppress here"),
        (8, 65, "unknown rule `erly-exit`; did you mean `early-exit`?"),
    ]
    assert project.check(*UNUSED).exit_code == 1


def test_comment_for_an_unselected_rule_is_not_unused(project):
    project.write({"a.py": EARLY_EXIT.replace("return", f"return  {COMMENT}")})
    assert project.found("--select", "unused-suppression") == []


def test_add_ignore(project):
    project.write({"a.py": EARLY_EXIT.replace("\n", "\r\n"), "b.py": CLEAN})
    result = project.check("--add-ignore")
    assert (result.exit_code, result.stderr) == (0, "Suppressed 1 finding in 1 file.\n")
    expected = EARLY_EXIT.replace("return", f"return  {COMMENT}").replace("\n", "\r\n")
    assert project.read("a.py") == expected
    assert project.found(*UNUSED) == []


def test_baseline_hides_old_findings_wherever_they_move(project):
    project.write({"a.py": EARLY_EXIT})
    assert project.check("--write-baseline", "known.json").exit_code == 0
    document = json.loads(project.read("known.json"))
    assert (document["version"], document["findings"][0]["path"]) == (1, "a.py")

    project.write({"a.py": "# moved\n\n" + EARLY_EXIT.replace("    ", "\t")})
    result = project.check("--baseline", "known.json")
    assert result.exit_code == 0
    assert "The baseline hides 1 finding." in result.stdout

    project.write({"a.py": EARLY_EXIT + "    if tidx > 5:\n        return\n", "b.py": EARLY_EXIT})
    assert project.found("--baseline", "known.json") == [
        ("a.py", 11, "early-exit"),
        ("b.py", 8, "early-exit"),
    ]


def test_configured_baseline_holds_from_any_folder(project, monkeypatch):
    project.write({"sub/a.py": EARLY_EXIT, "kcheck.toml": 'baseline = "known.json"'})
    project.check("--write-baseline", "known.json")
    project.check("--write-baseline", "known.json")
    monkeypatch.chdir("sub")
    assert project.found() == []
    assert project.found("--isolated") == [("a.py", 8, "early-exit")]


def test_writing_a_baseline_keeps_the_files_that_were_not_checked(project):
    project.write({"a.py": EARLY_EXIT, "b.py": REGION_LOCAL})
    project.check("--write-baseline", "known.json")
    project.write({"a.py": CLEAN})
    project.check("a.py", "--write-baseline", "known.json")
    assert [one["path"] for one in json.loads(project.read("known.json"))["findings"]] == ["b.py"]


@pytest.mark.parametrize("flag", ["--baseline", "--write-baseline"])
@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"version": 2}', "baseline format 2 is unknown"),
        ('{"version": 1, "findings": [{}]}', "not a kcheck baseline"),
        ("[]", "not a kcheck baseline"),
        (EARLY_EXIT, "not a kcheck baseline"),
    ],
)
def test_other_file_is_neither_taken_nor_overwritten(project, flag, text, message):
    project.write({"a.py": EARLY_EXIT, "known.json": text})
    assert message in project.refusal(flag, "known.json")
    assert project.read("known.json") == text
