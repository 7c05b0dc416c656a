"""The stage, the type and the reason of each name."""

from kcheck.reveal import wording

HELPER = """
@cute.jit
def store(x, amount: Int32):
    x[0] = amount
"""


def test_parameters(project):
    seen = project.kernel("x[0] = n", "n: Int32, flag: Constexpr[bool], other")
    assert {name.text: wording.label(name.readings) for name in seen.names("def kernel")} == {
        "x": "runtime Tensor",
        "n": "runtime Int32",
        "flag": "static bool",
        "other": "unknown",
    }
    assert seen.why("def kernel", "other") == [
        ("other", "depends on what the callers of `kernel` pass")
    ]


def test_a_name_is_static_until_a_region_carries_it(project):
    seen = project.kernel("""
        first = True
        before = first
        for i in range(8):
            inside = first
            first = False
        after = first
    """)
    assert seen.label("first = True", "first") == "static bool = True"
    assert seen.label("before =", "first") == "static bool = True"
    assert seen.label("inside =", "first") == "runtime Boolean"
    assert seen.label("after =", "after") == "runtime Boolean"
    assert [code for code, _ in seen.why("after =", "first")] == ["for i in range(8)", "first"]


def test_the_index_of_an_unrolled_loop_is_static_and_of_a_device_loop_is_not(project):
    seen = project.kernel("""
        for i in cutlass.range_constexpr(2):
            for j in range(2):
                x[i] = j
    """)
    assert seen.label("for i", "i") == "static int = 0 or 1"
    assert seen.label("for j", "j") == "runtime Int32"


def test_every_kind_of_target_is_a_binding(project):
    seen = project.kernel("""
        a, (b, *c) = tidx, (1, 2, 3)
        d: int = 4
        d += tidx
        x[0] = (e := 5)
        f = [g for g in (6,)]
    """)
    bound = {name.text: name.readings[0].stage for name in seen.staging.names if name.binds}
    assert bound == {
        **dict.fromkeys(["x", "tidx", "a", "d"], "runtime"),
        **dict.fromkeys("bcefg", "static"),
    }
    assert seen.label("d: int", "d") == "static int = 4"


def test_specialisations_are_named(project):
    seen = project.kernel(
        """
        limit = 128
        if cutlass.const_expr(padded):
            limit = tidx
        x[0] = limit
        """,
        "padded: Constexpr[bool]",
    )
    assert [(r.label, r.when) for r in seen.name("x[0] =", "limit").readings] == [
        ("runtime Int32", "`padded` is true"),
        ("static int = 128", "`padded` is false"),
    ]


def test_a_specialisation_that_an_assertion_rules_out_is_left_out(project):
    seen = project.kernel(
        """
        limit = tidx if cutlass.const_expr(padded) else 128
        assert padded
        """,
        "padded: Constexpr[bool]",
    )
    assert seen.label("limit =", "limit") == "runtime Int32"


def test_a_static_value_names_its_inputs(project):
    seen = project.see("""
        TILE = 128

        class Gemm:
            def __init__(self, stages: int):
                self.half = stages // 2

            @cute.kernel
            def kernel(self, x: cute.Tensor):
                x[TILE] = self.half
                self.last = x[1]
    """)
    assert seen.why("x[TILE]", "self.half") == [("", "computed from `stages` while tracing")]
    assert seen.why("x[TILE]", "TILE")[-1] == ("TILE = 128", "a global")
    assert seen.name("self.last", "self.last").binds
    span = seen.name("x[TILE]", "self.half").span
    assert seen.lines[span.line - 1][span.column - 1 : span.end_column - 1] == "half"


def test_libraries_and_host_code_are_passed_over(project):
    seen = project.see("""
        @cute.kernel
        def kernel(x: cute.Tensor):
            dtype = cutlass.Float32
            x[0] = dtype(1)

        def main():
            host = 1
    """)
    assert [name.text for name in seen.staging.names] == ["x", "dtype", "x", "dtype"]


def test_what_is_not_known_says_why(project):
    seen = project.kernel("""
        result = mystery(1)
        if tidx > 0:
            inner = 1
        x[0] = inner
    """)
    assert seen.why("result =", "result") == [("", "kcheck cannot tell what `mystery` returns")]
    assert "no usable value" in seen.why("x[0] =", "inner")[0][1]


def test_callers_in_other_files_supply_the_arguments(project):
    assert project.see(HELPER, "pkg/helper.py").label("x[0]", "x") == "unknown"
    project.write("pkg/__init__.py", "")
    caller = """
        from pkg.helper import store

        @cute.kernel
        def kernel(x: cute.Tensor):
            store(x, 4)
    """
    project.write("pkg/caller.py", caller)
    project.write("pkg/broken.py", "from pkg.helper import store\ndef (")
    seen = project.see(HELPER, "pkg/helper.py")
    assert seen.label("x[0]", "x") == "runtime Tensor"
    assert seen.label("x[0]", "amount") == "static int = 4"


def test_callers_are_told_apart_where_they_differ(project):
    seen = project.see(
        HELPER
        + """
@cute.jit
def relay(x, amount):
    store(x, amount)

@cute.kernel
def kernel(x: cute.Tensor, n: Int32):
    relay(x, n)
    relay(x, 4)
"""
    )
    name = seen.name("x[0]", "amount")
    items = wording.about_name(name, lambda span: seen.lines[span.line - 1].strip())
    assert [item.text for item in items if item.stage] == [
        "`amount`: differs between callers",
        "runtime Int32, called from relay(x, n)",
        "static int = 4, called from relay(x, 4)",
    ]


def test_an_unknown_type_on_one_path_is_no_difference(project):
    seen = project.kernel(
        "value = tidx if cutlass.const_expr(flag) else x[0]", "flag: Constexpr[bool]"
    )
    assert seen.label("value =", "value") == "runtime Int32 (where known)"
