"""A result is kept for as long as what it read stays, and is then what a cold run would give."""

import json
import random
import re

import pytest

from kcheck.analysis.analyzer import Analyzer
from kcheck.options import Options
from kcheck.source.files import Sources
from scripts.fixture_set import ROOT

# Each `<a|b|c>` is one of those texts. The first makes the project's starting point.
TEMPLATES = {
    "pyproject.toml": "",
    "pkg/__init__.py": "<|from pkg.helpers import store|from pkg import extras>\n",
    "pkg/extras.py": """\
import cutlass.cute as cute


def install(target):
    <pass|cute.Tensor.shade = 1|target.tint = 1|target.depth = 2>
""",
    "pkg/helpers.py": """\
import cutlass
import cutlass.cute as cute

LIMIT = <4|None>
<|__all__ = ["store", "pick"]>
<|missing = 1.0|missing = None|missing: float|(missing := 1.0)|if LIMIT: missing = 2.0>


@cute.jit
def store(x, skip<|, extra|=False>):
    if <cutlass.const_expr(skip)|skip|cutlass.const_expr(True)>:
        x[0] = <1.0|LIMIT + 1|missing>


def pick(value):
    return <value|True|None|inner(value)>


def inner(value):
    return <False|value>


def unused():
    <return 1|return 2|global LIMIT; LIMIT = 3|import pkg.extras|return '''
# not a comment

'''>


def <spare|pick|later>(): return <1|2>
""",
    "pkg/base.py": """\
import cutlass
import cutlass.cute as cute


class Base:
    def __init__(self, causal<=False|=True|>):
        self.causal = <causal|False>
        <self.depth = 2|pass>

    def configure(self):
        <pass|self.tint = 1|self.causal = False|self(None)|cute.compile(self, None)>

    @cute.jit
    def step(self, x, flag):
        if cutlass.const_expr(<self.causal|flag|True>):
            bias = x[1]
        x[0] = <bias|1.0|self.tint|self.depth>
""",
    "pkg/kernels.py": """\
import cutlass
import cutlass.cute as cute

from pkg.base import Base
from pkg.helpers import <pick, store|*|pick, store, later>


class Attention(Base):
    @cute.kernel
    def kernel(self, x: cute.Tensor):
        tidx, _, _ = cute.arch.thread_idx()
        self.step(x, <tidx != 0|True>)
        store(x, pick(<tidx != 0|True>))

    @cute.jit
    def __call__(self, x: cute.Tensor):
        self.kernel(x).launch(grid=(1, 1, 1), block=(32, 1, 1))


@cute.kernel
def scale(x: cute.Tensor, has_bias: cutlass.Constexpr[bool]):
    if cutlass.const_expr(has_bias):
        bias = x[1]
    x[0] = <bias|x.shade|x[2]>


@cute.jit
def launch(x: cute.Tensor, has_bias: cutlass.Constexpr[bool]):
    scale(x, has_bias).launch(grid=(1, 1, 1), block=(32, 1, 1))
""",
    "pkg/host.py": """\
import cutlass.cute as cute

from pkg import helpers, kernels


def _attend(x):
    return <cute.compile(kernels.Attention(True), x)|kernels.Attention(False)(x)|x>


def _scale(x):
    <return kernels.launch(x, True)|return kernels.launch(x, helpers.inner(True))|return x>


def main(x):
    return _attend(x), _scale(x)
""",
}
_SLOT = re.compile(r"<([^<>]*\|[^<>]*)>")
_NOISE = ("", "   ", "# note", "    # launch Attention, x.tint = 1", "# 'shade', \"")
_SLIPS = ("(", "\n# \0", "\npass\n    x = 1")


class Sketch:
    """The templates, with a choice for each slot, comments that come and go, and definitions
    that change places."""

    def __init__(self, project):
        self.project = project
        self.choices = {name: [0] * len(_SLOT.findall(t)) for name, t in TEMPLATES.items()}
        project.write({name: self.text(name) for name in TEMPLATES})

    def text(self, name):
        choices = iter(self.choices[name])
        return _SLOT.sub(lambda slot: slot[1].split("|")[next(choices)], TEMPLATES[name])

    def edit(self, chance):
        name, index = chance.choice(
            [(n, i) for n, c in self.choices.items() for i in range(len(c))]
        )
        if chance.random() < 0.8:
            options = _SLOT.findall(TEMPLATES[name])[index].count("|") + 1
            self.choices[name][index] = chance.randrange(options) if chance.random() < 0.7 else 0
        slip = chance.choice(["", *_SLIPS]) if chance.random() < 0.05 else ""
        blocks = self.text(name).split("\n\n\n")
        if len(blocks) > 2 and chance.random() < 0.2:
            blocks.insert(chance.randrange(1, len(blocks)), blocks.pop())
        self.project.write({name: with_noise("\n\n\n".join(blocks), chance) + slip})
        return name


