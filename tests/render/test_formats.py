import json

import pytest

from kcheck.diagnostics.fingerprint import fingerprints
from kcheck.diagnostics.model import Summary
from kcheck.diagnostics.rule import Rule
from tests.render.reports import at, finding, lines_of, output


@pytest.fixture(autouse=True)
def checkout(tmp_path, monkeypatch):
    """Each test runs in the directory `src` of a checkout."""
    (tmp_path / ".git").mkdir()
    (tmp_path / "src").mkdir()
    monkeypatch.chdir(tmp_path / "src")
    monkeypatch.delenv("GITHUB_WORKSPACE", raising=False)
    return tmp_path


def sarif(diagnostics, text="", **options):
    (run,) = json.loads(output(diagnostics, "sarif", text, **options))["runs"]
    return run


def test_concise(checkout):
    found = [finding(at(10, 1, 10, 2)), finding(at(2, 3, 2, 4)), finding(at(1, 1, 1, 2, "../a.py"))]
    assert output(found, "concise").splitlines() == [
        f"{place}: error[some-rule]: it is wrong"
        for place in (f"{checkout}/a.py:1:1", "k.py:2:3", "k.py:10:1")
    ]


def test_json_has_the_public_keys():
    found = finding(at(2, 3, 4, 5), labels=[(at(1, 1, 1, 2, "b.py"), "cause")], help="mend it")
    document = json.loads(output([found, finding(at(1, 1, 1, 2))], "json", "", Summary(1, 2, 3)))
    assert document["version"] == 1
    assert document["summary"].items() >= {"files": 1, "functions": 2, "incomplete": 3}.items()
    second = document["diagnostics"][1]
    keys = "rule", "severity", "path", "line", "column", "end_line", "end_column", "message", "help"
    values = ["some-rule", "error", "k.py", 2, 3, 4, 5, "it is wrong", "mend it"]
    assert [second[key] for key in keys] == values
    assert [(label["path"], label["message"]) for label in second["labels"]] == [("b.py", "cause")]


def test_github_escapes_and_places(checkout, monkeypatch):
    monkeypatch.setenv("GITHUB_WORKSPACE", str(checkout))
    found = [
        finding(at(1, 2, 1, 3, "a,b:%.py"), message="5%0A\r\n::x", help="mend it"),
        finding(at(1, 2, 3, 4), severity="note"),
        finding(at(1, 2, 1, 4, "n.ipynb", 2), severity="warning"),
    ]
    assert output(found, "github").splitlines() == [
        "::error title=kcheck (some-rule),file=src/a%2Cb%3A%25.py,line=1,endLine=1,col=2,"
        "endColumn=3::a,b:%25.py:1:2: 5%250A%0D%0A::x%0Ahelp: mend it",
        "::notice title=kcheck (some-rule),file=src/k.py,line=1,endLine=3::k.py:1:2: it is wrong",
        "::warning title=kcheck (some-rule),file=src/n.ipynb::n.ipynb:cell 2:1:2: it is wrong",
    ]


def test_annotation_path_is_that_in_the_repository(checkout, monkeypatch):
    monkeypatch.setenv("GITHUB_WORKSPACE", str(checkout.parent))
    (checkout / "src/module/.git").mkdir(parents=True)
    found = [finding(at(1, 1, 1, 2, "module/k.py"))]
    assert "file=src/module/k.py," in output(found, "github")
    found = [finding(at(1, 1, 1, 2))]
    monkeypatch.chdir(checkout.parent)
    assert "file=src/k.py," in output(found, "github")


def test_findings_in_one_notebook_are_distinct_alerts():
    results = sarif([finding(at(1, 1, 1, 2, "n.ipynb", cell)) for cell in (1, 2)])["results"]
    assert len({one["partialFingerprints"]["primaryLocationLineHash"] for one in results}) == 2


def test_sarif_locations(checkout):
    labels = [(at(1, 1, 1, 2, "../lib.py"), "first"), (at(2, 1, 2, 2, "/elsewhere/x.py"), "second")]
    run = sarif([finding(at(3, 4, 5, 6, "a [b]%é\udcff.py"), labels=labels)])
    (result,) = run["results"]
    assert run["originalUriBaseIds"]["%SRCROOT%"]["uri"] == f"{checkout.as_uri()}/"
    assert result["locations"][0]["physicalLocation"] == {
        "artifactLocation": {"uri": "src/a%20%5Bb%5D%25%C3%A9%FF.py", "uriBaseId": "%SRCROOT%"},
        "region": {"startLine": 3, "startColumn": 4, "endLine": 5, "endColumn": 6},
    }
    related = [each["physicalLocation"]["artifactLocation"] for each in result["relatedLocations"]]
    assert [each["uri"] for each in related] == ["lib.py", "file:///elsewhere/x.py"]
    steps = result["codeFlows"][0]["threadFlows"][0]["locations"]
    assert [step["location"]["message"]["text"] for step in steps] == ["first", "second", "here"]


def test_sarif_help_covers_each_dsl_of_a_rule():
    rules = [
        Rule("some-rule", dialect, "error", "Short.", f"Why in {dialect}.", "bad()", "good()")
        for dialect in ("cute", "tilelang")
    ]
    run = sarif([finding(at(1, 1, 1, 2)), finding(at(2, 1, 2, 2), rule="other")], rules=rules)
    listed = run["tool"]["driver"]["rules"]
    assert [listed[each["ruleIndex"]]["id"] for each in run["results"]] == ["some-rule", "other"]
    text = listed[run["results"][0]["ruleIndex"]]["help"]["markdown"]
    assert all(part in text for part in ("Why in cute.", "Why in tilelang.", "bad()", "good()"))


def test_sarif_code_is_not_a_link_or_a_placeholder():
    (result,) = sarif([finding(at(1, 1, 1, 2), message="`fns[i](1)` and `{0}`")])["results"]
    assert result["message"]["text"] == r"`fns\[i\](1)` and `{{0}}`"


def test_sarif_fingerprints_survive_moved_lines_and_tell_files_apart():
    def prints(line, text):
        found = [finding(at(line, 1, line, 2, name)) for name in ("a.py", "b.py")]
        return [result["partialFingerprints"] for result in sarif(found, text)["results"]]

    first, second = prints(1, "x")
    assert first != second
    assert prints(3, "\n\nx") == [first, second]


def test_fingerprints_follow_the_code():
    def prints(text, *spans, **fields):
        return fingerprints([finding(span, **fields) for span in spans], lines_of(text))

    one, two = prints("f(a,b)\nf(a,b)", at(1, 1, 1, 7), at(2, 1, 2, 7))
    assert one != two
    assert prints("\n  f(a, b)  # c\nf(a,b)", at(3, 1, 3, 7), at(2, 3, 2, 10)) == [two, one]
    assert prints("g(a,b)", at(1, 1, 1, 7)) != [one]
    assert prints("f(a,b)", at(1, 1, 1, 7), function="other") != [one]
    assert prints("f(a,b)", at(1, 1, 1, 7), rule="other") != [one]
