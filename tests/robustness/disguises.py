"""Rewrites of a module that change nothing for the compilers."""

import ast
import builtins
import io
import re
import string
import tokenize

# The compilers go by these spellings. Before 4.6, CuTe DSL takes any part of `self` for it.
SPECIAL = {"_", "cls", "const_expr", "range_constexpr", "loc", "ip", *vars(builtins)}
COMMENTS = [
    *("note", "é → ∑", "def f(): return", "import quack", "@cute.jit", "const_expr(flag)"),
    *("Rewriter.visit_If = patched", '"__extract_mlir_values__"', "kernel.launch()", "globals()"),
    *("cute.compile[FrontendNext](run)", "from_dlpack", "griddepcontrol.wait", "def wait(self):"),
    *("@cute.struct", "__annotations__", "import tilelang", "@T.prim_func", "T.Kernel(1)", "sm_90"),
    *("if_stmt_binding_inline_replayable_binds", "yield", "nonlocal x", "isinstance(x, int)"),
]
TEMPTING_NAMES = ["launch", "stream", "from_dlpack", "kernel", "run", "key", "enable_pyir"]
_UNRELATED = """

def unrelated_{0}(values, limit={0}):
    total = 0
    for value in values:
        total += min(value, limit)
    return total
"""
_UNRELATED_KERNEL = (
    """

@cute.kernel
def unrelated_kernel_{0}(out: cute.Tensor):
"""
    + "    out[0] = out[1]\n" * 400
)


def normalised(text, rng):
    """As a formatter leaves it: no comment, no spare bracket, each statement on one line."""
    return ast.unparse(ast.parse(text)) + "\n"


def _tokens(text):
    """(kind, text, whether a space precedes it). An f-string is one token on every Python."""
    lines, open_strings, previous = text.split("\n"), [], (0, 0)
    for token in tokenize.generate_tokens(io.StringIO(text).readline):
        kind, start = tokenize.tok_name[token.type], token.start
        if kind == "FSTRING_START":
            open_strings.append(start)
        elif kind == "FSTRING_END":
            start = open_strings.pop()
        if not open_strings:
            (first, column), (last, end) = start, token.end
            whole = "\n".join(
                [*lines[first - 1 : last - 1], *(s[:end] for s in lines[last - 1 : last])]
            )
            yield kind, whole[column:], start != previous
            previous = token.end


def _laid_out(text, unit, between, ending):
    """`between(gap, left, right, in brackets)` parts two tokens, and `ending()` ends a line."""
    text = normalised(text, None)
    pieces, brackets, depth, left = [], 0, 0, None
    for kind, token, spaced in _tokens(text):
        depth += (kind == "INDENT") - (kind == "DEDENT")
        if kind == "NEWLINE":
            pieces.append(ending() + "\n")
            left = None
        elif kind not in ("INDENT", "DEDENT", "NL", "ENDMARKER"):
            pieces += [
                between(" " * spaced, left, token, brackets) if left else unit * depth,
                token,
            ]
            brackets += (token in "([{") - (token in ")]}")
            left = token
    result = "".join(pieces)
    assert ast.dump(ast.parse(result)) == ast.dump(ast.parse(text))
    return result


def wrapped(text, rng):
    """With another indent, and lines broken where a formatter might break them."""

    def between(gap, left, right, brackets):
        breakable = brackets and (gap or left in "([{" or right in ")]}.")
        return "\n  " if breakable and rng.random() < 0.3 else gap

    return _laid_out(text, rng.choice(["\t", "  "]), between, lambda: rng.choice(["", "\n"]))


def commented(text, rng):
    """With comments that look like code."""
    names = sorted({n.id for n in ast.walk(ast.parse(text)) if isinstance(n, ast.Name)}) or ["x"]

    def comment():
        return "  # " + rng.choice([*COMMENTS, f"global {rng.choice(names)}", rng.choice(names)])

    def between(gap, left, right, brackets):
        return comment() + "\n" if brackets and left in "(," and rng.random() < 0.2 else gap

    return _laid_out(text, "    ", between, lambda: rng.choice(["", comment()]))


def spaced(text, rng):
    """With spaces, tabs and backslashes between any two tokens."""

    def between(gap, left, right, brackets):
        return rng.choice([gap] * 12 + [" ", "  ", "\t", " \\\n  "])

    return _laid_out(text, "    ", between, lambda: rng.choice(["", " "]))


def _locals(tree):
    """Names that only functions bind, by assignment, and that nothing else spells."""
    bound, fixed = set(), set()

    def visit(node, in_function):
        if isinstance(node, ast.Name) and not isinstance(node.ctx, ast.Load):
            (bound if in_function else fixed).add(node.id)
        elif isinstance(node, ast.alias):
            fixed.add((node.asname or node.name).partition(".")[0])
        elif isinstance(node, ast.arg):
            fixed.add(node.arg)
        elif isinstance(node, ast.Global):
            fixed.update(node.names)
        elif isinstance(node, ast.Constant) and isinstance(node.value, str):
            fixed.add(node.value)
        elif isinstance(name := getattr(node, "name", None), str):
            fixed.add(name)
        if isinstance(node, ast.FunctionDef | ast.Lambda | ast.ClassDef):
            in_function = not isinstance(node, ast.ClassDef)
        for child in ast.iter_child_nodes(node):
            visit(child, in_function)

    visit(tree, False)
    return sorted(name for name in bound - fixed - SPECIAL if name not in "self")


def renamed(text, rng):
    """With a meaningless or a misleading name for each local."""
    tree = ast.parse(text)
    tempting = [name for name in TEMPTING_NAMES if not re.search(rf"\b{name}\b", text)]
    new = {
        name: "".join(rng.choices(string.ascii_letters + "é", k=rng.randint(1, 9))) + f"_{number}"
        for number, name in enumerate(_locals(tree))
    }
    new |= zip(rng.sample(list(new), len(new)), tempting, strict=False)
    for node in ast.walk(tree):
        if isinstance(node, ast.Name):
            node.id = new.get(node.id, node.id)
        elif isinstance(node, ast.Nonlocal):
            node.names = [new.get(name, name) for name in node.names]
    return ast.unparse(tree) + "\n"


def padded(text, rng):
    """With many lines of comment and blank ones after every statement, and unrelated functions."""

    def ending():
        return "".join(rng.choice(["\n", f"\n# {rng.choice(COMMENTS)}"]) for _ in range(14))

    text = _laid_out(text, "    ", lambda gap, *_: gap, ending)
    text += "".join(_UNRELATED.format(number) for number in range(40))
    return text + "".join(_UNRELATED_KERNEL.format(number) for number in range(4))
