"""Bad usage and bad configuration."""

from collections.abc import Iterable


class UsageError(ValueError):
    """The message is one line for the user, and the exit status is 2."""


def unknown(kind: str, word: str, known: Iterable[str], otherwise: str = "") -> UsageError:
    """The error for a word that is not among `known`, with the nearest one as a suggestion."""
    from difflib import get_close_matches

    choices = sorted(known)
    folded = {choice.lower(): choice for choice in choices}
    close = get_close_matches(word.lower().replace("_", "-"), folded, n=1)
    if close:
        return UsageError(f"unknown {kind} `{word}`; did you mean `{folded[close[0]]}`?")
    return UsageError(f"unknown {kind} `{word}`; {otherwise or 'expected ' + ', '.join(choices)}")
