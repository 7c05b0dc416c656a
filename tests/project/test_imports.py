"""Names resolve to what Python would import."""

import pytest

from kcheck.semantic.project import Project
from kcheck.semantic.reads import paths_in
from kcheck.source.files import Sources

F = "def f(): ...\n"
PACKAGE = {"pkg/__init__.py": "", "pkg/util.py": F, "pkg/sub/__init__.py": "", "pkg/sub/deep.py": F}


@pytest.mark.parametrize("file", ["main.py", "pkg/main.py", "pkg/sub/main.py"])
@pytest.mark.parametrize(
    ("statement", "name", "expected"),
    [
        ("import pkg.util", "pkg", "pkg/"),
        ("import pkg.sub.deep", "pkg.sub.deep.f", "pkg/sub/deep.py:f"),
        ("import pkg.util as u", "u.f", "pkg/util.py:f"),
        ("from pkg import util", "util", "pkg/util/"),
        ("from pkg.util import f as g", "g", "pkg/util.py:f"),
        ("from pkg.util import f as g", "f", None),
        ("from pkg.util import absent", "absent", None),
        ("import cutlass.cute as c", "c", "cutlass.cute"),
        ("import cutlass.cute", "cutlass", "cutlass"),
        ("from cutlass.cute import jit as traced", "traced", "cutlass.cute.jit"),
        ("from elsewhere.ops import f", "f", "elsewhere.ops.f"),
    ],
)
def test_absolute(tree, file, statement, name, expected):
    tree.write(PACKAGE | {file: statement})
    assert tree.resolve(file, name) == expected


@pytest.mark.parametrize(
    ("file", "statement", "name", "expected"),
    [
        ("pkg/main.py", "from .util import f", "f", "pkg/util.py:f"),
        ("pkg/main.py", "from . import util", "util.f", "pkg/util.py:f"),
        ("pkg/main.py", "from .sub.deep import f", "f", "pkg/sub/deep.py:f"),
        ("pkg/sub/main.py", "from ..util import f", "f", "pkg/util.py:f"),
        ("pkg/sub/main.py", "from .. import util as u", "u.f", "pkg/util.py:f"),
        ("pkg/sub/__init__.py", "from .deep import f", "f", "pkg/sub/deep.py:f"),
        ("pkg/sub/__init__.py", "from . import deep", "deep.f", "pkg/sub/deep.py:f"),
    ],
)
def test_relative(tree, file, statement, name, expected):
    tree.write(PACKAGE | {file: statement})
    assert tree.resolve(file, name) == expected


def test_chain_of_reexports(tree):
    tree.write(PACKAGE)
    tree.write(
        {
            "pkg/sub/__init__.py": "from .deep import f as g\nimport cutlass.cute as cute",
            "pkg/__init__.py": "from pkg.sub import g as h, cute",
            "main.py": "from pkg import h, cute",
        }
    )
    assert tree.resolve("main.py", "h") == "pkg/sub/deep.py:f"
    assert tree.resolve("main.py", "cute") == "cutlass.cute"


def test_reexport_hides_the_submodule_of_that_name(tree):
    tree.write({"pkg/__init__.py": "from .f import f", "pkg/f.py": F, "a.py": "from pkg import f"})
    assert tree.resolve("a.py", "f") == "pkg/f.py:f"


def test_package_wins_over_a_module_of_its_name(tree):
    tree.write({"ops/__init__.py": F, "ops.py": F, "a.py": "from ops import f"})
    assert tree.resolve("a.py", "f") == "ops/__init__.py:f"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("from one import *", "one.py:f"),
        ("from relay import *", "one.py:f"),
        ("from one import *\nfrom two import *", "two.py:f"),
        ("from one import *\nfrom empty import *", "one.py:f"),
        ("from one import *\n" + F, "a.py:f"),
        ("from empty import *", None),
        ("from one import f\n" + F, "a.py:f"),
        (F + "from one import f", "one.py:f"),
        ("from one import f\nif x:\n    f = None", "a.py:f"),
        ("try:\n    from gone import f\nexcept ImportError:\n    from two import f", "two.py:f"),
        ("if TYPE_CHECKING:\n    from one import f", "one.py:f"),
        ("def g():\n    from one import f", None),
        ("from one import f\ndef g():\n    global f\n    f = 1", "a.py:f"),
        ("from one import f  # the global f", "one.py:f"),
        ("from two import f\nfrom one import *", "one.py:f"),
        ("from one import *\nfrom listed import *", "one.py:f"),
    ],
)
def test_which_binding_counts(tree, text, expected):
    tree.write({"one.py": F, "two.py": F, "relay.py": "from one import *", "empty.py": ""})
    tree.write({"a.py": text, "listed.py": "__all__ = ['g']\ng = 1\n" + F})
    assert tree.resolve("a.py", "f") == expected


