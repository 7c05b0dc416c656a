"""Bad usage and bad configuration."""

from collections.abc import Iterable


class UsageError(ValueError):
    """The message is one line for the user, and the exit status is 2."""


def unknown(kind: str, word: str, known: Iterable[str], otherwise: str = "") -> UsageError:
    """The error for a word that is not among `known`, with the nearest one as a suggestion."""
    from kcheck.support.spelling import suggestions

    choices = sorted(known)
    completions = [choice for choice in choices if word and choice.startswith(word)]
    if meant := suggestions(word, choices) or completions:
        return UsageError(f"unknown {kind} `{word}`; did you mean `{meant[0]}`?")
    return UsageError(f"unknown {kind} `{word}`; {otherwise or 'expected ' + ', '.join(choices)}")
