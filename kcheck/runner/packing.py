"""The results of a file's entry points as one compressed text, which is seldom read.

Each has a bit for every key that it depends on, in the order of the file's keys.
"""

import json
import zlib
from base64 import b64decode, b64encode
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress

from kcheck.options import Traced
from kcheck.runner.encoding import decode_traced, encode_traced
from kcheck.runner.moving import Lost, Mover


def pack(results: Iterable[Traced], keys: Sequence[str]) -> str:
    bits = {key: 1 << position for position, key in enumerate(keys)}
    rows = [
        (f"{sum(map(bits.__getitem__, set(t.depends_on))):x}", encode_traced(t)) for t in results
    ]
    return b64encode(zlib.compress(json.dumps(rows).encode())).decode() if rows else ""


def unpack(packed: str, keys: Sequence[str], broken: set[str], mover: Mover) -> Iterator[Traced]:
    """Those that depend on nothing that is `broken`, in their new places."""
    of_broken = sum(1 << position for position, key in enumerate(keys) if key in broken)
    for digits, value in json.loads(zlib.decompress(b64decode(packed))):
        if not (read := int(digits, 16)) & of_broken:
            own = (key for key, bit in zip(keys, f"{read:b}"[::-1], strict=False) if bit == "1")
            with suppress(Lost):
                yield mover.traced(decode_traced(value))._replace(depends_on=tuple(own))
