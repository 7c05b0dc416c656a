"""A specialisation, in words."""

from kcheck.engine.closures import Class, Function, Member
from kcheck.engine.values import External, Sym
from kcheck.logic.atoms import Atom, Atoms, Test
from kcheck.logic.bdd import Setting


def describe(atoms: Atoms[Sym], setting: Setting, stated: str = "") -> str:
    """As in "`a` is true and `b` is None"."""
    clauses = (_clause(atoms[variable], outcome) for variable, outcome in setting)
    return " and ".join(clause for clause in dict.fromkeys(clauses) if clause != stated)


def _clause(atom: Atom[Sym], outcome: bool) -> str:
    subject = f"`{atom.subject.spelling}`"
    if atom.test is Test.TRUE:
        return f"{subject} is {'true' if outcome else 'false'}"
    if atom.test is Test.BELOW:
        return f"{subject} is {'below' if outcome else 'at least'} {_spelling(atom.operand)}"
    operand = "None" if atom.test is Test.IS_NONE else f"`{_spelling(atom.operand)}`"
    return f"{subject} is {'' if outcome else 'not '}{operand}"


def _spelling(operand: object) -> str:
    if type(operand) is Member:
        return f"{operand.cls.node.name}.{operand.name}"
    if type(operand) is Class:
        return operand.node.name
    if isinstance(operand, (External, Function)):
        return operand.name.rpartition(".")[2]
    return repr(operand)
