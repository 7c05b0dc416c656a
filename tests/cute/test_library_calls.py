"""Calls of the library that look wrong and are not."""

import pytest

HEAD = """
import cutlass.cute as cute
from cutlass import Constexpr, const_expr
"""


@pytest.mark.parametrize(("shape", "expected"), [((8, 8), ["invalid-operand"]), (((4, 2), 8), [])])
def test_none_in_a_tiler_takes_a_mode_of_two_parts(rules, shape, expected):
    code = f"""
        @cute.jit
        def main():
            cute.zipped_divide(cute.make_layout({shape}), (None, 2))
    """
    assert rules(code) == expected


@pytest.mark.parametrize(
    ("change", "expected"),
    [("pass", ["call-mismatch"]), ("object.__setattr__(made, '__class__', Own)", [])],
)
def test_a_library_object_may_be_given_another_class(rules, change, expected):
    code = f"""
        from cutlass.pipeline import PipelineTmaAsync

        class Own(PipelineTmaAsync):
            def producer_acquire(self, state, token, is_leader): ...

        @cute.kernel
        def main(options: Constexpr, state):
            made = PipelineTmaAsync.create(**options)
            {change}
            made.producer_acquire(state, None, True)
    """
    assert rules(code) == expected


@pytest.mark.parametrize(("name", "expected"), [("atom", []), ("size", ["wrong-type-used"])])
def test_the_fields_of_a_tma_pair_that_a_flag_chooses(rules, name, expected):
    code = f"""
        from cutlass.cute.nvgpu import cpasync

        @cute.jit
        def main(x: cute.Tensor, op, layout, wide: Constexpr[bool]):
            if const_expr(wide):
                made = cpasync.make_tiled_tma_atom(op, x, layout, (64, 64))
            else:
                made = cpasync.make_tiled_tma_atom(op, x, layout, (32, 64))
            return made.{name}
    """
    assert rules(code) == expected


@pytest.mark.parametrize(
    ("test", "expected"), [("cute.rank(x) == 4", []), ("split", ["coordinate-mismatch"])]
)
def test_the_rank_of_an_argument_is_for_the_caller_to_get_right(rules, test, expected):
    code = f"""
        @cute.jit
        def main(x: cute.Tensor, split: Constexpr[bool]):
            shape = (8, 8) + ((2,) if const_expr({test}) else ())
            cute.make_tensor(x.iterator, cute.make_layout(shape))[0, 0, 1] = 0.0
    """
    assert rules(code) == expected


@pytest.mark.parametrize(
    ("bases", "expected"), [("Fused, Swapped", []), ("Fused", ["call-mismatch"])]
)
def test_a_method_of_another_class_may_be_called_for_a_subclass_of_both(rules, bases, expected):
    code = f"""
        class Swapped:
            @cute.jit
            def run(self, x): self.load(x, 1)
            def load(self, x, stage): return x

        class Fused:
            def load(self, x): return x

            @cute.jit
            def __call__(self, x, swap: Constexpr[bool]):
                if const_expr(swap):
                    Swapped.run(self, x)

        class Both({bases}):
            load = Swapped.load
    """
    assert rules(code) == expected


@pytest.mark.parametrize(
    ("check", "expected"),
    [
        ("pass", ["none-value-used"]),
        ("assert helpers.is_valid_scale_granularity(1, k, k, 1, 1)", []),
    ],
)
def test_a_predicate_of_the_library_may_rule_flags_out(rules, check, expected):
    code = f"""
        from cutlass.utils import mixed_input_helpers as helpers

        @cute.jit
        def main(x: cute.Tensor, k: Constexpr[int]):
            {check}
            scale = None
            if const_expr(k == 0):
                scale = x
            x[0] = scale[0]
    """
    assert rules(code) == expected


@pytest.mark.parametrize(
    ("base", "value", "expected"),
    [
        ("IntEnum", 1, []),
        ("IntEnum", 2, ["mixed-enum-comparison"]),
        ("Enum", 1, ["mixed-enum-comparison"]),
    ],
)
def test_enums_that_agree_on_a_name_may_be_compared(rules, base, value, expected):
    code = f"""
        import enum

        class Slot(enum.{base}):
            GATE = 0
            UP = 1

        class WideSlot(enum.{base}):
            GATE = 0
            UP = {value}

        @cute.jit
        def main(x: cute.Tensor):
            if const_expr(WideSlot.UP == Slot.UP):
                x[0] = 1.0
    """
    assert rules(code) == expected


def test_a_member_is_compared_with_one_that_its_enum_lacks(rules):
    code = """
        import enum

        class Order(enum.IntEnum):
            ROWS = 0

        class Option(enum.IntEnum):
            ROWS = 0
            GUESS = 1

        @cute.jit
        def main(x: cute.Tensor):
            if const_expr(Order.ROWS == Option.GUESS):
                x[0] = 1.0
    """
    assert rules(code) == ["mixed-enum-comparison"]


def test_math_on_a_vector_gives_a_vector(rules):
    code = """
        @cute.jit
        def main(loaded: cute.TensorSSA):
            grown = 1.0 + cute.math.exp2(-2.0 * cute.math.abs(loaded))
            registers = cute.make_rmem_tensor_like(grown, loaded.dtype)
            registers.store(grown)
    """
    assert rules(code) == []
