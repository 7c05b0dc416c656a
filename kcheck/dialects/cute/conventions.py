"""Guesses from the names of parameters, fields and functions. A local's name never counts.

A finding that rests on one has a doubt that says so, and none hides a finding.
"""

import re


def needs_no_key(name: str) -> bool:
    """Whether it sounds like a stream or a device, on which a compiled kernel does not depend."""
    return bool(re.search(r"(?:^|_)(?:stream|device|dev)(?:$|_)", name))


def is_whole_key(name: str) -> bool:
    """Whether it sounds like a key that the caller has made from the other arguments."""
    return bool(re.search(r"(?:^|_)(?:key|signature|sig|name|tag|id)$", name))


def describes(name: str, aspect: str) -> bool:
    """Whether it sounds like the `shape`, the `dtype` or the `stride` of a tensor."""
    words = {"dtype": "type", "stride": "stride|major|layout|trans"}
    return bool(re.search(words.get(aspect, aspect), name.lower()))


def goes_with(name: str, other: str) -> bool:
    """Whether two parameters sound as if they are given together, as `has_bias` and `bias` do."""
    return not set(name.lower().split("_")).isdisjoint(other.lower().split("_"))


def is_stream(parameter: str) -> bool:
    return bool(re.fullmatch(r"(?:(?:cu|cuda|cur|current|launch)_?)?stream", parameter))


def concerns_dependent_launch(name: str) -> bool:
    """Whether a function sounds as if it waits for the previous kernel."""
    return bool(re.search(r"pdl|grid_?dep|dependen|gdc", name, re.IGNORECASE))


def is_type(name: str) -> bool:
    """Whether something that is called sounds like a type, so that the call converts a value."""
    return name.lower().endswith("type")
