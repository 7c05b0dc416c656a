"""Very long, very deep and circular code is analysed to its end, and a fault there is found.

Each check is a process: an overflow of the C stack would take the test run with it.
"""

import json
import textwrap

import pytest

from tests.cli.samples import spawn

HEADER = "import cutlass\nimport cutlass.cute as cute\nfrom cutlass import Int32, const_expr\n"
# Only the evaluator finds this, so it shows that the analysis got past what comes before.
FAULT = "if n > 0:\n    late = x[0]\nx[1] = late  # <- fault\n"


def function(name, parameters, body, decorator="@cute.jit\n"):
    return f"{decorator}def {name}({parameters}):\n{textwrap.indent(body, '    ')}"


def kernel(body, flags=(), before=""):
    parameters = ["x: cute.Tensor", "n: Int32", *(f"{f}: cutlass.Constexpr" for f in flags)]
    return HEADER + before + function("k", ", ".join(parameters), body + FAULT, "@cute.kernel\n")


def each(count, template):
    return "".join(template.format(i=i, next=i + 1) for i in range(count))


def chain(test):
    arms = each(500, f"elif {test}:\n    total = x[{{i}}]\n")
    return f"total = x[0]\n{arms[2:]}x[0] = total\n"


def nest(depth, header):
    opening = "".join(f"{'    ' * i}{header.format(i=i)}\n" for i in range(depth))
    return f"total = x[0]\n{opening}{'    ' * depth}total += x[1]\nx[0] = total\n"


FLAGS = [f"f{i}" for i in range(61)]
PARITY = "odd = False\n" + each(60, "odd = odd != f{i}\n") + "if const_expr(odd):\n    x[0] = 1.0\n"
PAIRS = " or ".join(f"(f{i} and f{i + 30})" for i in range(30))
DOUBLING = each(30, function("h{i}", "x, v", "return h{next}(x, v) + h{next}(x, v + 1)\n"))
CASES = {
    "runtime elif": kernel(chain("n == {i}")),
    "static elif": kernel(chain("const_expr(mode == {i})"), ["mode"]),
    "static elif on strings": kernel(chain("const_expr(mode == 'm{i}')"), ["mode"]),
    "static ternaries": kernel(f"x[0] = {each(300, '{i}.0 if m == {i} else ')}0.0\n", ["m"]),
    "runtime sum": kernel(f"x[0] = n{each(2000, ' + x[{i}]')}\n"),
    "static sum": kernel(f"if const_expr(m{' + m' * 2000} > 0):\n    x[0] = 1.0\n", ["m"]),
    "long conjunction": kernel(f"if n > 0{each(500, ' and x[{i}] > 0')}:\n    x[0] = 1.0\n"),
    "flags in a row": kernel("t = 0\n" + each(60, "if const_expr(f{i}):\n    t += {i}\n"), FLAGS),
    "flags that double": kernel(
        "t = 0\n" + each(60, "t = 2 * t + (1 if f{i} else 0)\n") + "x[0] = t\n", FLAGS
    ),
    "flags that grow a tuple": kernel(
        "t = ()\n" + each(60, "if const_expr(f{i}):\n    t = (*t, x[{i}])\n"), FLAGS
    ),
    "flags that return": kernel(each(60, "if const_expr(f{i} and f{next}):\n    return\n"), FLAGS),
    "flags that are asserted": kernel(each(30, "assert f{i} or not f{next}\n"), FLAGS),
    "parity of flags": kernel(PARITY, FLAGS),
    "distant pairs of flags": kernel(
        each(60, "if const_expr(f{i}):\n    x[0] = 1.0\n")
        + f"if const_expr({PAIRS}):\n    x[0] = 2.0\n",
        FLAGS,
    ),
    "nested flags": kernel(nest(60, "if const_expr(f{i}):"), FLAGS),
    "nested ifs": kernel(nest(60, "if n > {i}:")),
    "nested loops": kernel(nest(18, "for i{i} in range(n):")),
    "nested static loops": kernel(nest(18, "for i{i} in cutlass.range_constexpr(4):")),
    "huge static loop": kernel("for i in cutlass.range_constexpr(10**9):\n    x[i] = 0.0\n"),
    "huge constants": kernel("a = 9**9**9\nb = [0] * 10**10\nc = 'x' * 10**11\nd = 1 << 10**11\n"),
    "endless static while": kernel("i = 0\nwhile const_expr(i != m):\n    i += 1\n", ["m"]),
    "5,000 plain lines": kernel("v0 = x[0]\n" + each(5000, "v{next} = v{i} + x[{i}]\n")),
    "5,000 lines of regions": kernel(
        "v0 = x[0]\n" + each(1700, "v{next} = v{i}\nif n > {i}:\n    v{next} += x[{i}]\n")
    ),
    "runtime recursion": kernel(
        "walk(x, n)\n", before=function("walk", "x, n", "if n > 0:\n    walk(x, n - 1)\n")
    ),
    "static recursion": kernel(
        "x[0] = fib(x, m)\n",
        ["m"],
        function("fib", "x, m", "return x[0] if m < 2 else fib(x, m - 1) + fib(x, m - 2)\n"),
    ),
    "mutual recursion": kernel(
        "x[0] = ping(x, 40)\n",
        before=function("ping", "x, m", "return pong(x, m - 1) + pong(x, m - 2) if m > 0 else 0\n")
        + function("pong", "x, m", "return ping(x, m)\n", ""),
    ),
    "long chain of helpers": kernel(
        "h0(x)\n", before=each(500, function("h{i}", "x", "h{next}(x)\n")) + "h500 = print\n"
    ),
    "helpers that double": kernel("x[0] = h0(x, n)\n", before=DOUBLING + "h30 = lambda x, v: v\n"),
    "list that holds itself": kernel("a = [n]\na.append(a)\nif n > 1:\n    x[0] = a[0]\n"),
    "tuple that doubles": kernel("t = (n, n)\n" + "t = (t, t)\n" * 60 + "if n > 1:\n    t = t\n"),
    "circular globals and bases": kernel(
        "x[0] = P + A().size\n", before="P = Q\nQ = P\nclass A(B): pass\nclass B(A): pass\n"
    ),
}


