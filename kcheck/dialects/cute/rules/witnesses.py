"""What a finding says about the sizes in its example."""

from typing import Any

from kcheck.device.witnesses import Witness
from kcheck.engine.values import Sym
from kcheck.rules.doubts import Doubt

_RAGGED = Doubt("warning", "it takes a size that does not divide evenly, which callers may avoid")
_SAMPLED = Doubt("warning", "it shows for each of several sizes that were tried")


def doubts_of(witness: Witness[Any]) -> list[Doubt]:
    return [_RAGGED] if witness.is_ragged else [_SAMPLED] if witness.sizes else []


def sizes_of(witness: Witness[Any]) -> list[str]:
    named = [
        f"`{s.spelling}` is {n:,}" for s, n in witness.sizes.items() if type(s) is Sym and s.text
    ]
    return [f"in this example {' and '.join(named)}"] if named else []
