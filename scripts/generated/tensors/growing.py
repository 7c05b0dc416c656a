"""Grows programs inside the compiler's trace, so that each statement can suit the real types.

    python -m generated.tensors.growing FIRST_SEED COUNT       prints one `Program` a line, as JSON

Each is grown in a child process, since the compiler aborts on some.
"""

import json
import os
import random
import re
import sys
import warnings
from collections.abc import Callable, Iterator
from typing import Any

import cutlass
import cutlass.cute as cute

from .program import IMPORTS, PROLOGUE
from .statements import CONSTANTS, DTYPES, Seen, Tree, Writer

_MOST_STATEMENTS = 12


def _tree(numbers: Any) -> Tree:
    if isinstance(numbers, tuple):
        return tuple(map(_tree, numbers))
    return numbers if isinstance(numbers, int) else None


def _seen(value: Any) -> Seen:
    if isinstance(value, cute.Pointer):
        return Seen("Pointer", value.dtype.__name__, value.memspace.name, value.alignment)
    if isinstance(value, cute.Tensor):
        memory = _seen(value.iterator) if isinstance(value.iterator, cute.Pointer) else Seen("")
        element = value.element_type.__name__ if memory.kind else None
        return Seen("Tensor", element, *memory[2:4], _tree(value.shape), _tree(value.stride))
    if isinstance(value, cute.TensorSSA):
        return Seen("TensorSSA", value.dtype.__name__, shape=_tree(value.shape))
    if isinstance(value, cute.Layout):
        return Seen("Layout", shape=_tree(value.shape), stride=_tree(value.stride))
    if isinstance(value, cutlass.Numeric):
        return Seen("Scalar", type(value).__name__)
    return Seen(type(value).__name__)


def _input(chance: random.Random) -> str:
    rank = chance.choice((1, 2, 2, 2, 3))
    extents = ("32", "64", "64", "128", "cute.sym_int()", "cute.sym_int(divisibility=8)")
    shape = "".join(f"{chance.choice(extents)}, " for _ in range(rank))
    order = chance.choice(("", f", stride_order={tuple(chance.sample(range(rank), rank))}"))
    aligned = chance.choice(("", ", assumed_align=16", ", assumed_align=16"))
    return f"make_fake_compact_tensor(cutlass.{chance.choice(DTYPES)}, ({shape}){order}{aligned})"


@cute.kernel
def _kernel(a, b, n, body: cutlass.Constexpr):
    body(a, b, n)


@cute.jit
def _entry(a, b, n, body: cutlass.Constexpr):
    _kernel(a, b, n, body).launch(grid=(1, 1, 1), block=(32, 1, 1))


def _grow(seed: int, tell: Callable[..., None]) -> None:
    chance, names = random.Random(seed), dict(CONSTANTS)
    exec(IMPORTS, names)
    inputs = [_input(chance) for _ in "ab"]
    tell("inputs", inputs)

    def body(a: Any, b: Any, n: Any) -> None:
        names.update(a=a, b=b, n=n)
        exec("\n".join(PROLOGUE), names)
        types = {"a": _seen(a), "b": _seen(b)}
        for number in range(chance.randint(3, _MOST_STATEMENTS)):
            text, has_result = Writer(chance, types).statement()
            name = f"v{number}"
            tell("statement", f"{name} = {text}" if has_result else text)
            exec(f"{name} = {text}" if has_result else text, names)
            if has_result:
                types[name] = _seen(names[name])
                tell("type", name, types[name])

    try:
        cute.compile(_entry, *(eval(text, names) for text in inputs), cutlass.Int32(4), body)
        tell("objection", "")
    except Exception as error:
        text = re.sub(r"\x1b\[[0-9;]*m", "", str(error)).strip()
        tell("objection", text.partition("\n")[0][:240] or type(error).__name__)


def _events(seed: int) -> Iterator[list[Any]]:
    reading, writing = os.pipe()
    if (child := os.fork()) == 0:
        try:
            for stream in (1, 2):
                os.dup2(os.open(os.devnull, os.O_WRONLY), stream)
            _grow(seed, lambda *event: os.write(writing, f"{json.dumps(event)}\n".encode()))
        finally:
            os._exit(0)
    os.close(writing)
    with os.fdopen(reading) as events:
        yield from map(json.loads, events)
    os.waitpid(child, 0)


def main(first: int, count: int) -> None:
    warnings.simplefilter("ignore")
    cutlass.cutlass_dsl.CuTeDSL._get_dsl().envar.dryrun = True
    exec(IMPORTS, {})
    cute.compile(_entry, None, None, None, lambda *_: None)  # what every child would load
    for seed in range(first, first + count):
        program: dict[str, Any] = {"statements": [], "types": {}, "objection": "crash"}
        for kind, *data in _events(seed):
            if kind == "statement":
                program["statements"] += data
            elif kind == "type":
                program["types"][data[0]] = data[1]
            else:
                program[kind] = data[0]
        print(json.dumps(program), flush=True)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
