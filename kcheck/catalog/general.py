"""The rules about files, suppression comments and kcheck itself."""

from kcheck.diagnostics.model import GAVE_UP
from kcheck.diagnostics.rule import Rule
from kcheck.source.files import MAX_NOTEBOOK_BYTES, MAX_SOURCE_BYTES
from kcheck.source.parsing import MAX_DEPTH

RULES = (
    Rule(
        "syntax-error",
        None,
        "error",
        "A file or a notebook cell cannot be decoded or parsed.",
        "kcheck parses with the Python that it runs on, so code in newer syntax needs kcheck "
        "installed under a newer Python. The other files, and a notebook's other cells, are "
        "still checked. A parameter or a keyword that is given twice counts too.\n\n"
        "When kcheck walks a folder, it parses only the files that may hold a kernel. A file "
        "named on the command line is always parsed.",
        bad="@cute.kernel\ndef scale(x: cute.Tensor)\n    x[0] = x[0] * 2\n",
        good="@cute.kernel\ndef scale(x: cute.Tensor):\n    x[0] = x[0] * 2\n",
    ),
    Rule(
        "unreadable-file",
        None,
        "error",
        "A file or a folder cannot be read.",
        "Nothing in it was checked. Give yourself permission to read it, or list it under "
        "`exclude`.",
    ),
    Rule(
        "limit-exceeded",
        None,
        "error",
        "A file is too large or too deeply nested to check.",
        f"A file may hold {MAX_SOURCE_BYTES // 10**6} MB of Python, and a notebook "
        f"{MAX_NOTEBOOK_BYTES // 10**6} MB with its outputs. Code may nest {MAX_DEPTH:,} levels "
        "deep, where each `elif` and each term of a sum is a level. Split the file, or list it "
        "under `exclude`.",
    ),
    Rule(
        GAVE_UP,
        None,
        "note",
        "A limit kept a call, a loop or a function from being analysed in full.",
        "The work on each entry point is bounded, in the statements that are run. Past a bound, a "
        "call is not followed or is answered from a like one, and a loop is checked for any pass "
        "and not for each. What is then not known is not reported, so a fault may be missed there. "
        "The summary counts these places, and `--extend-select analysis-limit` shows them.",
    ),
    Rule(
        "internal-error",
        None,
        "error",
        "kcheck itself failed on a function or a file.",
        "This is a bug in kcheck, not in the code being checked. Everything else is still "
        "reported, and the exit status is 2. Please report it with the code that it names. "
        "Until it is fixed, `# kcheck: ignore[internal-error]` on the function lets the run pass.",
    ),
    Rule(
        "unused-suppression",
        None,
        "warning",
        "A `# kcheck: ignore` comment suppresses nothing.",
        "The fault is gone, the comment is on the wrong statement, or it names no known rule. "
        "Left in place, it may hide a later fault.\n\n"
        "This rule is off unless selected, as with `--extend-select unused-suppression`. Run it "
        "on the whole project and with all its targets: a fault may show only from one caller "
        "or in one release.",
        bad="x[0] = 1.0  # kcheck: ignore[early-exit]\n",
        good="x[0] = 1.0\n",
    ),
)
