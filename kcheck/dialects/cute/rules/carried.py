"""A region carries the names that it writes or invokes. Each must allow it, and keep its type."""

import ast

from kcheck.diagnostics.model import Edit, Fix
from kcheck.dialects.cute import numeric
from kcheck.dialects.cute.facts import JoinMismatch, Kind, TernaryMismatch, Uncarriable
from kcheck.dialects.cute.rewriter.plans import How, is_const_expr
from kcheck.dialects.cute.rules.registry import CHECKS, describe, in_words, make_static
from kcheck.engine.regions import RegionKind
from kcheck.engine.values import NoneValue
from kcheck.rules.finding import Finding, Mark, region_mark, span_of
from kcheck.semantic import syntax
from kcheck.semantic.syntax import quoted

RECEIVER = describe(
    "uncarriable-receiver",
    "A method of a Python object is called in a runtime region",
    """
    A runtime `if` or loop carries every local name on which it calls a method, in case the method
    changes it. `Constexpr` gives no exemption; only a receiver spelled `self` has one. An instance
    of a plain class, a string or an enum member cannot be carried.

    Look the method up before the region, make the class a frozen dataclass, or give it
    `__extract_mlir_values__` and `__new_from_mlir_values__`. An `if` without `const_expr` is a
    region even when its test is a Python bool.
    """,
    """
    @cute.kernel
    def kernel(mO: cute.Tensor, fa: Constexpr[FlashAttention]):
        if cute.arch.warp_idx() < 4:
            fa.load(mO)
    """,
    """
    @cute.kernel
    def kernel(mO: cute.Tensor, fa: Constexpr[FlashAttention]):
        fa_load = fa.load
        if cute.arch.warp_idx() < 4:
            fa_load(mO)
    """,
    fixable=True,
)

WRITE = describe(
    "uncarriable-write",
    "A runtime region writes a name that holds a Python object",
    """
    A region carries every name that it assigns, and every name to the left of the last subscript
    or attribute in a target, so `self.acc[0] = x` carries all of `self`. Strings, data types,
    functions and instances of plain classes cannot be carried.
    """,
    """
    if tidx < seqlen:
        self.row_sum[0] = mX[tidx]
    """,
    """
    row_sum = self.row_sum
    if tidx < seqlen:
        row_sum[0] = mX[tidx]
    """,
    fixable=True,
)

TYPE_CHANGE = describe(
    "carried-type-change",
    "A carried value leaves a runtime region with another type than it entered with",
    """
    Nothing is promoted where the paths join. A Python `int` enters as `Int32` and a `float` as
    `Float32`, None must stay None, and a tuple or list must keep its length. Literals widen what
    they meet: `Float16` plus `0.5` is `Float32`.
    """,
    """
    total = 0
    for i in range(n):
        total += Float32(mX[i])
    """,
    """
    total = Float32(0)
    for i in range(n):
        total += Float32(mX[i])
    """,
    fixable=True,
)

TERNARY = describe(
    "ternary-type-mismatch",
    "The arms of a runtime conditional expression have different types",
    """
    With a runtime test both arms are evaluated, and they must have exactly the same type. With a
    static test only one is, and no `const_expr` is needed.
    """,
    "value = Float32(mX[tidx]) if tidx < seqlen else 0",
    "value = Float32(mX[tidx]) if tidx < seqlen else Float32(0)",
    fixable=True,
)


@CHECKS.on(Uncarriable)
def _uncarriable(fact: Uncarriable) -> Finding:
    module, region, name = fact.frame.module, fact.region, fact.name
    holder = f"`{fact.path}` is {in_words(fact.what)}"
    code = "TypeError" if fact.what.kind is Kind.DATA_TYPE else "TYPE_DYNAMIC_EXPR_UNSUPPORTED"
    marks = [Mark(module, fact.bound_at, holder), region_mark(region)]
    fix = make_static(region) if region.kind is RegionKind.IF else None
    remedy = fix.title if fix else None
    carries = f"makes this runtime `{region.kind}` carry `{name}`, which it cannot"
    if all(touch.how is How.INVOKED for touch in fact.touches):
        assert isinstance(fact.node, ast.Call)
        method = ast.unparse(fact.node.func)
        alias = _alias(method)
        return Finding(
            RECEIVER,
            f"calling `{method}` {carries}",
            f"`{name}` is carried because a method is called on it",
            marks,
            remedy
            or f"write `{alias} = {method}` before the `{region.kind}` and call `{alias}(...)`",
            code,
            fix or _hoist(fact),
            [] if fact.bound_at else [holder],
            at=(module, fact.node.func),
            cause=(region.node, name),
        )
    if (
        not remedy
        and isinstance(fact.node, ast.Subscript)
        and isinstance(fact.node.value, ast.Attribute)
    ):
        target = fact.node.value
        remedy = (
            f"write `{target.attr} = {ast.unparse(target)}` before the `{region.kind}` "
            f"and store through `{target.attr}`"
        )
    return Finding(
        WRITE,
        f"writing {quoted(fact.node)} {carries}",
        f"`{name}` is carried because it is written",
        marks,
        remedy
        or "keep what changes at run time in a local number or tensor, "
        "and choose Python objects under `const_expr`",
        code,
        fix,
        [] if fact.bound_at else [holder],
        cause=(region.node, name),
    )


def _alias(method: str) -> str:
    return method.replace(".", "_")