def check(project, files):
    project.write(files)
    done = spawn("check", "--no-cache", "--output-format", "json", timeout=60)
    assert (done.returncode, done.stderr) == (1, "")
    report = json.loads(done.stdout)
    found = [(one["path"], one["line"], one["rule"]) for one in report["diagnostics"]]
    return found, report["summary"]["incomplete"]


def fault_in(text):
    return "a.py", text[: text.index("# <- fault")].count("\n") + 1, "region-local-name"


@pytest.mark.parametrize("name", CASES)
def test_fault_after_extreme_code_is_found(project, name):
    assert check(project, {"a.py": CASES[name]}) == ([fault_in(CASES[name])], 0)


@pytest.mark.parametrize(
    "files",
    [
        {"b.py": "from c import helper\n", "c.py": "from b import helper\n"},
        {"b.py": "from c import *\n", "c.py": "from b import *\nfrom c import *\n"},
        {"b.py": "from a import helper\n"},
        {"b.py": "import c\nhelper = c.helper\n", "c.py": "import b\nhelper = b.helper\n"},
        {"b/__init__.py": "from .c import helper\n", "b/c.py": "from . import helper\n"},
        {"b.py": "from m0 import *\n"}
        | {f"m{i}.py": each(14, "from m{i} import *\n") for i in range(14)},
    ],
    ids=["names", "stars", "back to the kernel", "attributes", "package", "clique of stars"],
)
def test_fault_after_circular_import_is_found(project, files):
    text = kernel("helper(x)\n", before="from b import helper\n")
    assert check(project, files | {"a.py": text}) == ([fault_in(text)], 0)
