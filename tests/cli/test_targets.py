import sys

import pytest

from kcheck.dialects.registry import KNOWN
from kcheck.settings.targets import parse_targets
from tests.cli.samples import CLEAN

NEWEST = KNOWN["cute"][-1]


@pytest.fixture
def target(project, monkeypatch):
    """The target that the summary names, with no DSL installed."""

    def named(*arguments):
        with monkeypatch.context() as patch:
            patch.setattr(
                "kcheck.settings.resolver.own_folders", lambda: [str(project.root / "site")]
            )
            (text,) = project.report("pkg", *arguments)["summary"]["targets"]
        return text

    project.write({"pkg/a.py": CLEAN})
    return named


def test_order_of_precedence(project, target):
    assert target() == f"cute=={NEWEST} (newest known)"
    project.write({".venv/lib/python3.12/site-packages/nvidia_cutlass_dsl-4.7.1.dist-info/A": ""})
    assert target() == "cute==4.7.1 (installed)"
    project.write({"site/nvidia_cutlass_dsl-4.6.1.dist-info/METADATA": ""})
    project.write({"site/nvidia_cutlass_dsl_libs_base-4.3.0.dist-info/METADATA": ""})
    assert target() == "cute==4.6.1 (installed)"
    project.write({"pyproject.toml": '[project]\ndependencies = ["nvidia-cutlass-dsl>=4.4"]'})
    assert target() == "cute>=4.4 (required in pyproject.toml)"
    project.write({"uv.lock": '[[package]]\nname = "nvidia-cutlass-dsl"\nversion = "4.5.3"\n'})
    assert target() == "cute==4.5.3 (pinned in uv.lock)"
    project.write({"kcheck.toml": 'targets = ["cute==4.4.2", "tilelang==0.1.12"]'})
    assert target() == "cute==4.4.2 (set in kcheck.toml)"
    assert target("--target", "tilelang==0.1.9") == "cute==4.4.2 (set in kcheck.toml)"
    assert target("--target", "cute==4.3.5") == "cute==4.3.5 (from --target)"
    assert target("--isolated") == "cute==4.6.1 (installed)"


def test_installed_release_is_found_on_the_path(project, monkeypatch):
    project.write({"a.py": CLEAN, "site/nvidia_cutlass_dsl-4.4.1.dist-info/METADATA": ""})
    monkeypatch.setattr(sys, "path", [str(project.root / "site"), *sys.path])
    assert project.report()["summary"]["targets"] == ["cute==4.4.1 (installed)"]


@pytest.mark.parametrize(
    ("name", "text", "specifier"),
    [
        (
            "requirements.txt",
            "# nvidia-cutlass-dsl==4.3.0\nnvidia-cutlass-dsl==4.4.2 # x",
            "==4.4.2",
        ),
        ("requirements.txt", "NVIDIA_Cutlass.DSL[cu13] >= 4.4, <4.6 ; os_name=='a'", ">=4.4,<4.6"),
        ("requirements.txt", "nvidia-cutlass-dsl==4.4.2\r\n".encode("utf-16"), "==4.4.2"),
        ("requirements.txt", "nvidia-cutlass-dsl-libs-base==4.3.0\nnvidia-cutlass-dsl>4.8", ">4.8"),
        ("requirements-dev.txt", "nvidia-cutlass-dsl==4.4.2 \\\n  --hash=sha256:00", "==4.4.2"),
        ("requirements/cuda.txt", "nvidia-cutlass-dsl~=4.5.1", "~=4.5.1"),
        ("pkg/requirements.txt", "nvidia-cutlass-dsl==4.4.2", "==4.4.2"),
        ("setup.cfg", "[options]\ninstall_requires =\n  nvidia-cutlass-dsl>=4.5\n", ">=4.5"),
        ("setup.py", 'setup(install_requires=["nvidia-cutlass-dsl==4.4.2", "a>=1"])', "==4.4.2"),
        ("environment.yml", "dependencies:\n- pip:\n  - nvidia-cutlass-dsl==4.4.2\n", "==4.4.2"),
        ("poetry.lock", '[[package]]\nname = "nvidia-cutlass-dsl"\nversion = "4.4.2"', "==4.4.2"),
        ("Pipfile.lock", '{"nvidia-cutlass-dsl": {"hashes": [], "version": "==4.4.2"}}', "==4.4.2"),
        (
            "pyproject.toml",
            '[tool.poetry.dependencies]\nnvidia-cutlass-dsl = "~4.4"',
            ">=4.4,==4.4.*",
        ),
        ("pyproject.toml", '[dependency-groups]\ngpu = ["nvidia-cutlass-dsl>=4.5"]', ">=4.5"),
        (
            "pyproject.toml",
            '[project]\ndependencies = ["nvidia-cutlass-dsl>=4.4"]\n'
            'optional-dependencies.dev = ["nvidia-cutlass-dsl==4.6.1"]',
            ">=4.4",
        ),
        (
            "pyproject.toml",
            '[project.optional-dependencies]\na = ["nvidia-cutlass-dsl==4.4.2"]\n'
            'b = ["nvidia-cutlass-dsl[cu13]==4.6.1"]',
            "==4.4.2 or ==4.6.1",
        ),
    ],
)
def test_declared_versions(project, target, name, text, specifier):
    project.write({name: text})
    assert target().startswith(f"cute{specifier} (")
    assert name in target()


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("requirements.txt", "nvidia-cutlass-dsl\ntorch==2.4.0"),
        ("requirements.txt", "-f https://example.invalid/nvidia-cutlass-dsl/\n-r requirements.txt"),
        ("pyproject.toml", '[project]\ndescription = "for nvidia-cutlass-dsl==4.4.2"'),
        ("setup.py", 'print("nvidia-cutlass-dsl is missing")'),
        ("setup.cfg", "not a configuration"),
        ("../requirements.txt", "nvidia-cutlass-dsl==4.4.2"),
    ],
)
def test_files_that_name_no_version(project, target, name, text):
    project.write({name: text})
    assert target() == f"cute=={NEWEST} (newest known)"