def _hoist(fact: Uncarriable) -> Fix | None:
    """Look each method up before the region."""
    module, function = fact.frame.module, fact.frame.function
    if not fact.hoistable or not function or not isinstance(function.node, ast.FunctionDef):
        return None
    calls = [touch.node.func for touch in fact.touches if isinstance(touch.node, ast.Call)]
    if _may_be_absent(fact, calls, function.node.body):
        return None
    methods = dict.fromkeys(ast.unparse(call) for call in calls)
    if any(_alias(method) in syntax.variables(module, function.node) for method in methods):
        return None
    start = span_of(module, fact.region.node)
    edits = [Edit("insert-before", start, f"{_alias(method)} = {method}") for method in methods]
    edits += [Edit("replace", module.span(call), _alias(ast.unparse(call))) for call in calls]
    safe = all(fact.resolves(method.split(".")[1:]) for method in methods)
    return Fix("look the method up before the region", tuple(edits), safe)


def _may_be_absent(fact: Uncarriable, calls: list[ast.expr], body: list[ast.stmt]) -> bool:
    """Whether a static test around a call may be what keeps it from a receiver that is None."""
    guards = [
        node
        for node in ast.walk(fact.region.node)
        if isinstance(node, (ast.If, ast.IfExp)) and is_const_expr(node.test)
        if any(inner in calls for inner in ast.walk(node))
    ]
    source = fact.bound_at
    if isinstance(source, ast.arg) and source.annotation:
        text = ast.unparse(source.annotation)
        is_sure = "[" in text and "Optional" not in text and "None" not in text
    else:
        is_sure = (
            source in body
            and isinstance(source, ast.Assign | ast.AnnAssign)
            and type(source.value) is ast.Call
        )
    return bool(guards) and not is_sure


@CHECKS.on(JoinMismatch)
def _join(fact: JoinMismatch) -> Finding:
    module, region = fact.frame.module, fact.region
    fix = make_static(region) if region.kind is RegionKind.IF else None
    remedy = f"give `{fact.path}` the same type and structure before and inside the `{region.kind}`"
    if fix:
        remedy = fix.title
    elif fact.resized:
        fix = make_static(region)
        remedy = "change the list's length only in a loop over `range_constexpr`"
    elif fact.path == fact.name and fact.after_type in numeric.TYPES:
        wanted = numeric.short(fact.after_type or "")
        remedy = f"start `{fact.name}` as `{wanted}`, or convert it back inside the `{region.kind}`"
        fix = _typed_start(fact)
    start = Mark(module, fact.bound_at, f"starts as {fact.before}")
    if type(none := fact.earlier) is NoneValue and not fact.unbound:
        start = Mark(none.module, none.node, start.message)
    elif fact.earlier and not fact.unbound:
        start = start._replace(message=f"after this, it may be {fact.before}")
    elif fact.unbound:
        said = "bound here, but not in this specialisation, so it enters the region as None"
        start = start._replace(message=said)
        remedy = f"give `{fact.name}` a value before the `{region.kind}` in every specialisation"
    return Finding(
        TYPE_CHANGE,
        f"`{fact.path}` enters this runtime `{region.kind}` as {fact.before} "
        f"and leaves it as {fact.after}",
        f"becomes {fact.after}",
        [start, region_mark(region)],
        remedy,
        "TYPE_UNSTABLE_JOIN" if fact.path == fact.name else "CONTAINER_STRUCTURE_CHANGED",
        fix,
        cause=(fact.bound_at or region.node, fact.name),
        per_specialisation=fact.starts_as_none,
        calls=isinstance(fact.bound_at, ast.arg),
    )


def _is_number(node: ast.AST | None) -> bool:
    node = node.operand if isinstance(node, ast.UnaryOp) else node
    return isinstance(node, ast.Constant) and type(node.value) in (int, float)


def _fits(node: ast.expr, wanted: str) -> bool:
    """Whether converting a literal keeps its value."""
    is_float = any(
        type(part) is ast.Constant and type(part.value) is float for part in ast.walk(node)
    )
    return numeric.TYPES[wanted].is_float or (not is_float and wanted != numeric.BOOLEAN)


def _typed_start(fact: JoinMismatch) -> Fix | None:
    start, wanted = fact.bound_at, fact.after_type
    if not isinstance(start, ast.Assign) or len(start.targets) > 1 or not wanted:
        return None
    if not _is_number(start.value) or not _fits(start.value, wanted):
        return None
    edit = Edit("replace", fact.frame.module.span(start.value), f"${{{wanted}}}($0)")
    return Fix(f"start it as `{numeric.short(wanted)}`", (edit,), safe=False)


@CHECKS.on(TernaryMismatch)
def _ternary(fact: TernaryMismatch) -> Finding:
    fix = None
    if isinstance(fact.node, ast.IfExp):
        for arm, wanted in zip((fact.node.orelse, fact.node.body), fact.types, strict=True):
            if not fix and wanted in numeric.TYPES and _is_number(arm) and _fits(arm, wanted):
                edit = Edit("replace", fact.frame.module.span(arm), f"${{{wanted}}}($0)")
                fix = Fix(f"convert the literal to `{numeric.short(wanted)}`", (edit,), safe=False)
    return Finding(
        TERNARY,
        f"the arms of this runtime conditional are {fact.then} and {fact.otherwise}",
        "both arms are evaluated",
        help="convert one arm to the type of the other",
        code="TYPE_CONDITIONAL_BRANCH_MISMATCH",
        fix=fix,
    )
