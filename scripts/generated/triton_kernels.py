"""Random Triton kernels. Each is written to be well typed, with a small chance of a slip at every
choice, so that the compiler rejects about half and most of the rest are near misses."""

import random
from collections.abc import Iterator
from typing import NamedTuple

SETTINGS = {"A": (False, True), "B": (False, True), "bias": (None, "tensor")}
"""The parameters of `launch`, with the values that each can take."""

_HEADER = """import torch
import triton
import triton.language as tl

LIMIT = tl.constexpr(4)
PLAIN = 4

"""
_PARAMETERS = "x_ptr, h_ptr, i_ptr, bias, n, m, scale, BM: {0}, BN: {0}, A: {0}, B: {0}"
_SHAPES = ((), ("BM",), ("BN",), ("BM", "BN"))
_DTYPES = ("int32", "int64", "float32", "float32", "float16", "int1")
_POINTERS = {"float32": "x_ptr", "float16": "h_ptr", "int32": "i_ptr"}
_ODD_STATEMENTS = (
    *("for _ in range(n): break", "return", "assert n > 0", "pass", "tl.static_assert(BM >= 16)"),
    *("tl.static_assert(n > 0)", "k0 = k1 = 1", "k0, k1 = n, 2, 3", "k0 = None", "m += 1"),
    *("k0 = tl.float32", "BM += 0", "k0 = (n, 0.5)", "k0: tl.constexpr = 2", "k0 = 'a'"),
)
_ODD_NUMBERS = (
    *("PLAIN", "abs(n)", "n ** 2", "int(n)", "BM.to(tl.int32)", "m.to(tl.int32)", "(n, m)[1]"),
    *("(n, m)[n]", "0xFFFFFFFF", "LIMIT", "(0 < n < 9)", "k0", "(not n)", "tl.cdiv(m, 2)"),
)


class Type(NamedTuple):
    dtype: str
    shape: tuple[str, ...]


