"""Writes the next statement of a program, given the compiler's types of the variables so far.

Most statements fit their operands. A few are made with a slip, which the compiler may reject.
"""

import random
from collections.abc import Callable
from math import prod
from typing import Any, NamedTuple

DTYPES = ("Float32", "Float32", "Float16", "Float16", "BFloat16", "Int32", "Int8", "Int64")
CONSTANTS = {"TWO": 2, "EIGHT": 8}
"""`Constexpr` parameters, which an analysis that does not see the caller cannot know."""
_SLIP_RATE = 0.05

Tree = Any
"""An integer, None for a runtime one, or a tuple of trees."""


class Seen(NamedTuple):
    """The type that the compiler gave to a value."""

    kind: str
    """`Tensor`, `TensorSSA`, `Layout`, `Pointer`, `Scalar`, or the name of another class."""
    element: str | None = None
    space: str | None = None
    alignment: int | None = None
    shape: Tree = None
    stride: Tree = None


class NoOperand(Exception):
    """No variable suits the statement."""


def modes(shape: Tree) -> tuple[Tree, ...]:
    return shape if isinstance(shape, tuple) else (shape,)


def size(shape: Tree) -> int:
    """0 if it is a runtime value."""
    return prod(map(size, shape)) if isinstance(shape, tuple) else shape or 0


def _tuple(parts: list[Any]) -> str:
    return f"({', '.join(map(str, parts))}{',' * (len(parts) == 1)})"


