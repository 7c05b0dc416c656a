"""Finds the word that a misspelt one was meant to be."""

from collections.abc import Iterable


def closest(word: str, candidates: Iterable[str], loose: bool = False) -> str | None:
    """The candidate that is a slip of the hand away; if `loose`, also one that is merely alike."""
    from difflib import SequenceMatcher

    matcher = SequenceMatcher(b=_plain(word), autojunk=False)
    threshold = 0.74 if loose else 0.85
    ranked = []
    for candidate in candidates:
        if candidate == word or (candidate.startswith("_") and not word.startswith("_")):
            continue
        matcher.set_seq1(_plain(candidate))
        if matcher.real_quick_ratio() < 0.6 or (ceiling := matcher.quick_ratio()) < 0.6:
            continue
        score = matcher.ratio()
        if ceiling == 1 and score >= 0.7:  # the same letters in another order
            score = max(score, 0.95)
        elif (
            len(word) > 4
            and len(word) == len(candidate)
            and sum(map(str.__ne__, word, candidate)) == 1
        ):
            score = max(score, threshold)
        if score >= threshold:
            ranked.append((-score, sum(map(str.__ne__, word, candidate)), candidate))
    return min(ranked)[2] if ranked else None


def _plain(word: str) -> str:
    return word.lower().replace("_", "").replace("-", "")
