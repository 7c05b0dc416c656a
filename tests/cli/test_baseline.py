import json
import os

import pytest

import kcheck
from kcheck.diagnostics.fingerprint import fingerprints
from kcheck.diagnostics.render.report import disk_lines
from tests.cli.samples import CLEAN, EARLY_EXIT, REGION_LOCAL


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
        ('{"version": "1", "findings": []}', "no `version` that is a number"),
        ("[]", "not a kcheck baseline"),
        (EARLY_EXIT, "not a kcheck baseline"),
    ],
)
def test_other_file_is_neither_taken_nor_overwritten(project, flag, text, message):
    project.write({"a.py": EARLY_EXIT, "known.json": text})
    assert message in project.refusal(flag, "known.json")
    assert project.read("known.json") == text


def recorded(project):
    return [one["rule"] for one in json.loads(project.read("known.json"))["findings"]]


def test_damaged_baseline_is_refused_with_its_line(project):
    project.write({"a.py": EARLY_EXIT, "b.py": EARLY_EXIT})
    project.check("--write-baseline", "known.json")
    text = project.read("known.json")
    for damaged, message in [
        (
            text.replace("    },\n", "    },\n=======\n"),
            "10: not a kcheck baseline: a merge conflict",
        ),
        (text.replace('"b.py"', "null"), "10: not a kcheck baseline: this entry has no `path`"),
        (text.replace('"b.py",', '"b.py"'), "12: not a kcheck baseline: Expecting ','"),
    ]:
        project.write({"known.json": damaged})
        assert project.refusal("--baseline", "known.json").startswith(
            f"error: known.json:{message}"
        )


def test_file_that_went_unchecked_is_never_accepted_and_keeps_its_entries(project):
    project.write({"a.py": EARLY_EXIT})
    project.check("--write-baseline", "known.json")
    project.write({"a.py": EARLY_EXIT + "def f(:\n"})
    assert project.check("--write-baseline", "known.json").exit_code == 1
    assert recorded(project) == ["early-exit"]
    assert project.found("--baseline", "known.json") == [("a.py", 10, "syntax-error")]


def test_syntax_error_in_an_earlier_baseline_is_not_accepted(project):
    project.write({"a.py": EARLY_EXIT + "def f(:\n"})
    found = kcheck.check("a.py")
    (fingerprint,) = fingerprints(found, disk_lines())
    entry = {"path": "a.py", "function": "", "rule": "syntax-error", "fingerprint": fingerprint}
    project.write({"known.json": json.dumps({"version": 1, "findings": [entry]})})
    assert project.found("--baseline", "known.json") == [("a.py", 10, "syntax-error")]


@pytest.mark.parametrize("flags", [["--select", "early-exit"], ["--ignore", "region-local-name"]])
def test_writing_keeps_the_rules_that_were_not_selected(project, flags):
    project.write({"a.py": EARLY_EXIT, "b.py": REGION_LOCAL})
    project.check("--write-baseline", "known.json")
    project.write({"a.py": CLEAN})
    project.check("--write-baseline", "known.json", *flags)
    assert recorded(project) == ["region-local-name"]


@pytest.mark.parametrize(("folder", "baseline"), [("../link", "."), (".", "../link")])
def test_checkout_may_be_named_through_a_link(project, folder, baseline):
    project.write({"a.py": EARLY_EXIT})
    os.symlink(project.root, "../link")
    project.check("--write-baseline", "known.json")
    written = project.read("known.json")
    assert project.found(folder, "--baseline", f"{baseline}/known.json") == []
    project.check(folder, "--write-baseline", f"{baseline}/known.json")
    assert project.read("known.json") == written
    project.write({"a.py": CLEAN})
    project.check(folder, "--write-baseline", f"{baseline}/known.json")
    assert recorded(project) == []