@pytest.mark.parametrize(
    ("text", "releases", "unlisted"),
    [
        ("cute==4.4", ("4.4.0",), False),
        ("cute==4.4.*", ("4.4.0", "4.4.1", "4.4.2"), False),
        ("nvidia-cutlass-dsl >= 4.4.2, < 4.5.1", ("4.4.2", "4.5.0"), False),
        ("cute==4.4.9", ("4.4.2",), True),
        ("cute==4.6.0.dev0", ("4.6.0",), True),
        ("cute==4.1.0", ("4.3.0",), True),
        ("cute<4.3", ("4.3.0",), True),
        ("cute>99", (NEWEST,), True),
    ],
)
def test_releases_that_stand_for_a_target(text, releases, unlisted):
    target = parse_targets([text], "")["cute"].target
    assert (target.releases, target.unlisted) == (releases, unlisted)


DSL = "nvidia-cutlass-dsl"


def pyproject(text):
    return {"pyproject.toml": text}


def environment(*entries):
    return {"environment.yml": "dependencies:\n" + "".join(f"  - {one}\n" for one in entries)}


@pytest.mark.parametrize(
    ("files", "specifier"),
    [
        # pip
        ({"requirements.txt": "-c a/c.txt\nDSL>=4.6", "a/c.txt": "DSL<4.9"}, ">=4.6,<4.9"),
        ({"requirements.txt": "DSL>=4.6", "constraints.txt": "DSL!=4.7.0"}, ">=4.6,!=4.7.0"),
        ({"requirements.txt": "-ra/b", "a/b": "--requirement=c", "a/c": "DSL==4.4.2"}, "==4.4.2"),
        ({"requirements.txt": "-r a.txt", "a.txt": "-r requirements.txt\nDSL<4.5"}, "<4.5"),
        ({"requirements.in": "DSL>=4.4", "requirements.txt": "DSL==4.4.2"}, "==4.4.2"),
        ({"requirements.txt": "DSL===4.4.2"}, "===4.4.2"),
        ({"requirements.txt": "./w/nvidia_cutlass_dsl-4.4.2-py3-none-any.whl"}, "==4.4.2"),
        (
            {"requirements.txt": "DSL @ file:///nvidia_cutlass_dsl-4.4.2-py3-none-any.whl"},
            "==4.4.2",
        ),
        (
            {"requirements.txt": "DSL==4.4.2; os_name=='nt'\nDSL>4.8; os_name!='nt'"},
            ">4.8 or ==4.4.2",
        ),
        ({"requirements.txt": "DSL>=4.4; os_name=='posix'\nDSL<4.6; os_name!='nt'"}, ">=4.4,<4.6"),
        ({"requirements-a.txt": "DSL>=4.5", "constraints.txt": "DSL<4.7"}, ">=4.5,<4.7"),
        (
            {"requirements.txt": "DSL==4.4.2", "setup.py": "setup(install_requires='DSL>4.8')"},
            ">4.8 or ==4.4.2",
        ),
        # setuptools
        (
            {
                "setup.py": "setup(install_requires=['DSL>=4.6'],"
                " extras_require={'a': ['DSL==4.3.4']})"
            },
            ">=4.6",
        ),
        (
            {"setup.py": "V = '4.4.2'\nr = []\nr.append(f'DSL=={V}')\nsetup(install_requires=r)"},
            "==4.4.2",
        ),
        (
            {"setup.py": "setup(**{'install_requires': ['DSL<4.4' if old else 'DSL>4.8']})"},
            "<4.4 or >4.8",
        ),
        ({"setup.py": "build(needs=['DSL==4.4.2'])"}, "==4.4.2"),
        (
            {
                "setup.py": "def needs():\n  with open(HERE / 'a' / 'b.txt') as f:\n"
                "    return f.readlines()\nsetup(install_requires=needs())",
                "a/b.txt": "DSL==4.4.2",
            },
            "==4.4.2",
        ),
        (
            {
                "setup.cfg": "[options]\ninstall_requires=DSL>=4.6\n"
                "[options.extras_require]\na=DSL==4.3.4"
            },
            ">=4.6",
        ),
        ({"setup.cfg": "[options]\ninstall_requires = file: a.in", "a.in": "DSL<4.5"}, "<4.5"),
        (
            {**pyproject("tool.setuptools.dynamic.dependencies.file = ['a']"), "a": "DSL<4.5"},
            "<4.5",
        ),
        # uv, PDM and Pipenv
        (
            pyproject(
                "project.dependencies=['DSL==4.7.0']\ntool.uv.override-dependencies=['DSL<4.5']"
            ),
            "<4.5",
        ),
        (
            pyproject(
                "project.dependencies=['DSL>4.4']\ntool.uv.constraint-dependencies=['DSL<4.6']"
            ),
            ">4.4,<4.6",
        ),
        ({"uv.toml": "constraint-dependencies = ['DSL==4.4.2']"}, "==4.4.2"),
        (
            pyproject(
                "project.dependencies=['DSL>4.8']\ntool.pdm.resolution.overrides.DSL='4.4.2'"
            ),
            "==4.4.2",
        ),
        ({"Pipfile": "[packages]\nDSL = {version = '~=4.5.1'}"}, "~=4.5.1"),
        ({"pylock.toml": "[[packages]]\nversion = '4.4.2'\nname = 'DSL'"}, "==4.4.2"),
        (
            {
                "uv.lock": "version = 1\n[[package]]\nname = 'a'\nversion = '4.3.0'\n"
                "dependencies = [{name = 'DSL'}]\n[[package]]\nname = 'DSL'\nversion = '4.5.3'"
            },
            "==4.5.3",
        ),
        # Poetry
        (pyproject("tool.poetry.dependencies.DSL = '>=4.4 <4.5'"), ">=4.4,<4.5"),
        (pyproject("tool.poetry.dependencies.DSL = '^4.8 || 4.4.2'"), ">=4.8,==4.* or ==4.4.2"),
        (
            pyproject("tool.poetry.dependencies.DSL = [{version='4.4.*'}, {version='>4.8'}]"),
            "==4.4.* or >4.8",
        ),
        (pyproject("tool.poetry.group.gpu.dependencies.DSL = '~4.5.1'"), ">=4.5.1,==4.5.*"),
        # conda and pixi
        (environment("DSL=4.4"), "==4.4.*"),
        (environment("DSL=4.4.*=py_0"), "==4.4.*"),
        (environment("channel::DSL 4.4.2 py_0"), "==4.4.2"),
        (environment("DSL >=4.4, <4.5|4.6.1"), ">=4.4,<4.5 or ==4.6.1"),
        (environment("DSL[version='>=4.4,<4.5', build=py_0]"), ">=4.4,<4.5"),
        ({**environment("pip: [-r a.txt]"), "a.txt": "DSL<4.5"}, "<4.5"),
        ({"pixi.toml": "[pypi-dependencies]\nDSL = '==4.4.2'"}, "==4.4.2"),
        ({"pixi.toml": "[feature.gpu.target.linux-64.dependencies]\nDSL = '4.4.*'"}, "==4.4.*"),
        (pyproject("tool.pixi.pypi-dependencies.DSL = {version = '<4.5'}"), "<4.5"),
        ({"pixi.lock": "packages:\n- pypi: a.whl\n  name: DSL\n  version: 4.4.2\n"}, "==4.4.2"),
        ({"pixi.lock": "packages:\n- conda: channel/DSL-4.4.2-py_0.conda\n"}, "==4.4.2"),
    ],
)
def test_projects_are_read_as_their_tools_read_them(project, target, files, specifier):
    project.write({name: text.replace("DSL", DSL) for name, text in files.items()})
    assert target().partition(" (")[0] == f"cute{specifier}"
    assert "cannot read" not in target()


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("pyproject.toml", "[project\nDSL==4.4.2"),
        ("pyproject.toml", "tool.uv.sources.DSL = {path = '../dsl'}"),
        ("pyproject.toml", "tool.poetry.dependencies.DSL = {git = 'somewhere'}"),
        ("requirements.txt", "DSL=4.4"),
        ("requirements.txt", "DSL @ git+https://example.invalid/dsl"),
        ("pkg/requirements.txt", "-e git+https://example.invalid/dsl#egg=DSL"),
        ("setup.py", "setup(install_requires=[f'DSL=={version()}'])"),
        ("setup.py", "setup(install_requires=['DSL==4.4.2']"),
        ("environment.yml", "dependencies: [DSL=4.4"),
    ],
)
def test_form_that_cannot_be_read_is_named(project, target, name, text):
    project.write({name: text.replace("DSL", DSL)})
    assert target() == f"cute=={NEWEST} (newest known; cannot read the version in {name})"


def test_summary_names_the_stand_in_for_an_unknown_release(target):
    assert target("--target", "cute==99.0") == f"cute==99.0 (from --target; checked as {NEWEST})"


def test_triton_is_targeted_by_its_pin(project):
    kernel = "import triton\n@triton.jit\ndef k(x):\n    pass\n"
    project.write({"a.py": kernel, "requirements.txt": "triton-viz==1.1\ntriton==3.4.0\n"})
    report = project.report()
    assert report["summary"]["targets"] == ["triton==3.4.0 (pinned in requirements.txt)"]