def test_star_leaves_out_private_names(tree):
    tree.write({"a.py": "from b import *\nfrom c import *", "b.py": "_p = 1", "c.py": "_q = 1"})
    tree.write({"c.py": "__all__ = ['_q']\n_q = 1"})
    assert (tree.resolve("a.py", "_p"), tree.resolve("a.py", "_q")) == (None, "c.py:_q")


@pytest.mark.parametrize("folder", ["examples", "pkg"])
def test_sibling_by_bare_name(tree, folder):
    tree.write(PACKAGE | {f"{folder}/common.py": F, f"{folder}/run.py": "from common import f"})
    assert tree.resolve(f"{folder}/run.py", "f") == f"{folder}/common.py:f"


@pytest.mark.parametrize("library", ["cutlass", "tilelang", "math"])
def test_library_is_never_read_from_the_project(tree, library):
    tree.write({f"{library}/__init__.py": F, "a.py": f"from {library} import f"})
    assert tree.resolve("a.py", "f") == f"{library}.f"


@pytest.mark.parametrize("file", ["main.py", "space/main.py", "space/inner/main.py"])
@pytest.mark.parametrize(
    ("statement", "name"),
    [
        ("from space.inner.ops import f", "f"),
        ("from space.inner import ops", "ops.f"),
        ("import space.inner.ops as ops", "ops.f"),
        ("import space.inner.ops", "space.inner.ops.f"),
    ],
)
def test_namespace_package(tree, file, statement, name):
    tree.write({"space/inner/ops.py": F, file: statement})
    assert tree.resolve(file, name) == "space/inner/ops.py:f"


def test_source_roots_are_searched_first_and_in_order(tree):
    tree.write({f"{folder}/ops.py": F for folder in ("app", "lib", "vendor")})
    tree.write({"app/a.py": "from ops import f"})
    assert tree.resolve("app/a.py", "f", tree.project("none", "vendor", "lib")) == "vendor/ops.py:f"
    assert tree.resolve("app/a.py", "f") == "app/ops.py:f"


@pytest.mark.parametrize("marker", ["pyproject.toml", "setup.py", "kcheck.toml"])
@pytest.mark.parametrize("home", ["repo", "repo/src"])
def test_project_root_is_implied_by_its_marker(tree, marker, home):
    file = "repo/tests/unit/a.py"
    tree.write({f"{home}/ops/__init__.py": F, file: "from ops import f"})
    assert tree.resolve(file, "f") == "ops.f"
    tree.write({f"repo/{marker}": ""})
    assert tree.resolve(file, "f") == f"{home}/ops/__init__.py:f"


def test_search_stops_at_the_project_root(tree):
    tree.write({"ops.py": F, "repo/pyproject.toml": "", "repo/a.py": "from ops import f"})
    assert tree.resolve("repo/a.py", "f") == "ops.f"


@pytest.mark.parametrize("text", ["from a import f", "from a import *", "from b import *"])
def test_cycle_resolves_to_nothing(tree, text):
    tree.write({"a.py": "from b import f", "b.py": text})
    assert tree.resolve("a.py", "f") is None


def test_module_that_does_not_parse_defines_nothing(tree):
    tree.write({"a.py": "from b import f", "b.py": F + "x = ("})
    assert tree.resolve("a.py", "f") is None


def test_every_path_that_could_change_the_answer_is_recorded(tree):
    tree.write({"a.py": "from b import f", "b.py": "from c import f", "other.py": ""})
    project = tree.project()
    assert tree.resolve("a.py", "f", project) == "c.f"
    touched = set(map(tree.name, paths_in(project.touched)))
    assert touched >= {"a.py", "b.py", "b/__init__.py", "c.py", "c/__init__.py"}
    assert "other.py" not in touched


def test_parsed_module_is_kept_until_its_text_changes(tree):
    tree.write({"a.py": F})
    path, parsed = tree.path("a.py"), {}
    first = Project(Sources(), (), parsed).module(path)
    assert Project(Sources(), (), parsed).module(path) is first
    assert list(Project(Sources({path: "g = 1"}), (), parsed).module(path).bindings) == ["g"]


def test_an_answer_from_another_file_s_analysis_brings_the_paths_that_it_took(tree):
    tree.write({"a.py": "from b import f\n", "b.py": F})
    sources, answers = Sources(), {}
    first, second = (Project(sources, (), {}, answers) for _ in range(2))
    assert tree.resolve("a.py", "f", first) == "b.py:f"
    known = dict(answers)
    assert tree.resolve("a.py", "f", second) == "b.py:f"
    assert all(answers[key] is known[key] for key in answers)
    assert second.touched == first.touched
    assert tree.path("b/__init__.py") in paths_in(second.touched)
