"""Compares the engine with CPython on generated programs. For a long run, which prints each
disagreement as a minimal program:

    python -m tests.engine.cpython --count 20000 --seed 1
"""

import argparse
import ast
import copy
import sys
import types
import warnings
from collections import Counter
from contextlib import suppress
from functools import cache
from typing import NamedTuple

from tests.engine.plain import admits, infer, is_known
from tests.engine.programs import PRELUDE, SETTINGS, program

_MOST_STEPS = 300
_SORTS = {"static": False, "with-inputs": True}


class Comparison(NamedTuple):
    problem: str | None
    """The first disagreement. Its first word is its kind."""
    values: int = 0
    known: int = 0


class _Abandoned(BaseException):
    """The rest of a run is not compared."""


class _Watched(ast.NodeTransformer):
    """Abandons a run at a loop with no pass, since the engine takes a loop of unknown length to
    run, and at one that does not end or that fills the memory."""

    def visit_For(self, node):
        self.generic_visit(node)
        match node.iter:
            case ast.Call(func=ast.Name("enumerate"), args=[counted]):
                node.iter.args = [ast.Call(ast.Name("passes", ast.Load()), [counted], [])]
            case _:
                node.iter = ast.Call(ast.Name("passes", ast.Load()), [node.iter], [])
        return node

    def visit_While(self, node):
        self.generic_visit(node)
        node.body.insert(0, ast.parse("step()").body[0])
        return [ast.parse(f"[*passes([1] * ({ast.unparse(node.test)}))]").body[0], node]


@cache
def _prelude():
    module = sys.modules["prelude"] = types.ModuleType("prelude")
    exec(PRELUDE, vars(module))
    return vars(module)


def _compiled(text):
    tree = _Watched().visit(ast.parse("\n" * PRELUDE.count("\n") + text))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", SyntaxWarning)
        return compile(ast.fix_missing_locations(tree), "program", "exec")


def _is_huge(value):
    return isinstance(value, (str, tuple, list, set, dict)) and len(value) > _MOST_STEPS


def _execute(code, setting):
    """The line and value of each `see`, and whether the run got to its end."""
    seen, steps = [], iter(range(_MOST_STEPS))

    def step():
        frame = sys._getframe(1)
        variables = (frame.f_back if frame.f_code.co_name == "passes" else frame).f_locals
        if next(steps, None) is None or any(map(_is_huge, variables.values())):
            raise _Abandoned

    def see(value):
        is_view = isinstance(value, (type({}.keys()), type({}.values())))
        seen.append((sys._getframe(1).f_lineno, value if is_view else copy.deepcopy(value)))

    def passes(iterable):
        is_container = isinstance(iterable, (list, set))
        before, ran = list(iterable) if is_container else None, False
        for item in iterable:
            step()
            yield item
            ran = True
            if is_container and list(iterable) != before:
                raise _Abandoned  # the body changes what it loops over
        if not ran:
            raise _Abandoned

    names = {**_prelude(), "see": see, "passes": passes, "step": step}
    names["Box"].step = 1
    exec(code, names)
    try:
        names["main"](**setting)
    except (Exception, _Abandoned):
        return seen, False
    return seen, True


def compare(text):
    settings = [{}] if text.startswith("def main()") else SETTINGS
    code = _compiled(text)
    try:
        inferred = infer(PRELUDE + text, settings)
    except Exception as error:
        return Comparison(f"{type(error).__name__} in the engine: {error}")
    values = known = 0
    above = PRELUDE.count("\n")
    for setting, engine in zip(settings, inferred, strict=True):
        seen, ended = _execute(code, setting)
        for line, actual in seen:
            pictures = engine.seen.get(line, [])
            if not any(admits(picture, actual) for picture in pictures):
                return Comparison(
                    f"value on line {line - above}: {actual!r}, not {pictures} {setting}"
                )
            values, known = values + 1, known + all(map(is_known, pictures))
        if ended and (faults := engine.faults):
            return Comparison(f"fault {faults[0]} at `{ast.unparse(faults[0].node)}` {setting}")
    return Comparison(None, values, known)


def _smaller(text):
    """The program less one statement, or with a part in the place of what holds it."""
    tree = ast.parse(text)
    for node in ast.walk(tree.body[0]):
        for _, parts in ast.iter_fields(node):
            for position, part in enumerate(parts if isinstance(parts, list) else ()):
                inner = [[child] for child in _children(part) if isinstance(child, ast.expr)]
                if isinstance(part, ast.Call):
                    inner = inner[1:]
                if isinstance(part, ast.stmt):
                    inner = [[], [c for c in _children(part) if isinstance(c, ast.stmt)]]
                for replacement in inner:
                    whole = list(parts)
                    parts[position : position + 1] = replacement
                    with suppress(ValueError, AttributeError, IndexError):  # no longer Python
                        yield ast.unparse(tree) + "\n"
                    parts[:] = whole


def _children(part):
    return list(ast.iter_child_nodes(part)) if isinstance(part, ast.AST) else []


def minimised(text):
    def kind(candidate):
        try:
            return (compare(candidate).problem or " ").split(" ")[0]
        except (SyntaxError, NameError):
            return None

    wanted = kind(text)
    head, body = text.split("return calls + i\n")
    head += "return calls + i\n"
    while True:
        bodies = (smaller.partition("\n")[2] for smaller in _smaller(f"def main():\n{body}"))
        found = next((b for b in bodies if len(b) < len(body) and kind(head + b) == wanted), None)
        if found is None:
            return head + body
        body = found


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=5000, help="programs of each sort")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--show", type=int, default=10, help="disagreements to print")
    parser.add_argument("--sort", choices=_SORTS, help="only programs of one sort")
    options = parser.parse_args()
    failed = 0
    for sort in [options.sort] if options.sort else _SORTS:
        total = Counter()
        for number in range(options.count):
            text = program(f"{options.seed}/{number}", _SORTS[sort])
            result = compare(text)
            total.update(values=result.values, known=result.known, wrong=bool(result.problem))
            if result.problem and total["wrong"] <= options.show:
                text = minimised(text)
                print(text.split("return calls + i\n")[1] + f"# {compare(text).problem}\n")
        print(
            f"{sort}: {total['wrong']} of {options.count}"
            f" programs disagree; {total['known']} of {total['values']} values are known"
        )
        failed += total["wrong"]
    return bool(failed)


if __name__ == "__main__":
    sys.exit(main())