class Writer:
    def __init__(self, rng: random.Random) -> None:
        self._rng = rng
        self._slips = rng.choice((0.0, 0.01, 0.02, 0.04))
        self._names: dict[str, Type] = {}
        self._lost: dict[str, Type] = {}
        """Names that only some paths bind."""
        self._statics = ["BM", "BN", "LIMIT", "8"]
        self._helpers: list[str] = []
        self._count = 0

    def _slip(self) -> bool:
        return self._rng.random() < self._slips

    def _type(self) -> Type:
        return Type(self._rng.choice(_DTYPES), self._rng.choice(_SHAPES))

    def _fresh(self, prefix: str) -> str:
        self._count += 1
        return f"{prefix}{self._count}"

    def _extent(self, name: str) -> str:
        if self._slip():
            return self._rng.choice(("n", "m", "12", "BM // 2", "tl.cdiv(BN, 1)", *self._statics))
        return (
            name
            if self._rng.random() < 0.9
            else self._rng.choice(("min({0}, {0})", "{0} * 1")).format(name)
        )

    def _offsets(self, shape: tuple[str, ...]) -> str:
        if len(shape) == 2:
            rows, columns = map(self._offsets, (shape[:1], shape[1:]))
            return f"({rows}[:, None] * n + {columns}[None, :])"
        return f"tl.arange(0, {self._extent(shape[0])})" if shape else "tl.program_id(0)"

    def _leaf(self, wanted: Type) -> str:
        rng, (dtype, shape) = self._rng, wanted
        known = self._lost if self._slip() else self._names
        if (
            names := [name for name, held in known.items() if held == wanted]
        ) and rng.random() < 0.8:
            return rng.choice(names)
        if self._slip():
            return f"({rng.choice(_ODD_NUMBERS)})"
        if dtype == "int1":
            return f"({self._offsets(shape)} < n)"
        if dtype in _POINTERS and rng.random() < 0.5:
            mask = f", mask={self.value(Type('int1', shape), 0)}" * (rng.random() < 0.5)
            other = ", other=0" * (self._slip() or bool(mask))
            return f"tl.load({_POINTERS[dtype]} + {self._offsets(shape)}{mask}{other})"
        if shape and rng.random() < 0.5:
            return f"tl.zeros([{', '.join(map(self._extent, shape))}], tl.{dtype})"
        if not shape and dtype in ("int32", "float32") and rng.random() < 0.7:
            return "n" if dtype == "int32" else "scale"
        return f"{self._offsets(shape)}.to(tl.{dtype})"

    def value(self, wanted: Type, depth: int) -> str:
        rng = self._rng
        if self._slip():
            other = self._type()
            wanted = rng.choice(
                (wanted._replace(dtype=other.dtype), wanted._replace(shape=other.shape))
            )
        if depth <= 0:
            return self._leaf(wanted)
        dtype, shape = wanted

        def like(dtype: str = dtype, shape: tuple[str, ...] = shape) -> str:
            return self.value(Type(dtype, shape), depth - rng.choice((1, 1, 2)))

        narrower = rng.choice((shape, shape, (), shape[-1:]))
        forms = [
            lambda: f"({like()} if {self._test(depth - 1)} else {like()})",
            lambda: f"tl.where({like('int1', narrower)}, {like()}, {like(shape=narrower)})",
            lambda: f"{like(rng.choice(_DTYPES))}.to(tl.{dtype})",
            lambda: f"{self._helper(wanted)}({like()}, {rng.choice(('A', 'B', 'n > 2', 'True'))})",
        ]
        if dtype == "int1":
            kind = rng.choice(_DTYPES[:-1])
            forms.append(
                lambda: f"({like(kind)} {rng.choice(('<', '>=', '!='))} {like(kind, narrower)})"
            )
            forms.append(lambda: f"({like()} {rng.choice('&|^')} {like(shape=narrower)})")
        else:
            number = rng.choice(("2", "0.5") if "float" in dtype else ("2", *self._statics))
            signs = ("+", "-", "*", "//", "%", "&") if "int" in dtype else ("+", "-", "*")
            sign = rng.choice(("/", "//", "<<") if self._slip() else signs)
            forms += [lambda: f"({like()} {sign} {like(shape=narrower)})"] * 2
            forms.append(lambda: f"({like()} {sign} {number})")
            forms.append(
                lambda: (
                    f"{rng.choice(('tl.maximum', 'min'))}({like()}, {rng.choice((number, like()))})"
                )
            )
            wider = {(): ("BN",), ("BM",): ("BM", "BN"), ("BN",): ("BM", "BN")}.get(shape)
            axis = int(shape == ("BM",)) ^ self._slip()
            if wider:
                forms.append(
                    lambda: f"tl.{rng.choice(('sum', 'sum', 'max'))}({like(shape=wider)}, {axis})"
                )
        if dtype == "float32":
            forms.append(lambda: f"tl.{rng.choice(('exp', 'sigmoid', 'sqrt'))}({like()})")
            forms.append(
                lambda: f"({like(rng.choice(('float16', 'int32')))} / {like('int32', ())})"
            )
        if dtype == "float32" and len(shape) == 2:
            kind, flipped = rng.choice(("float16", "float32")), "" if self._slip() else ".T"
            forms.append(lambda: f"tl.dot(tl.dot({like(kind)}, {like(kind)}{flipped}), {like()})")
        if len(shape) == 2:
            forms.append(lambda: f"({like(shape=shape[:1])}[:, None] + {like(shape=shape[1:])})")
        return rng.choice(forms)()

    def _helper(self, held: Type) -> str:
        name, rng = self._fresh("helper"), self._rng
        other = (
            f"v.to(tl.{self._type().dtype if self._slip() or rng.random() < 0.1 else held.dtype})"
        )
        body = rng.choice(
            (
                f"    if flag:\n        return {other}\n    return v",
                f"    if flag:\n        return {other}\n    else:\n        return v",
                f"    if flag:\n        v = {other}\n    return v",
            )
        )
        self._helpers.append(
            "@triton.jit\n" * (not self._slip()) + f"def {name}(v, flag):\n{body}\n"
        )
        return name

    def _test(self, depth: int) -> str:
        rng = self._rng
        static = rng.choice(("A", "B", "not A", "A and B", "bias is not None", "BM > 16", "m > 1"))
        if self._slip():
            static = rng.choice(("0.5", "scale", "bias", "bias != None", "BM in (16, 32)"))
        if rng.random() < 0.5:
            return static
        runtime = self.value(Type("int1", ()), depth - 1)
        return rng.choice(
            (
                runtime,
                runtime,
                f"({static}) and {runtime}",
                f"{runtime} or ({static})",
                f"{runtime} & A",
            )
        )

    def _nested(self, header: str, depth: int, keeps_names: bool = False) -> list[str]:
        names, statics = dict(self._names), list(self._statics)
        lines = [header, *(f"    {line}" for line in self.block(depth - 1))]
        if not keeps_names:
            self._lost |= {name: held for name, held in self._names.items() if name not in names}
            self._names, self._statics = names, statics
        return lines

    def block(self, depth: int) -> list[str]:
        return [
            line for _ in range(self._rng.randint(1, 2 + depth)) for line in self._statement(depth)
        ]

    def _statement(self, depth: int) -> list[str]:
        rng, held, pick = self._rng, self._type(), self._rng.random()
        if self._slip() or self._slip():
            return [rng.choice(_ODD_STATEMENTS)]
        if pick < 0.16 and depth:
            lines = self._nested(f"if {self._test(2)}:", depth)
            lines += self._nested("else:", depth) if rng.random() < 0.5 else []
            return lines
        if pick < 0.22 and depth:
            name, test = self._fresh("v"), self._test(2)
            first, second = self.value(held, 1), self.value(held, 1)
            self._names[name] = held
            return [f"if {test}:", f"    {name} = {first}", "else:", f"    {name} = {second}"]
        if pick < 0.36 and depth:
            index = "i" if self._slip() else self._fresh("i")
            if rng.random() < 0.3:
                count = rng.choice(("1", "2", "3", "LIMIT", "BM", "m" if self._slip() else "2"))
                return self._nested(f"for {index} in tl.static_range({count}):", depth, True)
            if rng.random() < 0.2:
                return [
                    f"{index} = n",
                    *self._nested(f"while {index} > 0:", depth),
                    f"    {index} -= 1",
                ]
            bound = self.value(Type("int32", ()), 1)
            self._names[index] = Type("int32", ())
            lines = self._nested(
                f"for {index} in {rng.choice(('range', 'tl.range'))}({bound}):", depth
            )
            self._lost[index] = self._names.pop(index, Type("int32", ()))
            return lines
        if pick < 0.42:
            name, is_plain = self._fresh("C"), self._slip()
            line = f"{name}{': tl.constexpr' * (not is_plain)} = {rng.choice(self._statics)} * 2"
            self._statics.append(name)
            return [line]
        if pick < 0.47:
            guard = rng.choice(("A", "n > 0")) if self._slip() else "bias is not None"
            return [f"if {guard}:", "    tl.store(x_ptr, tl.load(bias + n))"]
        if pick < 0.62:
            mask = f", mask={self.value(Type('int1', held.shape), 1)}" * (rng.random() < 0.6)
            return [f"tl.store(x_ptr + {self._offsets(held.shape)}, {self.value(held, 2)}{mask})"]
        old = [name for name in self._names if name[0] == "v"]
        name = rng.choice(old) if old and pick < 0.82 else self._fresh("v")
        held = self._names.get(name, held)
        is_literal = not held.shape and held.dtype in ("int32", "float32") and rng.random() < 0.3
        value = ("0" if held.dtype == "int32" else "0.0") if is_literal else self.value(held, 2)
        sign = "+=" if name in self._names and held.dtype != "int1" and rng.random() < 0.5 else "="
        self._names[name] = held
        return [f"{name} {sign} {value}"]

    def module(self) -> str:
        rng, body = self._rng, "".join(f"    {line}\n" for line in self.block(2))
        kernel = f"@triton.jit\ndef kernel({_PARAMETERS.format('tl.constexpr')}):\n{body}"
        tensors = (f"torch.empty(64, dtype=torch.{dtype})" for dtype in _POINTERS)
        rows, columns = rng.choice(((16, 32), (32, 16), (16, 16), (8, 16), (16, 1)))
        fixed = {"A": rng.choice(("True", "False")), "B": "A", "bias": "None"}
        free = [name for name in SETTINGS if rng.random() < 0.6]
        host = [f"{name} = {value}" for name, value in fixed.items() if name not in free]
        numbers = f"7, {rng.choice((1, 5))}, 0.5, {rows}, {columns}"
        host.append(f"kernel[(1,)]({', '.join(tensors)}, bias, {numbers}, A, B)")
        launch = f"def launch({', '.join(free)}):\n" + "".join(f"    {line}\n" for line in host)
        return "\n".join([_HEADER, *self._helpers, kernel, launch])


def sample(count: int, seed: int) -> Iterator[str]:
    for number in range(count):
        yield Writer(random.Random(f"{seed} {number}")).module()
