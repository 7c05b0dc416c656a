"""The end of a report says what was analysed, for which releases, and where kcheck gave up."""

KERNEL = """\
import cutlass.cute as cute

@cute.jit
def zero(x: cute.Tensor):
    x[0] = 0.0
"""
RECURSIVE = KERNEL + "    zero(x)\n"


def test_a_clean_run_does_not_say_that_the_code_compiles(project):
    project.write({"kernel.py": KERNEL, "notes.py": ""})
    assert project.check("--target", "cute>=4.8").stdout.splitlines() == [
        "No findings in 2 files (1 DSL function) for CuTe DSL 4.8.0 to 4.9.0. "
        "Nothing was compiled.",
        "Target: cute>=4.8 (from --target)",
    ]


def test_it_says_where_it_gave_up_even_from_the_cache(project):
    project.write({"kernel.py": KERNEL, "ops/again.py": RECURSIVE})
    for _ in range(2):
        first, second, _ = project.check("--target", "cute==4.9.0").stdout.splitlines()
        assert "for CuTe DSL 4.9.0; gave up at 1 place." in first
        assert second.startswith("Gave up in ops/again.py:")


def test_several_targets_come_with_their_folders(project):
    old = 'targets = ["cute==4.4.2"]\n'
    project.write({f"{folder}/k.py": KERNEL for folder in (".", "new", "old/a", "old/b", "x/old")})
    project.write({"kcheck.toml": 'targets = ["cute==4.9.0"]\n', "old/kcheck.toml": old})
    project.write({"x/old/kcheck.toml": old.replace("4.4.2", "4.5.0")})
    first, _, *targets = project.check().stdout.splitlines()
    assert "for CuTe DSL 4.4.2 to 4.5.0, 4.9.0." in first
    places = [(line.split()[0], line.split()[-1]) for line in targets]
    assert places == [("cute==4.4.2", "old/"), ("cute==4.5.0", "x/old/"), ("cute==4.9.0", "./")]
    assert project.report()["summary"]["folders"] == [["old/"], ["x/old/"], ["./"]]
