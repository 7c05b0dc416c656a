"""Reproduce the accuracy figures: fixtures, mutants, shipped faults and published packages.

Runs `kcheck check` as a user does. No compiler is needed, since its verdicts are recorded; the
first run downloads the corpus. For generated kernels see differential.py.
"""

import argparse
import json
import subprocess
import sys
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import corpus
import fixture_set
import history
import mutants
from compare import Failure
from mutants import Found

from kcheck.dialects.registry import KNOWN

PARTS = ("fixtures", "buffers", "mutants", "protocols", "history", "corpus", "unseen")
LABELS = mutants.ROWS.with_name("labels.jsonl")
"""A model's judgement of each finding in the published packages."""
_LABELS = ("lacking", "real", "false", "undecided", "unread")
_OF_RELEASE = ("unknown-api", "unknown-keyword")
"""These rules come from the tables of the target release, so their findings need no label."""


class Trial(NamedTuple):
    group: str
    name: str
    faulty: bool
    caught: bool
    alarms: list[Found]
    """Findings that are not due."""


def check(paths: Iterable[str], targets: Iterable[str], folder: Path) -> dict[str, Any]:
    command = [sys.executable, "-m", "kcheck", "check", "--isolated", "--no-cache"]
    command += ["--output-format", "json", *(f"--target={target}" for target in targets), *paths]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    if done.returncode not in (0, 1) or not done.stdout:
        listed = json.loads(done.stdout)["diagnostics"] if done.stdout else []
        crashes = [f"{d['path']}: {d['message']}" for d in listed if d["rule"] == "internal-error"]
        sys.exit("\n".join([*crashes, f"{done.stderr}kcheck exited with {done.returncode}"]))
    report = json.loads(done.stdout)
    report["diagnostics"] = [d for d in report["diagnostics"] if d["severity"] != "note"]
    return report


def lint(paths: list[str], target: str, folder: Path) -> list[Found]:
    return [
        (d["path"], d["line"], d["rule"]) for d in check(paths, [target], folder)["diagnostics"]
    ]


def fixture_trials(every: int) -> Iterator[Trial]:
    """One for each fixture on each release whose verdict tells what is due."""
    for dialect, known in KNOWN.items():
        root, record = fixture_set.ROOT / dialect, fixture_set.load(dialect)
        batches = defaultdict(list)
        for fixture in fixture_set.find(dialect)[::every]:
            for release in (verdicts := record.get(fixture.name, {})):
                if (faulty := fixture.is_faulty(release, verdicts)) is not None:
                    batches[release].append((fixture, faulty))
        for release in sorted(batches, key=fixture_set.number):
            target = f"{dialect}=={fixture_set.nearest(release, known)}"
            found = lint([str(fixture.path) for fixture, _ in batches[release]], target, root)
            for fixture, faulty in batches[release]:
                files, marks = set(fixture.files), fixture.marks() if faulty else ()
                own = [one for one in found if root / one[0] in files]
                due = [o for o in own if o[2] == fixture.rule and (str(root / o[0]), o[1]) in marks]
                alarms = [one for one in own if one not in due]
                yield Trial(f"{dialect} {release}", fixture.name, faulty, bool(due), alarms)


def print_buffer_checks() -> None:
    """kcheck beside TileLang's `VerifyBufferInit`, on the fixtures that TileLang compiles."""
    release, record = KNOWN["tilelang"][-1], fixture_set.load("tilelang")
    outcomes = {
        fixture: record[fixture.name][release]["outcome"]
        for fixture in fixture_set.find("tilelang")
        if fixture.rule == "uninitialized-read"
    }
    fixtures = [fixture for fixture, outcome in outcomes.items() if outcome != "error"]
    root = fixture_set.ROOT / "tilelang"
    found = lint([str(fixture.path) for fixture in fixtures], f"tilelang=={release}", root)
    reported = {root / path for path, _, rule in found if rule == "uninitialized-read"}
    checks = {
        "`VerifyBufferInit`": {f for f in fixtures if outcomes[f] == "warning"},
        "kcheck": {f for f in fixtures if not reported.isdisjoint(f.files)},
    }
    bad = {fixture for fixture in fixtures if fixture.bad}
    rows: list[list[object]] = []
    for name, flagged in checks.items():
        for fixture in sorted(flagged ^ bad):
            print(f"{name} {'misses' if fixture.bad else 'falsely reports'} {fixture.name}")
        alarms = f"{len(flagged - bad)} of {len(fixtures) - len(bad)}"
        rows.append([name, f"{len(flagged & bad)} of {len(bad)}", alarms])
    print_table([f"TileLang {release}", "Faults caught", "False alarms"], rows)


