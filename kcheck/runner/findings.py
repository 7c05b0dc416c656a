"""From what the analysis found to what is reported."""

import os
from collections.abc import Iterable
from functools import cache, partial

from kcheck.diagnostics.model import Diagnostic, Severity, Span
from kcheck.runner import suppressions
from kcheck.runner.cache import Cache
from kcheck.runner.suppressions import Suppression, Suppressions
from kcheck.settings.resolver import Resolver
from kcheck.settings.selection import UNCHECKED_CODE, RuleSeverities
from kcheck.source.files import Sources

_RANK = {"error": 0, "warning": 1, "note": 2}


def rule_severities(store: Cache) -> RuleSeverities:
    """Kept in the cache, because loading the rules would be much of a warm run."""

    def load() -> dict[str, Severity]:
        from kcheck.catalog import RULES

        mildest_first = sorted(RULES, key=lambda rule: -_RANK[rule.severity])
        return {rule.name: rule.severity for rule in mildest_first}

    return store.derived("", load, dict)


class Coverage:
    """What a run would have reported, had it been there."""

    def __init__(
        self, found: list[Diagnostic], checked: frozenset[str], settings: Resolver
    ) -> None:
        self.checked = checked
        self.found = found
        """Before selection, suppressions and the baseline."""
        self._settings = settings
        self._cut_short = {one.path for one in found if one.rule in UNCHECKED_CODE}
        self._notes = {(n.path, n.function or "", n.rule) for n in found if n.severity == "note"}

    def would_show(self, path: str, function: str, rule: str) -> bool:
        if path not in self.checked or path in self._cut_short:
            return False
        is_note = (path, function, rule) in self._notes
        selection = self._settings.selection(os.path.dirname(path))
        return selection.shows(rule, "note" if is_note else "warning")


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
    def comments(path: str) -> Suppressions:
        source = sources.read(path)
        if source is None or suppressions.MARK not in source.data:
            return Suppressions()
        sources.release()
        read = partial(suppressions.read_suppressions, source)
        return Suppressions(store.derived(path, read, suppressions.decode))

    used: set[Suppression] = set()
    shown: dict[tuple[str, Span], Diagnostic] = {}

    def consider(one: Diagnostic) -> None:
        home = one.path
        if home not in checked:
            home = next((span.path for span, _ in one.labels if span.path in checked), "")
            if not home or settings.excludes(one.path):
                return
        covering = comments(one.path).covering(one.span, one.rule)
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
    unsure = {one.path for one in found if one.rule in UNCHECKED_CODE}
    for path in sorted(checked - unsure):
        if settings.selection(os.path.dirname(path)).shows("unused-suppression", "warning"):
            for comment in comments(path).comments:
                if comment not in used and comment.rule != "unused-suppression":
                    consider(comment.unused(settings.rules()))
    return sorted(shown.values(), key=_order)
