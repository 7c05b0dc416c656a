"""Replacing nodes of a libcst tree with templates that may quote them."""

from collections.abc import Mapping
from typing import NamedTuple

import libcst as cst

from kcheck.fixes.outline import Declined

ORIGINAL = "_kcheck_original_"
"""The name that stands for the replaced text in a replacement."""


class Replacement(NamedTuple):
    template: cst.CSTNode
    inner_brackets: bool = False
    outer_brackets: bool = False


def parse_template(node: cst.CSTNode, code: str) -> cst.CSTNode:
    if isinstance(node, cst.BaseExpression):
        return cst.parse_expression(code)
    if isinstance(node, cst.Arg):
        call = cst.parse_expression(f"_({code})")
        if isinstance(call, cst.Call) and len(call.args) == 1:
            return call.args[0]
    else:
        row = cst.parse_statement(code)
        if isinstance(row, cst.SimpleStatementLine) and len(row.body) == 1:
            return row.body[0]
    raise Declined


def _bracketed(node: cst.CSTNode, wanted: bool) -> cst.CSTNode:
    if wanted and isinstance(node, cst.BaseExpression) and not node.lpar:
        return node.with_changes(lpar=[cst.LeftParen()], rpar=[cst.RightParen()])
    return node


class Replace(cst.CSTTransformer):
    def __init__(self, plan: Mapping[cst.CSTNode, Replacement]) -> None:
        self._plan = plan

    def on_leave(self, original_node: cst.CSTNode, updated_node: cst.CSTNode) -> cst.CSTNode:  # type: ignore[override]
        if original_node not in self._plan:
            return updated_node
        template, inner_brackets, outer_brackets = self._plan[original_node]
        old = updated_node
        # What surrounds the node in the source surrounds its replacement.
        kept: dict[str, object] = {}
        if isinstance(old, cst.Arg):
            kept = {"comma": old.comma, "whitespace_after_arg": old.whitespace_after_arg}
        elif isinstance(old, cst.BaseSmallStatement):
            kept = {"semicolon": old.semicolon}
        elif isinstance(old, cst.BaseExpression) and old.lpar and not _owns_brackets(old):
            kept = {"lpar": old.lpar, "rpar": old.rpar}
            if not outer_brackets and _spans_lines(old) and _wraps_original(template):
                return _called(template, old)
            old = old.with_changes(lpar=(), rpar=())
        elif isinstance(old, cst.Tuple) and not old.lpar:
            inner_brackets = True
        new = template.visit(_Substitute(_bracketed(old, inner_brackets)))
        assert isinstance(new, cst.CSTNode)
        if "lpar" in kept and isinstance(new, cst.BaseExpression):
            assert isinstance(updated_node, cst.BaseExpression)
            kept = {
                "lpar": [*updated_node.lpar, *new.lpar],
                "rpar": [*new.rpar, *updated_node.rpar],
            }
        return _bracketed(new.with_changes(**kept), outer_brackets)


def _owns_brackets(node: cst.BaseExpression) -> bool:
    return isinstance(node, cst.Tuple | cst.GeneratorExp | cst.Yield)


def _spans_lines(node: cst.BaseExpression) -> bool:
    return len(node.lpar) == 1 and "\n" in cst.Module([]).code_for_node(node)


def _wraps_original(template: cst.CSTNode) -> bool:
    return (
        isinstance(template, cst.Call)
        and cst.Module([]).code_for_node(template).partition("(")[2] == f"{ORIGINAL})"
        and cst.Module([]).code_for_node(template).count(ORIGINAL) == 1
    )


def _called(call: cst.CSTNode, argument: cst.BaseExpression) -> cst.CSTNode:
    """Turn the brackets that break `argument` over lines into those of the call."""
    inside = argument.with_changes(lpar=(), rpar=())
    return call.with_changes(
        whitespace_before_args=argument.lpar[0].whitespace_after,
        args=[cst.Arg(inside, whitespace_after_arg=argument.rpar[0].whitespace_before)],
    )


class _Substitute(cst.CSTTransformer):
    def __init__(self, original: cst.CSTNode) -> None:
        self._original = original

    def leave_Name(self, original_node: cst.Name, updated_node: cst.Name) -> cst.BaseExpression:
        if original_node.value != ORIGINAL:
            return updated_node
        assert isinstance(self._original, cst.BaseExpression)
        return self._original.with_changes(
            lpar=[*updated_node.lpar, *self._original.lpar],
            rpar=[*self._original.rpar, *updated_node.rpar],
        )