def mutant_trials(rows: Path, every: int) -> Iterator[Trial]:
    for mutant, added in mutants.judge(mutants.load(rows)[::every], lint):
        name = f"{mutant['id']} ({mutant['file']}:{mutant['edits'][0]['line']})"
        faulty = rows == mutants.PROTOCOL_ROWS or mutant["verdict"] == "rejected"
        yield Trial(mutant["operator"], name, faulty, faulty and bool(added), added * (not faulty))


def history_trials(every: int, mirrors: Path | None) -> Iterator[Trial]:
    for row in history.load()[::every]:
        name = f"{row['repo']}@{row['fix'][:8]}: {row['what']}"
        yield Trial(row["kind"], name, True, history.is_caught(row, check, mirrors), [])


def print_table(header: list[str], rows: list[list[object]]) -> None:
    for row in (header, ["---"] * len(header), *rows):
        print(f"| {' | '.join(map(str, row))} |")
    print()


def print_trials(title: str, trials: Iterable[Trial]) -> None:
    groups: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for trial in trials:
        tally = groups[trial.group]
        tally.update(faults=int(trial.faulty), caught=int(trial.caught))
        tally.update(sound=int(not trial.faulty), alarms=int(bool(trial.alarms) > trial.faulty))
        if trial.faulty and not trial.caught:
            print(f"missed: {trial.name} [{trial.group}]")
        for path, line, rule in trial.alarms:
            print(f"not due: {trial.name} [{trial.group}]: {rule} at {path}:{line}")
    tallies = [*groups.items(), ("total", sum(groups.values(), Counter()))]
    print_table(
        [title, "Faults caught", "False alarms"],
        [
            [group, f"{t['caught']} of {t['faults']}", f"{t['alarms']} of {t['sound']}"]
            for group, t in tallies
        ],
    )


def print_corpus(packages: Iterable[str]) -> None:
    targets = [f"{dialect}=={known[-1]}" for dialect, known in KNOWN.items()]
    columns = ("files", "functions", "incomplete", "error", "warning", *_LABELS)
    rows = map(json.loads, LABELS.read_text("utf-8").splitlines())
    labels = {(r["package"], r["path"], r["line"], r["rule"]): r["label"] for r in rows}
    tallies = {}
    for package in packages:
        report = check(["."], targets, corpus.unpack(package))
        tally = tallies[package] = Counter({key: report["summary"][key] for key in columns[:3]})
        for d in report["diagnostics"]:
            default = "lacking" if d["rule"] in _OF_RELEASE else "unread"
            label = labels.get((package, d["path"], d["line"], d["rule"]), default)
            tally.update((d["severity"], label))
            place = f"{package}: {d['path']}:{d['line']}"
            print(f"{place}: {d['severity']}[{d['rule']}] {d['message']} ({label})")
    tallies["total"] = sum(tallies.values(), Counter())
    header = ["Package", "Files", "DSL functions", "Incomplete", "Errors", "Warnings"]
    print_table(
        [*header, *map(str.capitalize, _LABELS)],
        [[name, *(f"{tally[key]:,}" for key in columns)] for name, tally in tallies.items()],
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(PARTS)}; default: all")
    parser.add_argument(
        "--every",
        type=int,
        default=1,
        metavar="N",
        help="take only every Nth fixture, mutant and fault",
    )
    parser.add_argument(
        "--package", action="append", metavar="NAME==VERSION", help="in place of the corpus"
    )
    parser.add_argument(
        "--mirrors", type=Path, metavar="FOLDER", help="holds git clones, as FOLDER/OWNER+NAME/repo"
    )
    options = parser.parse_args()
    parts = options.parts or PARTS
    if unknown := sorted(set(parts) - set(PARTS)):
        parser.error(f"no part is named {unknown[0]}: choose from {', '.join(PARTS)}")
    if options.every < 1:
        parser.error("--every must be at least 1")
    if "fixtures" in parts:
        print_trials("Fixtures on", fixture_trials(options.every))
    if "buffers" in parts:
        print_buffer_checks()
    if "mutants" in parts:
        print_trials("Mutants by edit", mutant_trials(mutants.ROWS, options.every))
    if "protocols" in parts:
        print_trials("Steps deleted", mutant_trials(mutants.PROTOCOL_ROWS, options.every))
    if "history" in parts:
        try:
            print_trials("Shipped faults", history_trials(options.every, options.mirrors))
        except Failure as failure:
            sys.exit(str(failure))
    if "corpus" in parts:
        print_corpus(options.package or corpus.STANDARD)
    if "unseen" in parts:
        print_corpus(corpus.UNSEEN)


if __name__ == "__main__":
    main()
