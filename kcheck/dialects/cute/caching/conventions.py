"""Guesses from how host code names its parameters and fields. A local's name never counts.

Each can lower a finding to a note, and none hides one.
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
