"""The names of the language's functions."""

import re

_LANGUAGE = re.compile(r"tilelang\.(?:\w+\.)?language\.(?:kernel\.)?(\w+)")


def short_name(dotted: str) -> str:
    """`copy` for the `T.copy` of any dialect, and nothing for what is not in the language."""
    if dotted == "tilelang.jit.prim_func":
        return "prim_func"
    found = _LANGUAGE.fullmatch(dotted)
    return found[1] if found else ""
