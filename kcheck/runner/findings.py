"""From what the analysis found to what is reported."""

import os
from collections.abc import Iterable
from functools import cache

from kcheck.diagnostics.model import Diagnostic, Severity, Span
from kcheck.runner import suppressions
from kcheck.runner.cache import Cache
from kcheck.runner.suppressions import Suppression
from kcheck.settings.resolver import Resolver
from kcheck.settings.selection import ALWAYS_SELECTED, RuleSeverities
from kcheck.source.files import Sources

_RANK = {"error": 0, "warning": 1, "note": 2}


def rule_severities(store: Cache) -> RuleSeverities:
    """Kept in the cache, because loading the rules would be much of a warm run."""

    def load() -> dict[str, Severity]:
        from kcheck.catalog import RULES

        mildest_first = sorted(RULES, key=lambda rule: -_RANK[rule.severity])
        return {rule.name: rule.severity for rule in mildest_first}

    return store.derived("", load, dict)


def merge(found: Iterable[Diagnostic]) -> list[Diagnostic]:
    """Each finding once, with the one to prefer first among those of one rule and place."""
    return sorted(dict.fromkeys(found), key=_order)


def _order(found: Diagnostic) -> tuple[object, ...]:
    place = (found.path, found.span.cell or 0, *found.span[1:5])
    return (*place, found.rule, _RANK[found.severity])


def sift(
    found: list[Diagnostic],
    checked: frozenset[str],
    settings: Resolver,
    sources: Sources,
    store: Cache,
) -> list[Diagnostic]:
    """Keep one report per fault, if it concerns a checked file and is selected and unsuppressed."""

    @cache
    def comments(path: str) -> list[Suppression]:
        source = sources.read(path)
        if source is None or suppressions.MARK not in source.data:
            return []
        sources.release()
        return store.derived(
            path, lambda: suppressions.read_suppressions(source), suppressions.decode
        )

    used: set[Suppression] = set()
    shown: dict[tuple[str, Span], Diagnostic] = {}

    def consider(one: Diagnostic) -> None:
        home = one.path
        if home not in checked:
            home = next((span.path for span, _ in one.labels if span.path in checked), "")
            if not home or settings.excludes(one.path):
                return
        covering = [comment for comment in comments(one.path) if comment.covers(one)]
        used.update(covering)
        folder = os.path.dirname(home)
        if covering or settings.config(folder).ignores(one.path, one.rule):
            return
        selection = settings.selection(folder)
        if selected := selection.apply(one, settings.rules() if selection.severity else {}):
            shown.setdefault((one.rule, one.span), selected)

    for one in found:
        consider(one)
    # Where the analysis stopped short, a comment may well be needed.
    unsure = {one.path for one in found if one.rule in ALWAYS_SELECTED}
    for path in sorted(checked - unsure):
        if settings.selection(os.path.dirname(path)).shows("unused-suppression", "warning"):
            for comment in comments(path):
                if comment not in used and comment.rule != "unused-suppression":
                    consider(comment.unused(settings.rules()))
    return sorted(shown.values(), key=_order)
