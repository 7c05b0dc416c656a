"""`kcheck explain` takes a compiler's error code."""

from collections import defaultdict
from pathlib import Path

import pytest

from kcheck.cli.manual import error_codes
from kcheck.dialects.registry import DIALECTS
from scripts import fixture_set

DEMO = Path(__file__).parents[2] / "docs" / "demo.py"


def test_the_codes_that_the_demo_prints_lead_to_its_rules(project):
    project.write({"demo.py": DEMO.read_text("utf-8")})
    coded = [one for one in project.report("--target", "cute==4.9.0")["diagnostics"] if one["code"]]
    assert coded
    for one in coded:
        for spelling in (one["code"], one["code"].lower(), f"error[{one['code']}]: pasted"):
            result = project.kcheck("explain", spelling)
            assert result.exit_code == 0
            assert f"`{one['rule']}`" in result.stdout


@pytest.mark.parametrize(
    ("word", "said"),
    [
        (
            "UNSUP_EARLY_EXT",
            "unknown error code `UNSUP_EARLY_EXT`; did you mean `UNSUP_EARLY_EXIT`?",
        ),
        ("NO_SUCH_THING", "unknown error code `NO_SUCH_THING`"),
        ("TypeError", "`TypeError` is an exception with many causes"),
        ("", "unknown rule"),
        ("two\nlines", "unknown rule"),
    ],
)
def test_an_unknown_code_gets_one_line(project, word, said):
    result = project.kcheck("explain", word)
    (line,) = result.stderr.splitlines()
    assert (result.exit_code, result.stdout) == (2, "")
    assert said in line


def test_the_causes_are_those_that_the_compilers_showed():
    shown = defaultdict(set)
    for dialect in DIALECTS:
        for name, verdicts in fixture_set.load(dialect).items():
            for verdict in verdicts.values() if name.endswith("_bad") else ():
                shown[verdict.get("code") or ""].add(name.partition("/")[0])
    listed = {code: set(causes) for code, (_, causes) in error_codes().items()}
    assert [code for code in shown if code.isupper() and code not in listed] == []
    assert {
        code: rules - shown[code] for code, rules in listed.items() if rules - shown[code]
    } == {}