def with_noise(text, chance):
    lines = []
    for line in text.split("\n"):
        lines += [chance.choice(_NOISE)] * (chance.random() < 0.1)
        lines.append(line + "  # why" * (chance.random() < 0.1))
    return "\n".join(lines) + "\npass\n" * (chance.random() < 0.2)


def report(project, *arguments):
    return project.report("--select", "ALL", *arguments)


@pytest.mark.parametrize("seed", range(4))
def test_cached_run_equals_a_cold_one_after_edits_to_single_functions(project, seed):
    chance, sketch, seen = random.Random(seed), Sketch(project), set()
    for _ in range(40):
        paths = chance.choice([".", sketch.edit(chance)])
        cold = report(project, "--no-cache", paths)
        assert report(project, paths) == cold
        seen.add(json.dumps([(one["rule"], one["severity"]) for one in cold["diagnostics"]]))
    assert len(seen) > 5


def test_findings_move_with_their_lines(project, analysed):
    chance = random.Random(0)
    files = chance.sample(sorted(ROOT.rglob("*_bad.py")), 60)
    texts = {str(path.relative_to(ROOT)): path.read_text("utf-8") for path in files}
    project.write(texts)
    before = report(project)
    project.write({name: "# moved\n\n" + text for name, text in texts.items()})
    analysed()
    after = report(project)
    assert len(analysed()) < len(texts) / 10
    assert before != after == report(project, "--no-cache")


@pytest.mark.parametrize(
    ("name", "old", "new", "again"),
    [
        ("helpers", "import cutlass\n", "# Helpers.\n\nimport cutlass  # the DSL\n", []),
        ("kernels", "    x[0] = bias\n", "\n    # Add it.\n    x[0] = bias\npass\n", []),
        ("helpers", "    return 1", "    x = 2\n    return x", ["helpers.py"]),
        ("helpers", "def unused():", "EXTRA = 1\ndef unused(x=EXTRA):", ["helpers.py"]),
        ("helpers", "def inner", "def extra():\n    pass\ndef inner", ["helpers.py"]),
        ("helpers", "def pick(value)", "def pick(value, y=1)", ["helpers.py", "kernels.py"]),
        ("helpers", "LIMIT = 4", "LIMIT = 4\nclass Spare: pass", ["helpers.py"]),
        ("base", "        pass", "        print(self)", ["base.py", "kernels.py"]),
        ("helpers", "return value", "return True", ["helpers.py", "kernels.py"]),
        ("helpers", "    return 1", "    global LIMIT", ["helpers.py", "kernels.py"]),
    ],
)
def test_an_edit_is_felt_only_where_it_was_read(project, analysed, name, old, new, again):
    Sketch(project)
    report(project)
    analysed()
    path = f"pkg/{name}.py"
    assert old in project.read(path)
    project.write({path: project.read(path).replace(old, new, 1)})
    found = report(project)
    assert analysed() == again
    assert found == report(project, "--no-cache")


def test_the_callers_are_not_asked_again_after_a_comment(project, monkeypatch):
    Sketch(project)
    assert "unbound-name" in {one["rule"] for one in report(project)["diagnostics"]}
    for name in TEMPLATES:
        project.write({name: "# Moved.\n" + project.read(name)} if name.endswith(".py") else {})
    cold = report(project, "--no-cache")
    monkeypatch.delattr(Analyzer, "judge")
    assert report(project) == cold


@pytest.mark.parametrize("seed", range(4))
def test_what_is_kept_from_another_file_brings_its_reads(project, seed):
    chance, sketch = random.Random(seed), Sketch(project)
    for _ in range(5):
        sketch.edit(chance)
    project.write({name: sketch.text(name) for name in TEMPLATES})
    paths, shared = sorted(map(str, project.root.glob("pkg/*.py"))), Analyzer(Sources())
    for path in paths * 2:
        alone = Analyzer(Sources()).analyse(path, Options())
        assert set(shared.analyse(path, Options()).depends_on) >= set(alone.depends_on)
