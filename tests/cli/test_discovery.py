import os

import pytest

from tests.cli.samples import EARLY_EXIT


def faulty(*names):
    return dict.fromkeys(names, EARLY_EXIT)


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
