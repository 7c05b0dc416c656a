"""Which inputs a cache's key is found to omit. The first line of each case lists them.

A question mark there means that the finding is a note.
"""

from textwrap import dedent

import pytest

from kcheck.analysis.analyzer import Analyzer
from kcheck.options import Options
from kcheck.source.files import Sources

KERNELS = """\
import cutlass
import cutlass.cute as cute

@cute.jit
def entry(x: cute.Tensor, flag: cutlass.Constexpr, scale: cutlass.Float32 = 1.0):
    pass

class Norm:
    def __init__(self, *settings):
        self.settings = settings

    @cute.jit
    def __call__(self, x: cute.Tensor, flag: cutlass.Constexpr = False):
        pass
"""
HEAD = """\
import cutlass.cute as cute
from elsewhere import convert, zeros
from kernels import Norm, entry
CACHE = {}
"""

CASES = {
    "setdefault": """flag
        def get(x, flag):
            return CACHE.setdefault(x.dtype, cute.compile(entry, x, flag))
    """,
    "an argument for which the constructor accepts one value": """tile
        class Paged(Norm):
            def __init__(self, page, tile, block=128):
                if page != block:
                    raise ValueError
                self.settings = page, tile

        def get(x, page, tile):
            if x.dtype not in CACHE:
                CACHE[x.dtype] = cute.compile(Paged(page, tile), x)
    """,
    "the identity of an argument": """
        def get(x, flag):
            key = x.data_ptr()
            if key not in CACHE:
                CACHE[key] = cute.compile(entry, x, flag)
    """,
    "an identity among other things": """flag
        def get(x, n, flag):
            key = id(x), n
            if key not in CACHE:
                CACHE[key] = cute.compile(entry, x, flag)
    """,
    "try": """flag
        def get(x, flag, scale):
            try:
                return CACHE[x.dtype]
            except KeyError:
                made = cute.compile(entry, x, flag=flag, scale=scale)
                CACHE[x.dtype] = made
                return made
    """,
    "an argument of a kernel object's call": """flag
        def get(x, n, flag):
            if n not in CACHE:
                norm = Norm(n)
                CACHE[n] = cute.compile(norm, x, flag)
    """,
    "a list of arguments": """flag
        def get(x, n, flag):
            if n not in CACHE:
                arguments = [Norm(n), x, flag]
                CACHE[n] = cute.compile(*arguments)
    """,
    "a helper that compiles": """flag
        def make(x, flag, scale):
            return cute.compile(entry, x, flag, scale)

        def get(x, flag, scale):
            if x.dtype not in CACHE:
                CACHE[x.dtype] = make(x, flag, scale)
    """,
    "a closure": """flag
        def get(x, n, flag):
            @cute.jit
            def run(x):
                entry(x, (n, flag))

            if n not in CACHE:
                CACHE[n] = cute.compile(run, x)
    """,
    "another extent": """x.shape[1]
        def get(x):
            rows, columns = x.shape
            key = (x.dtype, rows)
            if key not in CACHE:
                CACHE[key] = cute.compile(Norm(columns), x)
    """,
    "a type": """x.dtype
        def get(x):
            if x.shape not in CACHE:
                CACHE[x.shape] = cute.compile(Norm(x.dtype, x.shape[1]), x)
    """,
    "a check that leaves many values": """n
        def get(x, n):
            assert n % 8 == 0 and n is not None
            if x.dtype not in CACHE:
                CACHE[x.dtype] = cute.compile(Norm(n), x)
    """,
    "a check that leaves one": """
        def get(x, n):
            if n != x.shape[1]:
                raise ValueError
            if x.shape not in CACHE:
                CACHE[x.shape] = cute.compile(Norm(n), x)
    """,
    "one slot": """flag
        class Op:
            compiled, width = None, 8

            def run(self, x, flag):
                if self.compiled is None:
                    self.compiled = cute.compile(Norm(self.width), x, flag)
    """,
    "one slot that is always refilled": """
        class Op:
            def prepare(self, x, flag):
                self.compiled = cute.compile(entry, x, flag)
    """,
    "a cache that instances share": """self.flag
        class Op:
            cache = {}

            def __init__(self, n, flag):
                self.n = n
                self.flag = flag
                self.half = n // 2

            def run(self, x):
                if self.n not in self.cache:
                    self.cache[self.n] = cute.compile(Norm(self.half), x, self.flag)
    """,
    "a key that grows": """
        def get(x, n, flag):
            key = (n,)
            key += (bool(flag),)
            if key not in CACHE:
                CACHE[key] = cute.compile(Norm(n), x, flag)
    """,
    "the setting that an option comes to": """
        def get(x, n, flag):
            effective = n > 1 if flag is None else flag
            if (n, effective) not in CACHE:
                CACHE[n, effective] = cute.compile(Norm(n, flag), x)
    """,
    "a name that is used again for another kernel": """
        def get(x, n, flag):
            if n not in CACHE:
                width = n * 2
                CACHE[n] = cute.compile(Norm(width), x)
            if flag:
                width = 1
    """,
    "a test that leads away before the cache": """
        def get(x, n, scale):
            if scale <= 0:
                norm = Norm(scale)
                return norm
            if n not in CACHE:
                if n > 64:
                    norm = Norm(1)
                else:
                    norm = Norm(2)
                CACHE[n] = cute.compile(norm, x)
    """,
    "a cache for each value": """
        def get(x, n, flag):
            cache = CACHE.setdefault(flag, {})
            if n not in cache:
                cache[n] = cute.compile(Norm(n), x, flag)
    """,
    "the caller's key": """flag?
        def get(key, x, flag):
            if key not in CACHE:
                CACHE[key] = cute.compile(entry, x, flag)
    """,
    "the caller's cache": """
        def get(cache, x, flag):
            if x.dtype not in cache:
                cache[x.dtype] = cute.compile(entry, x, flag)
    """,
    "callers derive it from the key": """
        def get(x, dtype, width):
            if dtype not in CACHE:
                CACHE[dtype] = cute.compile(Norm(width), x)

        def run(x):
            get(x, x.dtype, 128 // x.element_size())
    """,
    "a caller passes its own input": """flag
        def get(x, dtype, flag):
            if dtype not in CACHE:
                CACHE[dtype] = cute.compile(entry, x, flag)

        def run(x, causal):
            get(x, x.dtype, causal)
    """,
    "a caller tries both values": """flag
        def get(x, dtype, flag):
            if dtype not in CACHE:
                CACHE[dtype] = cute.compile(entry, x, flag)

        def warm_up(x):
            for flag in (False, True):
                get(x, x.dtype, flag)
    """,
    "a parameter that sounds like a device": """device_id?
        def get(x, n, device_id):
            if n not in CACHE:
                CACHE[n] = cute.compile(Norm(n, device_id), x)
    """,
    "a device by its type": """
        import torch

        def get(x, n, where: torch.device):
            if n not in CACHE:
                CACHE[n] = cute.compile(Norm(n, where, x.device), x)
    """,
    "a local that sounds like a stream": """flag
        def get(x, n, flag):
            stream = flag
            if n not in CACHE:
                CACHE[n] = cute.compile(Norm(n), x, stream)
    """,
    "a local that sounds like the input": """flag
        def get(x, n, flag):
            flag_used = flag and n > 1
            if (n, flag_used) not in CACHE:
                CACHE[n, flag_used] = cute.compile(Norm(n), x, flag)
    """,
    "compile under another name": """flag
        from cutlass.cute import compile as build

        def get(x, n, flag):
            if n not in CACHE: CACHE[n] = build(Norm(n), x, flag)
    """,
    "an import in the function around": """flag
        def factory():
            import cutlass.cute as dsl

            def get(x, n, flag):
                if (made := CACHE.get(key := (n,))) is None:
                    made = CACHE[key] = dsl.compile(Norm(n), x, flag)
    """,
    "a parameter of the function around": """
        def factory(cute):
            def get(x, n, flag):
                if n not in CACHE:
                    CACHE[n] = cute.compile(Norm(n), x, flag)
    """,
    "a helper's helper": """flag
        def make(x, flag):
            return cute.compile(entry, x, flag)

        def prepare(x, flag):
            return make(x, flag)

        def get(x, flag):
            if x.dtype not in CACHE:
                CACHE[x.dtype] = prepare(x, flag)
    """,
    "a value that a function computes from the flag": """flag
        def tile_for(n, flag):
            return 64 if flag and n > 128 else 128

        def get(x, n, flag):
            tile = tile_for(n, flag)
            if tile not in CACHE:
                CACHE[tile] = cute.compile(Norm(tile, flag), x)
    """,
    "a function that makes the key": """
        def key_for(n, *rest, **options):
            return ("norm", n // 8, *rest) + tuple(sorted(options.items()))

        def get(x, n, flag, mode):
            key = key_for(n, flag, mode=mode)
            if key not in CACHE:
                CACHE[key] = cute.compile(Norm(n, mode), x, flag)
    """,
    "a function of the flag alone": """
        def tile_for(flag):
            return 64 if flag else 128

        def get(x, flag):
            tile = tile_for(flag)
            if tile not in CACHE:
                CACHE[tile] = cute.compile(Norm(tile), x, flag)
    """,
    "two results of one choice": """
        def tiles_for(n, flag):
            return (64, 32) if flag and n > 128 else (128, 64)

        def get(x, n, flag):
            rows, columns = tiles_for(n, flag)
            if rows not in CACHE:
                CACHE[rows] = cute.compile(Norm(rows, columns), x)
    """,
    "a configuration chosen from a record of the inputs": """flag
        import dataclasses

        @dataclasses.dataclass
        class Inputs:
            n: int
            flag: bool

        def choose(inputs):
            if inputs.flag and inputs.n > 128:
                return 64
            return 128

        def configure(**given):
            inputs = Inputs(n=given["n"], flag=given["flag"])
            return choose(inputs), inputs

        def get(x, n, flag):
            tile, _ = configure(n=n, flag=flag)
            if (n, tile) not in CACHE:
                CACHE[n, tile] = cute.compile(Norm(n, tile), x, flag)
    """,
    "a leading dimension chosen from the strides": """x.stride
        def convert(t):
            leading = 0 if t.stride(0) == 1 else 1
            return cute.runtime.from_dlpack(t).mark_layout_dynamic(leading_dim=leading)

        def get(x):
            if x.dtype not in CACHE:
                CACHE[x.dtype] = cute.compile(Norm(), convert(x))
    """,
    "a leading dimension that the key has": """
        def get(x):
            leading = 0 if x.stride(0) == 1 else 1
            given = cute.runtime.from_dlpack(x).mark_layout_dynamic(leading_dim=leading)
            if leading not in CACHE:
                CACHE[leading] = cute.compile(Norm(), given)
    """,
    "a helper that asks the cache": """flag
        def is_missing(cache, key):
            return key not in cache

        def get(x, n, flag):
            if is_missing(CACHE, n):
                CACHE[n] = cute.compile(Norm(n), x, flag)
    """,
    "a caller that passes the flag on": """flag
        def tile_for(n, flag):
            return 64 if flag and n > 128 else 128

        def get(x, n, flag):
            tile = tile_for(n, flag)
            if (n, tile) not in CACHE:
                CACHE[n, tile] = cute.compile(Norm(n, tile), x, flag)

        def run(x, n, causal):
            get(x, n, causal)
    """,
    "a function that keeps a cache for each value": """
        import functools

        @functools.cache
        def cache_for(n, flag):
            return {}

        def get(x, n, flag):
            cache = cache_for(n, flag)
            if "compiled" not in cache:
                cache["compiled"] = cute.compile(Norm(n), x, flag)
    """,
    "an argument that the constructor ignores": """
        class Old(Norm):
            def __init__(self, n, flag):
                self.n = n

        def get(x, n, flag):
            if n not in CACHE:
                CACHE[n] = cute.compile(Old(n, flag=flag), x)
    """,
    "a caller that checks the extent": """
        def get(x):
            if x.dtype not in CACHE:
                CACHE[x.dtype] = cute.compile(Norm(x.shape[1]), x)

        def run(q):
            rows, columns = q.shape
            if columns != 128:
                raise ValueError
            get(q)
    """,
    "a caller that checks another extent": """x.shape[1]
        def get(x):
            if x.dtype not in CACHE:
                CACHE[x.dtype] = cute.compile(Norm(x.shape[1]), x)

        def run(q):
            assert q.shape[0] == 128
            get(q)
    """,
    "whether a tensor is given": """bias is None
        def get(x, bias=None):
            key = x.dtype
            if key not in CACHE:
                CACHE[key] = cute.compile(Norm(bias is not None), x)
    """,
    "a tensor or None as an argument": """bias is None
        def get(x, bias=None):
            fake = convert(bias) if bias is not None else None
            key = x.dtype
            if key not in CACHE:
                CACHE[key] = cute.compile(Norm(), fake)
    """,
    "one of several optional tensors": """mask is None
        def get(bias=None, mask=None):
            fakes = [convert(t) if t is not None else None for t in (bias, mask)]
            key = bias is None
            if key not in CACHE:
                CACHE[key] = cute.compile(Norm(), *fakes)
    """,
    "a key that has whether it is given": """
        def get(x, bias=None):
            fake = convert(bias) if bias is not None else None
            given = bias is not None
            key = (x.dtype, given)
            if key not in CACHE:
                CACHE[key] = cute.compile(Norm(), fake)
    """,
    "an optional tensor that gets a default": """
        def get(x, bias=None):
            if bias is None:
                bias = zeros()
            fake = convert(bias) if bias is not None else None
            key = x.dtype
            if key not in CACHE:
                CACHE[key] = cute.compile(Norm(), fake)
    """,
    "a check that ties a tensor to a flag": """
        def get(flag, bias=None):
            assert flag == (bias is not None)
            fake = convert(bias) if bias is not None else None
            key = flag
            if key not in CACHE:
                CACHE[key] = cute.compile(Norm(), fake)
    """,
    "a flag that demands a tensor": """
        def get(flag, bias=None):
            if flag and bias is None:
                raise ValueError
            fake = convert(bias) if bias is not None else None
            key = flag
            if key not in CACHE:
                CACHE[key] = cute.compile(Norm(), fake)
    """,
    "a flag that sounds like the tensor": """bias is None?
        def get(has_bias, bias=None):
            fake = convert(bias) if bias is not None else None
            key = has_bias
            if key not in CACHE:
                CACHE[key] = cute.compile(Norm(), fake)
    """,
    "only whether a setting is given": """cap
        def get(cap: float | None = None):
            key = cap is None
            if key not in CACHE:
                CACHE[key] = cute.compile(Norm(cap), 1)
    """,
    "an option that one mode refuses": """exact
        def get(arch, exact=False):
            if arch == 12:
                assert not exact
            key = arch
            if key not in CACHE:
                CACHE[key] = cute.compile(Norm(exact), 1)
    """,
    "an option that the only mode which takes it refuses": """
        def get(arch, exact=False):
            op = Norm()
            if arch == 12:
                assert not exact
                op = Norm(exact)
            if arch not in CACHE:
                CACHE[arch] = cute.compile(op, 1)
    """,
    "callers that always give a tensor": """
        def get(x, bias=None):
            if x.dtype not in CACHE:
                CACHE[x.dtype] = cute.compile(Norm(bias is None), x)

        def run(x, bias):
            get(x, bias)
    """,
    "a caller that passes its option on": """bias is None
        def get(x, bias=None):
            if x.dtype not in CACHE:
                CACHE[x.dtype] = cute.compile(Norm(bias is None), x)

        def run(x, bias=None):
            get(x, bias)
    """,
    "another library's compile": """
        import re

        def get(n, pattern):
            if n not in CACHE:
                CACHE[n] = re.compile(pattern)
    """,
}


@pytest.mark.parametrize("case", CASES.values(), ids=CASES)
def test_omitted(case, tmp_path):
    omitted, _, body = case.partition("\n")
    (tmp_path / "kernels.py").write_text(KERNELS)
    (path := tmp_path / "host.py").write_text(HEAD + dedent(body))
    outcome = Analyzer(Sources()).analyse(str(path), Options())
    found = [(d.rule, d.severity, d.message.split("`")[1::2]) for d in outcome.diagnostics]
    severity = "note" if omitted.endswith("?") else "warning"
    assert found == ([("incomplete-cache-key", severity, [omitted.rstrip("?")])] if omitted else [])
