"""Finds the words that a misspelt one was meant to be."""

from collections.abc import Iterable

_SLIP = 0.85
_ALIKE = 0.74


def is_slip(word: str, candidates: Iterable[str]) -> bool:
    """Whether a word is a slip of the hand away from one of the candidates."""
    return any(score >= _SLIP for score, _ in _scored(word, candidates))


def suggestions(word: str, candidates: Iterable[str]) -> list[str]:
    """The likeliest candidate, and a second that comes near it."""
    ranked = sorted(
        (-score, sum(map(str.__ne__, word, candidate)), candidate)
        for score, candidate in _scored(word, candidates)
        if score >= _ALIKE
    )
    margin = 0.08 if ranked and -ranked[0][0] < 0.95 else -1
    near = [entry for entry in ranked[1:2] if entry[0] <= ranked[0][0] + margin]
    return [candidate for _, _, candidate in ranked[:1] + near]


def _scored(word: str, candidates: Iterable[str]) -> Iterable[tuple[float, str]]:
    from difflib import SequenceMatcher

    matcher = SequenceMatcher(b=_plain(word), autojunk=False)
    for candidate in candidates:
        if candidate == word or (candidate.startswith("_") and not word.startswith("_")):
            continue
        matcher.set_seq1(_plain(candidate))
        if matcher.real_quick_ratio() < 0.6 or (ceiling := matcher.quick_ratio()) < 0.6:
            continue
        score = matcher.ratio()
        one_wrong = len(word) == len(candidate) > 4 and sum(map(str.__ne__, word, candidate)) == 1
        if ceiling == 1 and score >= 0.7:  # the same letters in another order
            score = max(score, 0.97)
        elif one_wrong or candidate.endswith(f"_{word}"):
            score = max(score, _SLIP)
        yield score, candidate


def _plain(word: str) -> str:
    return word.lower().replace("_", "").replace("-", "")
