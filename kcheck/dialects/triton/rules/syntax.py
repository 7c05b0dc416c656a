"""Names and syntax that the compiler refuses in a jit function."""

import ast

from kcheck.diagnostics.model import Edit, Fix
from kcheck.dialects.triton.api import RULES as API_RULES
from kcheck.dialects.triton.capabilities import CAPABILITIES
from kcheck.dialects.triton.facts import PlainFunction, PlainGlobal, Refusal, Refused
from kcheck.dialects.triton.rules.registry import CHECKS, describe, on, word
from kcheck.engine.facts import Mismatch
from kcheck.rules.doubts import Doubt
from kcheck.rules.finding import Finding, Mark, span_of
from kcheck.rules.specialisations import misfit_words
from kcheck.semantic.syntax import last_name, quoted

_ASSUMED = Doubt(
    "warning",
    "no release was named, so the newest known one is assumed; "
    "name yours with `--target triton==VERSION`",
)
_UNKNOWN_API, _UNKNOWN_KEYWORD, _ = API_RULES

GLOBAL = describe(
    "global-capture",
    "A jit function reads a global that is not a `tl.constexpr`",
    """
    Of the globals and the variables of enclosing functions, a jit function may read modules, jit
    functions, dtypes, named-tuple classes and instances of `tl.constexpr`. An annotation makes no
    instance. The capability `plain-globals` stands for `TRITON_ALLOW_NON_CONSTEXPR_GLOBALS=1`.
    """,
    "FLOOR: tl.constexpr = 1e-6",
    "FLOOR = tl.constexpr(1e-6)",
    fixable=True,
)

MISSING_JIT = describe(
    "missing-jit",
    "A jit function refers to a function that has no `@triton.jit`",
    """
    The compiler cannot trace a plain function, be it the project's or PyTorch's. From 3.5 it
    refuses the reference while it hashes the source, so also in an arm that is never traced.
    """,
    """
    def softplus(x):
        return tl.log(1 + tl.exp(x))
    """,
    """
    @triton.jit
    def softplus(x):
        return tl.log(1 + tl.exp(x))
    """,
    fixable=True,
)

UNSUPPORTED = describe(
    "unsupported-construct",
    "Python that the compiler does not translate",
    """
    A jit function is not run: the compiler walks its syntax tree, and knows a part of Python. Its
    builtins are `len`, `list`, `range`, `float`, `int`, `isinstance`, `getattr`, `hasattr`,
    `print`, `min` and `max`. A construct is refused only where it is traced, but for `a = b = ...`.

    A `raise` under a test of a static value says which specialisations are not meant to be, and is
    reported only where the constants of a launch lead to it.
    """,
    "variance = tl.sum(centred**2)",
    "variance = tl.sum(centred * centred)",
    fixable=True,
)

EARLY_EXIT = describe(
    "early-exit",
    "A `break` or `continue`, or a `return` in a runtime loop",
    """
    Loops are structured, and cannot be left early. A `return` is allowed in `tl.static_range`, and
    in a function that the loop calls.
    """,
    """
    for i in range(n):
        if tl.load(done + i):
            break
        total += 1
    """,
    """
    i = 0
    while (i < n) and not tl.load(done + i):
        total += 1
        i += 1
    """,
)

_CONSTRUCTS = {
    "Dict": "a dictionary",
    "Set": "a set",
    "Lambda": "a lambda",
    "Starred": "a starred item",
    "DictComp": "a dictionary",
    "SetComp": "a set",
    "GeneratorExp": "a generator",
    "List": "a list as a target",
    "Delete": "`del`",
    "ImportFrom": "`import`",
    "FunctionDef": "a nested function",
    "ClassDef": "a class",
    "TypingForm": "this annotation",
}
_NEWER = {
    "chained-comparisons": "a chained comparison",
    "short-circuits": "`and` or `or` of more than two operands",
    "variadic-functions": "`*args`",
    "keyword-only-parameters": "a keyword-only parameter",
    "comprehensions": "a comprehension",
    "named-expressions": "`:=`, or a nested tuple as a target,",
}
_IN_LANGUAGE = {"abs": "`tl.abs`", "sum": "`tl.sum`", "pow": "`libdevice.pow`"}

word(
    UNSUPPORTED,
    {
        Refusal.CHAINED_ASSIGNMENT: ("an assignment has several targets", "assign each by itself"),
        Refusal.ITEM_ASSIGNMENT: (
            "an item cannot be assigned",
            "make a new value, as with `tl.where`, or write to memory with `tl.store`",
        ),
        Refusal.TUPLE_CHANGED: (
            "a list is a tuple in a jit function, and has no `{0}`",
            "make a new one, as with `items + (item,)`",
        ),
        Refusal.LOOP_ITERABLE: (
            "a `for` takes one name and a call of `range`, `tl.range` or `tl.static_range`",
            "loop over `tl.static_range(len(items))`, and subscript the tuple",
        ),
        Refusal.TUNED_CALLEE: (
            "`{0}` has a tuner or heuristics, so only the host can launch it",
            "move its body to a plain jit function, and call that from both",
        ),
        Refusal.LOOP_ELSE: ("a runtime loop has an `else`", "put the statements after the loop"),
        Refusal.COMPREHENSION: (
            "a comprehension must have one `for`, over a tuple",
            "build the tuple in a loop over `tl.static_range`",
        ),
        Refusal.STATIC_WHILE: (
            "the test of a `while` must be a runtime value",
            "keep the condition in a plain variable, or loop over `tl.static_range`",
        ),
        Refusal.BLOCK_INDEX: (
            "a block can be subscripted only with `None` and `:`",
            "load the element from memory, or pick it with `tl.sum(tl.where(...))`",
        ),
        Refusal.STATIC_ASSERT_FORM: (
            "`tl.static_assert` takes one or two arguments, and no keywords",
            "pass the message by position",
        ),
    },
    calls=False,
)
word(
    EARLY_EXIT,
    {
        Refusal.JUMP: (
            "`{0}` is not supported, even in an unrolled loop",
            "put the rest of the body under an `if`, or make the condition part of a `while`",
        ),
        Refusal.RETURN_IN_LOOP: (
            "`return` is in a loop that runs on the device",
            "put the rest of the body under an `if`, or make the condition part of a `while`",
        ),
    },
    calls=False,
)
word(
    _UNKNOWN_API,
    {Refusal.NO_METHOD: ("a tensor has no `{0}`", "see `triton.language.tensor` for what it has")},
)


