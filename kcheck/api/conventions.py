"""Guesses from how projects name things. Each can lower a finding to a note, and none hides one.

They apply to parameters, attributes and imports whose definitions are out of sight.
"""

import re

from kcheck.api.library import Library

_VERSION = r"(?<!compute_)(?<!sm_)(?<!arch_)(?<!con)version"


def tells_release(name: str, library: Library) -> bool:
    """Whether a name suggests a value that depends on the release, as `is_old_api` does."""
    words = "|".join((_VERSION, r"(?:^|_)api(?:_|$)", library.package, *library.release_words))
    return bool(re.match(rf"(?!.*(?:available|installed|type)).*(?:{words})", name, re.IGNORECASE))


def refuses(name: str) -> bool:
    """Whether a function's or decorator's name suggests that it stops where a condition fails."""
    return bool(re.search("require|check|ensure|assert|skip|xfail", name))
