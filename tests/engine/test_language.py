"""What the engine infers, with no DSL. The comment after a `see` is the value there, where `?` is
unknown and `|` separates the possibilities. `# fault: NAME` marks the facts that are recorded."""

from collections import defaultdict
from pathlib import Path

import pytest

from kcheck.engine.facts import WrongType
from tests.engine.plain import infer

PROGRAMS = sorted((Path(__file__).parent / "fixtures").glob("*.py"))


@pytest.mark.parametrize("path", PROGRAMS, ids=lambda path: path.stem)
def test_the_comments_are_what_is_inferred(path):
    text = path.read_text("utf-8")
    (engine,) = infer(text)
    found = defaultdict(list)
    for line, pictures in engine.seen.items():
        found[line] += dict.fromkeys(map(repr, pictures))
    for fact in engine.ev.facts:
        name = fact.fault.name if isinstance(fact, WrongType) else type(fact).__name__
        found[fact.node.lineno].append(f"fault: {name}")
    annotated = []
    for number, line in enumerate(text.splitlines(), 1):
        code = line.partition("  # ")[0]
        comment = "; ".join(found[number]) or ("unreached" if "see(" in code else "")
        annotated.append(f"{code}  # {comment}" if comment else line if line == code else code)
    assert annotated == text.splitlines()
