"""The plain Python in a cell that IPython runs, line for line."""

import re
from collections.abc import Iterator, Sequence

_PYTHON_CELL_MAGICS = ("capture", "debug", "prun", "python", "python3", "time", "timeit")
_LINE_MAGICS = (
    "aimport|alias|alias_magic|autoawait|autocall|automagic|autoreload|bookmark|cat|cd|clear|"
    "code_wrap|colors|conda|config|copy|cp|debug|dhist|dirs|doctest_mode|echo|ed|edit|env|gui|hist|"
    "history|killbgscripts|ldir|less|lf|lk|ll|load|load_ext|loadpy|logoff|logon|logstart|logstate|"
    "logstop|ls|lsmagic|lx|macro|magic|mamba|man|matplotlib|micromamba|mkdir|more|mv|notebook|page|"
    "pastebin|pdb|pdef|pdoc|pfile|pinfo|pinfo2|pip|popd|pprint|precision|prun|psearch|psource|"
    "pushd|pwd|pycat|pylab|quickref|recall|rehashx|reload_ext|rep|rerun|reset|reset_selective|rm|"
    "rmdir|run|save|sc|set_env|sx|system|tb|tensorboard|time|timeit|unalias|unload_ext|uv|who|"
    "who_ls|whos|xdel|xmode"
)
_QUOTED = r"""(?!"{3}|'{3})(?:"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*')"""
_COMMAND = (
    r"[%!?,;/]"  # An escape.
    rf"""|(?:[^"'#]|{_QUOTED})*\?\s*$"""  # A request for help.
    # A line magic without its `%`, where what follows the name makes no sense as Python.
    rf"|(?:{_LINE_MAGICS}) +(?!(?:and|if|in|is|not|or)\b)"
    r"""(?:[\w~$"'{]|[-./]+[\w/~]|\*\.|[-./*]+\s*$)"""
)
_ASSIGNED_COMMAND = rf"""((?:[^"'#=]|{_QUOTED})+=\s*)(?:!|%\w)"""
_PYTHON_PROMPT = r"\s*(?:>>>|\.\.\.)[ \t]?"
_IPYTHON_PROMPT = r"\s*(?:In \[\d+\]:|\.{3,}:) ?"
_TOKEN = r"""\\.|\"\"\"|'''|["'#()\[\]{}]"""


def translate(lines: Sequence[str]) -> tuple[list[str], list[str]] | None:
    """What IPython strips from the start of each line, and the Python that stands for the rest.

    None for a cell in another language.
    """
    body = 0
    for number, line in enumerate(lines):
        if magic := re.match(r"\s*%%(\w+\b|!)(?!\?)", line):
            if magic[1] not in _PYTHON_CELL_MAGICS:
                return None
            body = number + 1
        elif line.strip():
            break
    margins = [
        *(line.removesuffix(line.lstrip()) for line in lines[:body]),
        *_margins(lines[body:]),
    ]
    code = [line[len(margin) :] for margin, line in zip(margins, lines, strict=True)]
    return margins, list(_mask_commands(code))


def _margins(lines: Sequence[str]) -> list[str]:
    """The prompts of a pasted session, and the indentation of the cell as a whole."""
    prompts = [""] * len(lines)
    first = _first_code(lines)
    for pattern in (_PYTHON_PROMPT, _IPYTHON_PROMPT):
        if re.match(pattern, first) and not first.lstrip().startswith("..."):
            prompts = [match[0] if (match := re.match(pattern, line)) else "" for line in lines]
    rest = [line[len(prompt) :] for prompt, line in zip(prompts, lines, strict=True)]
    indent = (first := _first_code(rest)).removesuffix(first.lstrip())
    return [
        prompt + indent if line.startswith(indent) else prompt
        for prompt, line in zip(prompts, rest, strict=True)
    ]


def _first_code(lines: Sequence[str]) -> str:
    return next((line for line in lines if line.lstrip()[:1] not in ("", "#")), "")


def _mask_commands(lines: list[str]) -> Iterator[str]:
    """A command counts only where a statement may start: `% 2` inside brackets is arithmetic."""
    depth, quote, continued, in_command = 0, "", False, False
    for line in lines:
        code = line.lstrip()
        at_start = not (depth or quote or continued)
        continued = line.endswith("\\")
        if in_command:
            yield ""
        elif at_start and re.match(_COMMAND, code):
            in_command = True
            yield line.removesuffix(code) + "pass"
        elif at_start and (assigned := re.match(_ASSIGNED_COMMAND, line)):
            in_command = True
            yield assigned[1] + "get_ipython()"
        else:
            depth, quote = _scan(line, depth, quote)
            yield line
        in_command = in_command and continued


def _scan(line: str, depth: int, quote: str) -> tuple[int, str]:
    """The open brackets and the open string after `line`."""
    for token in re.findall(_TOKEN, line):
        if quote:
            quote = "" if token.startswith(quote) else quote
        elif token == "#":
            break
        elif token[0] in "\"'":
            quote = token
        elif token in "([{":
            depth += 1
        elif token in ")]}":
            depth = max(depth - 1, 0)
    return depth, quote if len(quote) == 3 or line.endswith("\\") else ""
