import os
import subprocess

import pytest

from tests.cli.samples import EARLY_EXIT


def faulty(*names):
    return dict.fromkeys(names, EARLY_EXIT)


def git(*words):
    identity = ["-c", "user.name=a", "-c", "user.email=a@example.invalid"]
    return subprocess.check_output(["git", *identity, *words], text=True)


@pytest.fixture(params=["git answers", "git is missing"])
def repository(request, project, monkeypatch):
    git("init", "-q")

    def checked(*paths):
        with monkeypatch.context() as patch:
            if request.param == "git is missing":
                patch.setenv("PATH", "")
            return project.faulty_files(*paths)

    return checked


@pytest.mark.parametrize(
    "text",
    [
        "*\n!*/\n!*.py\n",
        "*\n!*/\n!k.py\n",
        "gen/**\n!gen/k.py\n",
        "gen/\n!gen/k.py\n",
        "/*\n!/gen\n/gen/*\n!/gen/deep/\n",
        "k.py\n!gen\n",
        "**/deep\ntop.py/\n",
        "gen/*/\n",
    ],
)
def test_files_are_those_that_git_counts(project, repository, text):
    project.write({".gitignore": text})
    project.write(faulty("top.py", "gen/k.py", "gen/j.py", "gen/deep/k.py", "gen/deep/gen/j.py"))
    assert repository() == sorted(git("ls-files", "-co", "--exclude-standard", "*.py").split())


def test_named_folder_is_checked_unless_only_its_files_are_ignored(project, repository):
    project.write({**faulty("build/lib/a.py", "gen/a_pb.py"), ".gitignore": "build/\n*_pb.py\n"})
    assert repository("build") == repository(".", "build/lib") == ["build/lib/a.py"]
    assert repository("gen") == []


def test_nested_repository_has_its_own_rules(project, repository):
    project.write({**faulty("inner/a.py", "inner/b.py"), ".gitignore": "a.py\n"})
    project.write({"inner/.gitignore": "b.py\n"})
    git("init", "-q", "inner")
    assert repository() == ["inner/a.py"]


def test_what_only_git_knows(project, monkeypatch):
    git("init", "-q")
    project.write({**faulty("forced.py"), ".gitignore": "forced.py\n"})
    project.write({".git/info/exclude": "scratch/\n", "../home/git/ignore": "mine.py\n"})
    git("add", "-f", ".")
    git("commit", "-qm", "first")
    git("worktree", "add", "-q", "../linked")
    project.write(faulty("../linked/scratch/a.py", "../linked/mine.py", "../linked/new.py"))
    monkeypatch.setenv("XDG_CONFIG_HOME", str(project.root.parent / "home"))
    monkeypatch.setenv("GIT_DIR", ".git/of/a/hook")
    monkeypatch.chdir("../linked")
    assert project.faulty_files() == ["forced.py", "new.py"]


def test_folder_that_cannot_be_read_is_reported_unless_ignored(project, repository, monkeypatch):
    """Root reads everything, so the folders are empty for git and closed for kcheck."""

    def scandir(path, real=os.scandir):
        if os.path.basename(path) in ("closed", "volume"):
            raise PermissionError
        return real(path)

    project.write({".gitignore": "volume/\n"})
    os.mkdir("closed")
    os.mkdir("volume")
    with monkeypatch.context() as patch:
        patch.setattr(os, "scandir", scandir)
        patch.setattr(os, "access", lambda *_: False)
        assert repository() == ["closed"]


def test_git_runs_no_program_that_the_checkout_names(project):
    git("init", "-q")
    project.write(faulty("a.py"))
    git("add", ".")
    git("config", "core.fsmonitor", "touch ran; false")
    assert project.faulty_files() == ["a.py"]
    assert not os.path.exists("ran")


def test_gitignore(project):
    project.write(faulty("a.py", "gen_a.py", "gen_keep.py", "build/b.py", "top.py", "sub/top.py"))
    project.write(faulty("sub/local.py", "local.py", "sub/gen_b.py", "private.py"))
    project.write(
        {
            ".gitignore": "\ufeffbuild/\r\ngen_*.py\r\n!gen_keep.py\r\n/top.py\r\n\\\r\n",
            "sub/.gitignore": "local.py\n!gen_b.py\n",
            ".git/info/exclude": "private.py\n",
        }
    )
    assert project.faulty_files() == [
        "a.py",
        "gen_keep.py",
        "local.py",
        "sub/gen_b.py",
        "sub/top.py",
    ]


def test_gitignore_above_the_named_folder_counts(project):
    project.write({**faulty("a/b/kept.py", "a/b/gen.py"), ".gitignore": "a/**/gen.py\n"})
    assert project.faulty_files("a/b") == ["a/b/kept.py"]


def test_gitignore_outside_the_repository_does_not(project):
    project.write({**faulty("a/b.py"), "../.gitignore": "*\n"})
    assert project.faulty_files("a") == ["a/b.py"]


def test_naming_an_ignored_path_checks_it(project):
    project.write({**faulty("build/lib/a.py"), ".gitignore": "build/\n"})
    for path in ("build", "build/lib", "build/lib/a.py"):
        assert project.faulty_files(path) == ["build/lib/a.py"]


def test_environments_are_passed_over(project):
    project.write(faulty("a.py", ".venv/a.py", "my-env/lib/a.py", "x/site-packages/a.py"))
    project.write({"my-env/pyvenv.cfg": ""})
    assert project.faulty_files() == ["a.py"]


def test_overlapping_paths_are_checked_once(project):
    project.write(faulty("sub/a.py"))
    assert project.faulty_files(".", "sub", "sub/a.py", "./sub/../sub/a.py") == ["sub/a.py"]


@pytest.mark.parametrize("name", ["my kernel.py", "[bold]a[0].py", "größe/核.py", "a%0A::b.py"])
def test_unusual_names(project, name):
    project.write(faulty(name))
    assert project.faulty_files() == project.faulty_files(name) == [name]
    assert f"{name}:8:" in project.check("--output-format", "concise").stdout


def test_links_and_their_loops(project):
    project.write(faulty("sub/real.py", "../outside.py"))
    os.symlink("sub/real.py", "alias.py")
    os.symlink("../outside.py", "linked.py")
    os.symlink("..", "sub/up")
    os.symlink("loop.py", "loop.py")
    os.symlink("gone.py", "dangling.py")
    assert project.faulty_files() == ["linked.py", "sub/real.py"]
    assert project.faulty_files("alias.py") == ["alias.py"]
    assert "too many levels of symbolic links" in project.refusal("loop.py")


def test_named_link_to_a_folder_is_walked(project):
    project.write(faulty("../outside/a.py"))
    os.symlink("../outside", "vendor")
    assert project.faulty_files("vendor") == ["vendor/a.py"]


def test_named_pipe_does_not_hang(project):
    os.mkfifo("pipe.py")
    assert project.found() == []
    assert project.found("pipe.py") == [("pipe.py", 1, "unreadable-file")]


def test_nothing_to_check_is_said(project):
    result = project.check()
    assert result.exit_code == 0
    assert "no Python file was checked" in result.stderr