class Writer:
    def __init__(self, chance: random.Random, variables: dict[str, Seen]) -> None:
        self.chance, self.variables, self.one_of = chance, variables, chance.choice

    def statement(self) -> tuple[str, bool]:
        """An expression or a statement, and whether it is an expression with a result."""
        while True:
            write = self.chance.choices(list(_WEIGHTS), list(_WEIGHTS.values()))[0]
            try:
                return write(self), write not in _WITHOUT_RESULT
            except NoOperand:
                continue

    def slips(self) -> bool:
        return self.chance.random() < _SLIP_RATE

    def pick(self, kinds: str, suits: Callable[[Seen], object] = bool) -> tuple[str, Seen]:
        """A variable, with a bias to the latest."""
        found = [(n, s) for n, s in self.variables.items() if s.kind in kinds.split() and suits(s)]
        if not found:
            raise NoOperand
        return self.one_of(found + found[-2:] * 2)

    def memory(self, suits: Callable[[Seen], object] = bool) -> tuple[str, Seen]:
        return self.pick("Tensor", lambda seen: seen.space and suits(seen))

    def small(self) -> tuple[str, Seen]:
        return self.memory(lambda seen: 0 < size(seen.shape) <= 64)

    def dtype(self, usual: str | None = None) -> str:
        return f"cutlass.{usual if usual and not self.slips() else self.one_of(DTYPES)}"

    def extent(self, within: int = 0) -> str:
        number = self.one_of([n for n in (1, 2, 2, 4, 4, 8, 8, 16) if not within % n])
        named = [name for name, value in CONSTANTS.items() if value == number]
        return named[0] if named and self.chance.random() < 0.3 else str(number)

    def shape(self, depth: int = 0) -> str:
        if self.chance.random() < (0.15, 0.8, 1)[depth]:
            return self.extent()
        return _tuple([self.shape(depth + 1) for _ in range(self.one_of((1, 2, 2, 2, 3)))])

    def spelt(self, shape: Tree) -> str:
        return _tuple([*map(self.spelt, shape)]) if isinstance(shape, tuple) else str(shape or "n")

    def miscounted(self, parts: list[str]) -> list[str]:
        if not self.slips():
            return parts
        return parts[:-1] if len(parts) > 1 and self.chance.random() < 0.6 else [*parts, "0"]

    def coordinate(self, shape: Tree, keep: float, outermost: bool = True) -> str:
        if isinstance(shape, tuple) and self.chance.random() < (0.93 if outermost else 0.3):
            return _tuple(self.miscounted([self.coordinate(m, keep, False) for m in shape]))
        if self.chance.random() < keep:
            return "None"
        if self.slips() and self.chance.random() < 0.3:
            return self.one_of(("0.5", "n / 2", "(0, 0)"))
        return self.one_of(("0", "0", "1", "tid", "tid", "n % 2", "TWO - 2"))

    def tiler(self, shape: Tree, whole: bool = False) -> list[str]:
        chosen = modes(shape)[: None if whole else self.chance.randint(1, 4)]
        parts = [self.extent(size(mode) * self.one_of((1, 1, 1, 0))) for mode in chosen]
        if self.chance.random() < 0.15:
            parts[0] = f"cute.make_layout({parts[0]}, stride={self.one_of((1, 2))})"
        return parts + ["2"] * self.slips()

    def layout(self) -> str:
        rank = self.chance.randint(1, 3)
        flat = _tuple([self.one_of((self.extent(),) * 9 + ("n",)) for _ in range(rank)])
        strides = _tuple(self.miscounted([self.extent() for _ in range(rank)]))
        order = _tuple(self.chance.sample(range(rank), rank))
        return self.one_of(
            (
                f"cute.make_layout({self.shape()})",
                f"cute.make_layout({flat}, stride={strides})",
                f"cute.make_ordered_layout({flat}, order={order})",
            )
        )

    def allocation(self) -> str:
        dtype, layout, align = self.dtype(), self.layout(), self.one_of(("", ", 16", ", 128"))
        return self.one_of(
            (
                f"cute.make_rmem_tensor({self.shape()}, {dtype})",
                f"cute.make_rmem_tensor({layout}, {dtype})",
                f"smem.allocate_tensor({dtype}, cute.make_layout({self.shape()}){align})",
                f"cute.make_identity_tensor({self.shape()})",
            )
        )

    def alike(self) -> str:
        name, _ = self.small()
        maker = self.one_of(("make_rmem_tensor_like", "make_fragment_like"))
        return self.one_of(
            (
                f"cute.{maker}({name}{self.one_of(('', f', {self.dtype()}'))})",
                f"cute.make_rmem_tensor({name}.shape, {name}.element_type)",
            )
        )

    def subscript(self) -> str:
        name, seen = self.pick("Tensor")
        coordinate = self.coordinate(seen.shape, self.one_of((0, 0.6, 0.6)))
        if "None" in coordinate and self.chance.random() < 0.3:
            return f"cute.slice_({name}, {coordinate})"
        return f"{name}[{coordinate}]"

    def tile(self) -> str:
        name, seen = self.pick("Tensor")
        tiler = self.tiler(seen.shape)
        parts = self.miscounted([self.coordinate(1, 0.4, False) for _ in modes(seen.shape)])
        if self.chance.random() < 0.2:
            proj = _tuple(["None"] + ["1"] * len(tiler))
            given = f"{_tuple(['2', *tiler])}, {_tuple(['0', *parts])}"
            return f"cute.local_tile({name}, {given}, proj={proj})"
        return f"cute.local_tile({name}, {_tuple(tiler)}, {_tuple(parts)})"

    def division(self) -> str:
        name, seen = self.pick("Tensor Layout")
        kinds = ("logical_divide", "zipped_divide", "tiled_divide", "flat_divide", "composition")
        tiler = _tuple(self.tiler(seen.shape))
        if self.chance.random() < 0.25:
            tiler = f"cute.make_layout({self.shape()})"
        return f"cute.{self.one_of(kinds)}({name}, {tiler})"

    def regrouping(self) -> str:
        name, seen = self.pick("Tensor Layout")
        rank = len(modes(seen.shape)) + self.slips()
        begin = self.chance.randrange(rank)
        end = self.one_of(("", f", {self.chance.randint(begin + 1, rank)}"))
        layout = f"{name}.layout" if seen.kind == "Tensor" else name
        chosen = self.chance.sample(range(rank), self.chance.randint(1, rank))
        return self.one_of(
            (
                f"cute.group_modes({name}, {begin}{end})",
                f"cute.group_modes({name}, {begin}{end})",
                f"cute.{self.one_of(('flatten', 'coalesce', 'filter_zeros'))}({name})",
                f"cute.select({layout}, mode={chosen})",
                f"cute.get({layout}, mode=[{begin}])",
                f"cute.{self.one_of(('append', 'prepend'))}({layout}, {self.layout()})",
                f"cute.append_ones({name}, up_to_rank={self.chance.randint(rank, rank + 2)})",
                f"cute.make_layout({name}.shape)",
                f"cute.make_layout(cute.size({name}, mode=[{begin}]))",
            )
        )

    def view(self) -> str:
        name, seen = self.memory()
        threads = _tuple(["2"] * len(modes(seen.shape)))
        offset = self.one_of(("tid", "tid * 8", "4", "16", "cute.assume(n + 1, divby=8)"))
        return self.one_of(
            (
                f"cute.make_tensor({name}.iterator, {self.layout()})",
                f"cute.make_tensor({name}.iterator + {offset}, {name}.layout)",
                f"cute.make_tensor(({name}.iterator + {offset}).align(16), {self.shape()})",
                f"cute.recast_tensor({name}, {self.dtype()})",
                f"cute.recast_ptr({name}.iterator, dtype={self.dtype()})",
                f"cute.domain_offset({self.coordinate(seen.shape, 0)}, {name})",
                f"cute.local_partition({name}, cute.make_layout({threads}), tid)",
            )
        )

    def copy_atom(self, element: str | None) -> str:
        op = self.one_of(("cute.nvgpu.CopyUniversalOp()",) * 5 + ("cpasync.CopyG2SOp()",))
        bits = self.one_of(("", "", ", num_bits_per_copy=64", ", num_bits_per_copy=128"))
        bits = bits or ", num_bits_per_copy=32" * ("G2S" in op)
        return f"cute.make_copy_atom({op}, {self.dtype(element)}{bits})"

    def tiled_copy(self) -> str:
        _, seen = self.memory()
        threads, values = self.one_of(
            (
                ("32", "8"),
                ("(4, 8), stride=(8, 1)", "(1, 8)"),
                ("(8, 4)", "(EIGHT, 1)"),
                ("(8, 4)", "(2, 8)"),
            )
        )
        layouts = f"cute.make_layout({threads}), cute.make_layout({values})"
        return f"cute.make_tiled_copy_tv({self.copy_atom(seen.element)}, {layouts})"

    def tiled_mma(self) -> str:
        shape = self.one_of(("(16, 8, 16)", "(16, 8, 8)")) if not self.slips() else "(16, 16, 8)"
        op = self.one_of(
            (
                f"warp.MmaF16BF16Op({self.dtype('Float16')}, {self.dtype('Float32')}, {shape})",
                f"cute.nvgpu.MmaUniversalOp({self.dtype('Float32')})",
            )
        )
        spread = self.one_of(("", ", (2, 2, 1)", ", cute.make_layout((TWO, 1, 1))"))
        permutation = self.one_of(("", "", ", permutation_mnk=(32, 32, 16)"))
        return f"cute.make_tiled_mma({op}{spread}{permutation})"

    def partition(self) -> str:
        atom, kind = self.pick("TiledCopy TiledMma")
        name, _ = self.pick("Tensor", lambda s: len(modes(s.shape)) > 1 or self.slips())
        if kind.kind == "TiledCopy":
            return f"{atom}.get_slice(tid).partition_{self.one_of('SD')}({name})"
        operand = self.one_of("ABC")
        share = self.one_of(
            (f"{atom}.get_slice(tid).partition_{operand}({name})",) * 3
            + (f"{atom}.partition_shape_{operand}((32, 32))",)
        )
        if "shape" in share or self.chance.random() < 0.4:
            return f"{atom}.make_fragment_{operand}({share})"
        return share

    def loaded(self, like: Seen | None = None) -> str:
        def suits(seen: Seen) -> bool:
            fits = like is None or seen.shape == like.shape or self.slips()
            return fits and 0 < size(seen.shape) <= 64 and (seen.space or seen.kind != "Tensor")

        name, seen = self.pick("Tensor TensorSSA", suits)
        return name + ".load()" * (seen.kind == "Tensor" and not self.slips())

    def scalar(self) -> str:
        known = [name for name, seen in self.variables.items() if seen.kind == "Scalar"]
        return self.one_of((*known, "1.5", "2", f"{self.dtype()}(tid)"))

    def arithmetic(self) -> str:
        name, seen = self.pick("TensorSSA")
        other = self.one_of((self.loaded(seen), self.scalar()))
        return self.one_of(
            (
                f"{name} {self.one_of(('+', '*', '-', '/', '<'))} {other}",
                f"{other} {self.one_of('+*')} {name}",
                f"{name}.to({self.dtype()})",
                f"{name}[{self.coordinate(seen.shape, 0.4).replace('tid', '0')}]",
                f"{name}.reduce(cute.ReductionOp.ADD, 0, 0)",
                f"{name}.reshape({size(seen.shape) * (1 + self.slips())})",
                f"cute.where({name} > 0, {name}, {other})",
                f"cute.full_like({name}, 1{self.one_of(('', f', {self.dtype()}'))})",
                f"cute.math.{self.one_of(('exp2', 'sqrt'))}({name}.to(cutlass.Float32))",
            )
        )

    def store(self) -> str:
        name, seen = self.small() if self.chance.random() < 0.5 else self.memory()
        convert = f".to({name}.element_type)" * (self.chance.random() < 0.7)
        if 0 < size(seen.shape) <= 64:
            return f"{name}.store({self.loaded(seen)}{convert})"
        value = f"{name}.element_type({self.scalar()})" if convert else self.scalar()
        return f"{name}[{self.coordinate(seen.shape, 0)}] = {value}"

    def copy(self) -> str:
        source, seen = self.small()
        fresh = f"cute.make_rmem_tensor({self.spelt(seen.shape)}, {self.dtype(seen.element)})"
        target, _ = self.memory(lambda other: other.shape == seen.shape or self.slips())
        target = self.one_of((fresh, fresh, target))
        if self.chance.random() < 0.3:
            return f"cute.autovec_copy({source}, {target})"
        atoms = [name for name, other in self.variables.items() if other.kind == "TiledCopy"]
        atom = self.one_of((*atoms, self.copy_atom(seen.element)))
        predicate = self.one_of((self.spelt(seen.shape), self.spelt((1, *modes(seen.shape)[1:]))))
        predicate = f", pred=cute.make_rmem_tensor({predicate}, cutlass.Boolean)"
        return f"cute.copy({atom}, {source}, {target}{self.one_of(('', '', '', predicate))})"

    def gemm(self) -> str:
        atom, _ = self.pick("TiledMma")
        a, b, c = (
            f"{atom}.make_fragment_{operand}({atom}.partition_shape_{operand}((32, 32)))"
            for operand in "ABC"
        )
        if self.slips():
            a = self.one_of(
                (f"{a}[None, None, 0]", f"cute.make_fragment_like({a}, {self.dtype()})")
            )
        return f"cute.gemm({atom}, {c}, {a}, {b}, {c})"


_WEIGHTS: dict[Callable[[Writer], str], int] = {
    Writer.layout: 2,
    Writer.allocation: 4,
    Writer.alike: 2,
    Writer.subscript: 7,
    Writer.tile: 6,
    Writer.division: 5,
    Writer.regrouping: 5,
    Writer.view: 4,
    Writer.tiled_copy: 2,
    Writer.tiled_mma: 2,
    Writer.partition: 12,
    Writer.loaded: 6,
    Writer.arithmetic: 12,
    Writer.store: 4,
    Writer.copy: 4,
    Writer.gemm: 2,
}
_WITHOUT_RESULT = {Writer.store, Writer.copy, Writer.gemm}
