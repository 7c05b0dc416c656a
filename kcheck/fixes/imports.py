"""Taking names out of a `from` import, on libcst's tree."""

from collections.abc import Container

import libcst as cst

from kcheck.fixes.outline import Declined


def without(node: cst.CSTNode, names: Container[str]) -> cst.ImportFrom:
    """Raises `Declined` if no name would be left, or a comment would be lost."""
    if not isinstance(node, cst.ImportFrom) or isinstance(node.names, cst.ImportStar):
        raise Declined
    kept = [a for a in node.names if (a.evaluated_alias or a.evaluated_name) not in names]
    if not kept:
        raise Declined
    last, comma, rpar = kept[-1], node.names[-1].comma, node.rpar
    # The new last name ends as the old one did, but keeps the comment on its own line.
    ending = last.comma.whitespace_after if isinstance(last.comma, cst.Comma) else None
    if last is not node.names[-1] and isinstance(ending, cst.ParenthesizedWhitespace):
        if isinstance(comma, cst.Comma) and _breaks(comma.whitespace_after):
            space = comma.whitespace_after.with_changes(first_line=ending.first_line)
            comma = comma.with_changes(whitespace_after=space)
        elif rpar and _breaks(rpar.whitespace_before):
            space = rpar.whitespace_before.with_changes(first_line=ending.first_line)
            rpar = rpar.with_changes(whitespace_before=space)
    shorter = node.with_changes(names=[*kept[:-1], last.with_changes(comma=comma)], rpar=rpar)
    if _comments(shorter) != _comments(node):
        raise Declined
    return shorter


def _breaks(space: cst.CSTNode) -> bool:
    return isinstance(space, cst.ParenthesizedWhitespace)


def _comments(node: cst.ImportFrom) -> int:
    return cst.Module([]).code_for_node(node).count("#")
