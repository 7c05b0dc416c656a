"""List the findings that the working tree adds to, removes from and changes in a given commit.

    compare.py COMMIT [--only NAME] [--package NAME==VERSION] [--mirrors FOLDER] [--jobs N]

Both check the same pinned real code, and notes count. The commit's results stay in the user's
cache folder. The exit status is 0 if nothing differs, 1 if something does, and 2 on failure.
"""

import argparse
import io
import json
import subprocess
import sys
import tempfile
import zipfile
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import zip_longest
from pathlib import Path
from typing import NamedTuple

import corpus

ROOT = Path(__file__).resolve().parent.parent
CACHE = corpus.HOME.with_name("kcheck-compare")
GAVE_UP = "analysis-limit"
"""Its notes are counted, not listed."""
TARGETS = ["cute==4.9.0", "tilelang==0.1.16"]
# The checked folder is the working directory, and must not be where modules are imported from.
LAUNCHER = "import sys; sys.path[0] = sys.argv.pop(1); from kcheck.cli import main; main()"


class Examples(NamedTuple):
    repository: str
    commit: str
    folder: str


EXAMPLES = {
    "cutlass-examples": Examples(
        "NVIDIA/cutlass", "7107b05535f8977f5ecb9d01ee203205b1fd9bc4", "examples/python"
    ),
    "tilelang-examples": Examples(
        "tile-ai/tilelang", "a35008a42531c62b976ae4cec3855d4383db0f3c", "examples"
    ),
}


class Finding(NamedTuple):
    path: str
    cell: int
    line: int
    column: int
    rule: str
    severity: str
    message: str

    def __str__(self) -> str:
        cell = f":cell {self.cell}" if self.cell else ""
        place = f"{self.path}{cell}:{self.line}:{self.column}"
        return f"{place}: {self.severity}[{self.rule}] {self.message}"


class Difference(NamedTuple):
    before: Finding | None
    after: Finding | None

    @property
    def kind(self) -> str:
        return "changed" if self.before and self.after else "added" if self.after else "removed"

    def __str__(self) -> str:
        if self.before and self.after:
            return f"~ {self.after}\n    was {self.before.severity}: {self.before.message}"
        return f"+ {self.after}" if self.after else f"- {self.before}"


class Failure(Exception):
    """A step could not be done. The message says why."""


def git(repository: Path, *arguments: str) -> bytes:
    done = subprocess.run(["git", "-C", repository, *arguments], capture_output=True)
    if done.returncode:
        raise Failure(f"git {arguments[0]} in {repository}: {done.stderr.decode().strip()}")
    return done.stdout


def export(
    repository: Path,
    tree: str,
    destination: Path,
    suffixes: tuple[str, ...],
    paths: Sequence[str] = (),
) -> None:
    """Write out the files of a git tree that have one of the suffixes: all of them, or none."""
    packed = git(repository, "archive", "--format=zip", "-0", tree, *paths)
    archive = zipfile.ZipFile(io.BytesIO(packed))
    destination.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=destination.parent) as scratch:
        wanted = [name for name in archive.namelist() if name.endswith(suffixes)]
        archive.extractall(f"{scratch}/files", wanted)
        if not destination.exists():  # another run may have been quicker
            Path(scratch, "files").rename(destination)


def clone_with(repository: str, commit: str, mirrors: Path | None, depth: int = 1) -> Path:
    """A clone of a project on GitHub that holds a commit. It is fetched if there are no mirrors."""
    clone = (mirrors or CACHE / "clones") / repository.replace("/", "+") / "repo"
    if not mirrors:
        clone.mkdir(parents=True, exist_ok=True)
        git(clone, "init", "--bare")
        git(clone, "fetch", f"--depth={depth}", f"https://github.com/{repository}", commit)
    return clone


def unpack_examples(examples: Examples, mirrors: Path | None) -> Path:
    name = examples.repository.replace("/", "+")
    folder = CACHE / "examples" / f"{name}-{examples.commit[:12]}"
    if not folder.exists():
        clone = clone_with(examples.repository, examples.commit, mirrors)
        export(clone, f"{examples.commit}:{examples.folder}", folder, (".py", ".ipynb"))
    return folder


def check(checkout: Path, folder: Path, targets: list[str], jobs: int | None) -> str:
    """The JSON report of the kcheck in `checkout`. A crash in a file is one of its findings."""
    command = [sys.executable, "-c", LAUNCHER, str(checkout), "check", "--isolated", "--no-cache"]
    command += ["--output-format=json", "--select=ALL"]  # a note shows only if it is selected
    command += [f"--target={target}" for target in targets]
    command += [f"--jobs={jobs}"] if jobs else []
    done = subprocess.run(command, cwd=folder, capture_output=True, encoding="utf-8")
    if not done.stdout:
        raise Failure(f"{done.stderr}the kcheck in {checkout} exited with {done.returncode}")
    return done.stdout


