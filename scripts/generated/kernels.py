"""Whole kernels, as a hypothesis strategy.

A kernel's module has a function `entry` or a class `Op`. It reads `x` and `n`, and adds to `out`.
Its flags are `A` and `B` (bools), `K` (1 to 3) and `bias` (a tensor or None).
"""

import ast
import re

from hypothesis import HealthCheck, Phase, given, seed, settings, strategies

from .expressions import Helper
from .parts import CLASSES, FROM_CUTLASS, HOLDERS, IMPORTS
from .scope import Dice, Scope, Variable
from .statements import SLOTS, Lines, Statements, indented

_TAPE_BYTES = 4000
_BATCH = 250
_DATA = "x: cute.Tensor, out: cute.Tensor, n: Int32"


def mentions(text: str, name: str) -> bool:
    return name in text and re.search(rf"\b{name}\b", text) is not None


def _helper(writer: Statements, method: bool) -> Lines:
    dice = writer.dice
    kind, traced = dice.pick(["Float32", "Int32"]), dice.chance(60)
    holder = dice.pick(list(HOLDERS)) if dice.chance(35) else ""
    scope = Scope([Variable("p", kind)], flags=["F"], traced=traced, returns=kind, nesting=1)
    parameters = ["self"] * method + ["x", "out", "n", dice.pick(["p", f"p: {kind}"])]
    parameters.append(dice.pick(["F", "F: Constexpr[bool]"]))
    if holder:
        parameters.append("held")
        scope.variables.append(Variable("held", holder, member=kind))
    scope.has_self = method
    body = writer.block(scope, 1 + dice.below(2))
    body.append(f"return {writer.number(scope, kind, 1)}")
    helper = Helper(writer.fresh("helper"), kind, holder, method)
    writer.helpers.append(helper)
    decorator = ["@cute.jit"] * (traced and not writer.slip(2))
    return [*decorator, f"def {helper.name}({', '.join(parameters)}):", *indented(body)]


def _body(writer: Statements, prefix: str) -> Lines:
    dice = writer.dice
    scope = Scope(flags=[f"{prefix}A", f"{prefix}B"], has_self=prefix == "self.")
    scope.counts = [f"{prefix}K"] * dice.chance(35)
    lines = []
    if dice.chance(12):
        guards = ("bias is not None",)
        scope.variables.append(Variable("bias[0]", "Float32", writable=False, guards=guards))
    if scope.has_self and dice.chance(50):
        lines.append("self.total = Float32(1.0)")
        scope.variables.append(Variable("self.total", "Float32", writable=dice.chance(30)))
    for _ in range(1 + dice.below(2)):
        lines += dice.pick([writer.bind, writer.bind, writer.bind_holder])(scope)
    return lines + writer.block(scope, 2 + dice.below(3)) + writer.observe(scope)


def _flags(text: str) -> dict[str, str]:
    return {name: "int" if name == "K" else "bool" for name in "ABK" if mentions(text, name)}


def _entry(form: str, body: Lines, methods: list[Lines]) -> Lines:
    text = "\n".join(body)
    flags = _flags(text)
    data = _DATA + ", bias: cute.Tensor | None" * mentions(text, "bias")
    if form == "class":
        start = ["assert 1 <= K <= 3"] * ("K" in flags) + [f"self.{f} = {f}" for f in flags]
        parameters = "".join(f", {name}: {kind}" for name, kind in flags.items())
        members = [f"def __init__(self{parameters}):", *indented(start or ["pass"])]
        for method in [*methods, ["@cute.jit", f"def __call__(self, {data}):", *indented(body)]]:
            members += ["", *method]
        return ["class Op:", *indented(members)]
    if form == "config":
        fields = [f"{name}: {kind}" for name, kind in flags.items()] or ["pass"]
        body = ["assert 1 <= cfg.K <= 3"] * ("K" in flags) + body
        config = ["@dataclass(frozen=True)", "class Config:", *indented(fields), "", ""]
        return [*config, "@cute.jit", f"def entry({data}, cfg: Constexpr):", *indented(body)]
    parameters = data + "".join(f", {name}: Constexpr[{kind}]" for name, kind in flags.items())
    body = ["assert 1 <= K <= 3"] * ("K" in flags) + body
    if form == "function":
        return ["@cute.jit", f"def entry({parameters}):", *indented(body)]
    arguments = ", ".join(re.findall(r"(\w+):", parameters))
    launch = f"    kernel({arguments}).launch(grid=(1, 1, 1), block=(1, 1, 1))"
    kernel = ["@cute.kernel", f"def kernel({parameters}):", *indented(body), "", ""]
    return [*kernel, "@cute.jit", f"def entry({parameters}):", launch]


def with_imports(text: str) -> str:
    lines = [line for name, line in IMPORTS.items() if mentions(text, name)]
    names = [name for name in FROM_CUTLASS if mentions(text, name)]
    return "\n".join([*lines, f"from cutlass import {', '.join(names)}", "", "", text])


def write(tape: bytes) -> str:
    """The text of the module that a tape of choices stands for."""
    writer = Statements(Dice(tape))
    form = writer.dice.weighted({"function": 5, "class": 2, "config": 1, "kernel": 2})
    functions = [_helper(writer, False) for _ in range(writer.dice.below(3))]
    methods = [_helper(writer, True) for _ in range(form == "class")]
    body = _body(writer, {"class": "self.", "config": "cfg."}.get(form, ""))
    methods = [m for m in methods if mentions("\n".join(body), writer.helpers[-1].name)]
    text = "\n".join(_entry(form, body, methods)) + "\n"
    named = {h.name: "\n".join(f) + "\n" for h, f in zip(writer.helpers, functions, strict=False)}
    for name, definition in reversed((CLASSES | named).items()):
        if mentions(text, name):
            text = f"{definition}\n\n{text}"
    return with_imports(text)


def with_caller(text: str) -> str:
    """The module with a `build` that compiles it, for any flags, as the judge does."""
    signatures = dict(re.findall(r"def (entry|__call__)\((?:self, )?(.*)\):", text))
    flags = ", ".join(_flags(text))
    entry = f"Op({flags})" if "__call__" in signatures else "entry"
    values = {"out": "x", "n": "Int32(2)", "cfg": f"Config({flags})", "bias": "x if bias else None"}
    names = re.findall(r"(\w+):", signatures.get("__call__") or signatures["entry"])
    return (
        f"{text}\n\nfrom cutlass import Float32\n\n\n"
        f"def build({', '.join([*_flags(text), *['bias'] * ('bias' in names)])}):\n"
        f"    x = cute.runtime.make_fake_compact_tensor(Float32, ({SLOTS},))\n"
        f"    cute.compile({entry}, {', '.join(values.get(name, name) for name in names)})\n"
    )


def is_python(text: str) -> bool:
    try:
        compile(ast.parse(text), "kernel", "exec")
    except SyntaxError:
        return False
    return True


kernels = strategies.binary(min_size=_TAPE_BYTES, max_size=_TAPE_BYTES).map(write)


def sample(size: int, start: int = 0) -> list[str]:
    """Distinct kernels. A larger sample from the same seed begins with the smaller one."""
    found: dict[str, None] = {}
    options = settings(
        max_examples=_BATCH,
        database=None,
        deadline=None,
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
    )
    batch = 0
    while len(found) < size:

        @seed(f"{start}/{batch}")
        @options
        @given(kernels)
        def collect(text: str) -> None:
            if len(found) < size and is_python(text):
                found[text] = None

        collect()
        batch += 1
    return list(found)
