import pytest

from tests.cli.samples import CLEAN, EARLY_EXIT

COMMENT = "# kcheck: ignore[early-exit]"
UNUSED = ("--extend-select", "unused-suppression")


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("return", f"return  {COMMENT}"),
        ("return", f"return  # noqa: X {COMMENT} never taken"),
        ("return", "return  #kcheck:ignore[ early-exit ]"),
        ("return", "return  # kcheck: ignore"),
        ("return", "return  # kcheck: ignore some reason"),
        ("return", "return  # kcheck: ignore: see [1]"),
        ("= 1.0", "= 1.0\n# kcheck: file-ignore (generated)"),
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
        ("return", "return  # kcheck: ignore [early-exit"),
        ("return", "return  # kcheck: ignore-next"),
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