@on(Refusal.SYNTAX)
def _syntax(fact: Refused) -> Finding:
    kind = str(fact.details[0])
    construct = _CONSTRUCTS.get(kind, f"`{kind.lower()}`")
    remedy = "use `tl.static_assert` or `tl.device_assert`" if kind == "Raise" else None
    return Finding(UNSUPPORTED, f"{construct} is not supported in a jit function", help=remedy)


@on(Refusal.NEWER_SYNTAX)
def _newer(fact: Refused) -> Finding:
    capability = str(fact.details[0])
    since = CAPABILITIES[capability].since
    return Finding(UNSUPPORTED, f"{_NEWER[capability]} needs Triton {since} or newer")


@on(Refusal.BUILTIN)
def _builtin(fact: Refused) -> Finding:
    name = str(fact.details[0])
    finding = Finding(UNSUPPORTED, f"the builtin `{name}` does not exist in a jit function")
    finding.help = f"use {_IN_LANGUAGE[name]}" if name in _IN_LANGUAGE else None
    if name not in _IN_LANGUAGE and fact.frame.function:  # one for all the annotations that have it
        finding.cause = fact.frame.function.node, name
    if name == "abs":
        edit = Edit("replace", fact.frame.module.span(fact.node), "${triton.language.abs}")
        finding.fix = Fix("use `tl.abs`", (edit,), safe=False)
    return finding


@on(Refusal.OPERATOR)
def _operator(fact: Refused) -> Finding:
    message, remedy = {
        "Pow": ("`**` is applied to a tensor", "multiply, or use `libdevice.pow`"),
        "MatMult": ("`@` is not supported", "use `tl.dot`"),
        "In": ("`in` is not supported, even on static values", "compare with each item"),
        "UAdd": ("unary `+` is applied to a tensor", "leave it out"),
    }[str(fact.details[0])]
    finding = Finding(UNSUPPORTED, message, help=remedy, calls=True)
    match fact.node:
        case ast.BinOp(ast.Name(name), ast.Pow(), ast.Constant(2)):
            edit = Edit("replace", fact.frame.module.span(fact.node), f"({name} * {name})")
            finding.fix = Fix("multiply", (edit,))
    return finding


@on(Refusal.NO_KEYWORD)
def _keyword(fact: Refused) -> Finding:
    name, mismatch = fact.details
    assert isinstance(mismatch, Mismatch)
    return Finding(_UNKNOWN_KEYWORD, f"`{name}` {misfit_words(mismatch, False)}")


@on(Refusal.BLOCK_POINTER)
def _block_pointer(fact: Refused) -> Finding:
    return Finding(
        _UNKNOWN_API,
        "block pointers were removed in Triton 3.9",
        "this raises",
        help="use `tl.make_tensor_descriptor`, or a block of pointers and a mask",
        doubts=[_ASSUMED] if fact.release_assumed else [],
        cause=fact.frame.function and fact.frame.function.node,
    )


@CHECKS.on(PlainGlobal)
def _plain_global(fact: PlainGlobal) -> Finding:
    finding = Finding(
        GLOBAL,
        f"`{fact.name}` is defined outside the jit function, and is not a `tl.constexpr`",
        "read here",
        help="define it as `tl.constexpr(...)`, or pass it as an argument",
        code="NameError",
        cause=(fact.frame.function and fact.frame.function.node, fact.name),
    )
    module, statement = fact.definition or (fact.frame.module, None)
    is_annotated = (
        isinstance(statement, ast.AnnAssign) and last_name(statement.annotation) == "constexpr"
    )
    said = "an annotation does not make it one" if is_annotated else "defined here"
    finding.marks = [Mark(module, statement, said)]
    if isinstance(statement, ast.Assign | ast.AnnAssign) and statement.value:
        if module is fact.frame.module and not isinstance(
            getattr(statement, "targets", [0])[0], ast.Tuple
        ):
            edit = Edit("replace", module.span(statement.value), "${triton.language.constexpr}($0)")
            finding.fix = Fix("make it a `tl.constexpr`", (edit,), safe=False)
    return finding


@CHECKS.on(PlainFunction)
def _plain_function(fact: PlainFunction) -> Finding:
    finding = Finding(
        MISSING_JIT,
        f"{quoted(fact.node)} is not a jit function",
        "used here",
        help="use the function of `triton.language`, or `math` on static values",
        cause=(fact.frame.function and fact.frame.function.node, ast.unparse(fact.node)),
    )
    if function := fact.function:
        finding.help = "add `@triton.jit`, or `@triton.constexpr_function` if it computes constants"
        finding.marks = [Mark(function.module, function.node, "defined here")]
        if function.module is fact.frame.module and isinstance(function.node, ast.FunctionDef):
            edit = Edit("decorate", span_of(function.module, function.node), "${triton.jit}")
            finding.fix = Fix("add `@triton.jit`", (edit,), safe=False)
    return finding