def check_commit(commit: str, folder: Path, targets: list[str], jobs: int | None) -> str:
    python = sys.implementation.cache_tag  # which decides what syntax can be read
    kept = CACHE / "findings" / commit / f"{folder.name},{','.join(targets)},{python}.json"
    if not kept.exists():
        checkout = CACHE / "commits" / commit
        if not (checkout / "kcheck").exists():
            export(ROOT, f"{commit}:kcheck", checkout / "kcheck", ("",))
        report = check(checkout, folder, targets, jobs)
        kept.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=kept.parent) as scratch:
            Path(scratch, "report").write_text(report, encoding="utf-8")
            Path(scratch, "report").replace(kept)
    return kept.read_text(encoding="utf-8")


def findings(diagnostics: Iterable[dict]) -> Iterator[Finding]:
    for found in diagnostics:
        yield Finding(*(found[key] or 0 for key in Finding._fields))


def differences(before: Iterable[Finding], after: Iterable[Finding]) -> Iterator[Difference]:
    """In order of place. Findings of one rule at one place are taken for the same, changed."""
    old, new = Counter(before), Counter(after)
    places: defaultdict[tuple, tuple[list[Finding], list[Finding]]] = defaultdict(lambda: ([], []))
    for side, unmatched in enumerate((old - new, new - old)):
        for found in sorted(unmatched.elements()):
            places[found.path, found.cell, found.line, found.column, found.rule][side].append(found)
    for place in sorted(places):
        yield from (Difference(*pair) for pair in zip_longest(*places[place]))


def print_comparison(name: str, before: dict, after: dict) -> bool:
    """Print how two JSON reports differ, and return whether their findings do."""
    old, new = ([d for d in r["diagnostics"] if d["rule"] != GAVE_UP] for r in (before, after))
    listed = list(differences(findings(old), findings(new)))
    kinds = Counter(difference.kind for difference in listed)
    counts = [f"{kinds[kind]} {kind}" for kind in ("added", "removed", "changed")]
    for key in ("files", "functions", "incomplete", "gave_up"):
        was, now = (report["summary"].get(key, 0) for report in (before, after))
        if was != now:
            counts.append(f"{key} {was} -> {now}")
    print(f"{name}: {len(new)} findings; {', '.join(counts)}")
    print("".join(f"{difference}\n" for difference in listed), end="", flush=True)
    return bool(listed)


def code_bases(options: argparse.Namespace) -> dict[str, Callable[[], Path]]:
    """The chosen code bases by name, each with the function that unpacks it."""
    pinned = {package: partial(corpus.unpack, package) for package in corpus.STANDARD}
    for name, examples in EXAMPLES.items():
        pinned[name] = partial(unpack_examples, examples, options.mirrors)
    chosen = {} if options.only or options.package else pinned
    for part in options.only:
        if not (matching := {name: unpack for name, unpack in pinned.items() if part in name}):
            raise Failure(f"no code base has {part!r} in its name: {', '.join(pinned)}")
        chosen |= matching
    return chosen | {package: partial(corpus.unpack, package) for package in options.package}


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    repeatable = partial(parser.add_argument, action="append", default=[])
    parser.add_argument("commit", help="the commit, branch or tag to compare with")
    repeatable("--only", metavar="NAME", help="take the pinned code with this in its name")
    repeatable("--package", metavar="NAME==VERSION", help="take this package, beside any --only")
    repeatable("--target", metavar="DSL==RELEASE", help=f"default: {' and '.join(TARGETS)}")
    parser.add_argument(
        "--mirrors", type=Path, metavar="FOLDER", help="holds git clones, as FOLDER/OWNER+NAME/repo"
    )
    parser.add_argument("--jobs", type=int, metavar="N", help="processes for kcheck to use")
    options = parser.parse_args()
    targets, differs = options.target or TARGETS, False
    try:
        commit = git(ROOT, "rev-parse", "--verify", f"{options.commit}^{{commit}}").decode().strip()
        for name, unpack in code_bases(options).items():
            folder = unpack()
            before = check_commit(commit, folder, targets, options.jobs)
            after = check(ROOT, folder, targets, options.jobs)
            differs |= print_comparison(name, json.loads(before), json.loads(after))
    except Failure as failure:
        parser.exit(2, f"{failure}\n")
    return int(differs)


if __name__ == "__main__":
    sys.exit(main())
