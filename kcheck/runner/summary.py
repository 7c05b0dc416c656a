"""What a run analysed, for which releases, and where it gave up."""

import os
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping

from kcheck.diagnostics.model import GAVE_UP, Summary
from kcheck.dialects.registry import DIALECTS
from kcheck.options import Outcome
from kcheck.releases import ranges
from kcheck.settings.resolver import Resolver


def summarise(files: int, outcomes: Mapping[str, Outcome], settings: Resolver) -> Summary:
    folders, releases = defaultdict[str, list[str]](list), []
    for name, dialect in DIALECTS.items():
        using = {os.path.dirname(path) for path, o in outcomes.items() if name in o.dialects}
        choices = {folder: settings.choice(folder, name) for folder in sorted(using)}
        for folder, target in _outermost({f: str(choice) for f, choice in choices.items()}):
            folders[target].append(folder)
        if used := {release for choice in choices.values() for release in choice.target.releases}:
            releases.append(f"{dialect.title} {ranges(dialect.releases, used)}")
    places = {d.span for o in outcomes.values() for d in o.diagnostics if d.rule == GAVE_UP}
    counts = Counter(sorted(span.path for span in places))
    return Summary(
        files,
        sum(outcome.functions for outcome in outcomes.values()),
        sum(outcome.incomplete for outcome in outcomes.values()),
        tuple(sorted(folders)),
        len(places),
        tuple(path for path, _ in counts.most_common()),
        tuple(releases),
        tuple(tuple(folders[target]) for target in sorted(folders)),
    )


def _outermost(targets: Mapping[str, str], around: str = "") -> Iterator[tuple[str, str]]:
    """Few folders that tell the target of each, given the target of the folder `around` them."""
    if not targets:
        return
    top = os.path.commonpath(list(targets))
    alike = set(targets.values())
    own = alike.pop() if len(alike) == 1 else targets.get(top, around)
    if own != around:
        yield top, own
    if alike:
        below = defaultdict[str, dict[str, str]](dict)
        for folder in targets.keys() - {top}:
            below[os.path.relpath(folder, top).split(os.sep)[0]][folder] = targets[folder]
        for child in sorted(below):
            yield from _outermost(below[child], own)
