"""Which inputs of a host function the key of a cache fixes."""

import ast
import re
from collections.abc import Iterable
from functools import cached_property

from kcheck.dialects.cute import conventions
from kcheck.dialects.cute.caching import options
from kcheck.dialects.cute.caching.dependencies import (
    Assignment,
    Dependencies,
    name_of,
    names_in,
    root_of,
)
from kcheck.dialects.cute.caching.derivation import PRESENCE, Derivation, Told, unused_arguments
from kcheck.semantic import syntax

_MAX_DEPTH = 12
_ASPECTS = {
    **dict.fromkeys(("shape", "size", "numel", "ndim", "dim"), "shape"),
    **dict.fromkeys(("dtype", "element_type", "element_size", "itemsize"), "dtype"),
    **dict.fromkeys(("stride", "is_contiguous", "dim_order"), "stride"),
}
# A compiled kernel does not depend on these.
_PLACEMENT_ATTRIBUTES = ("device", "get_device", "cuda_stream")
_RUNTIME_TYPES = re.compile(r"Tensor|\b(?:CUstream|Stream|device)\b")


class Key:
    """What a key is taken to fix: whatever it mentions, even through a function.

    An input that is compiled in as it is must also be told by the key, and not just go into it.
    """

    def __init__(
        self,
        flow: Dependencies,
        parts: Iterable[ast.expr],
        tests: Iterable[ast.expr],
        guessing: bool,
        cache: ast.expr | None = None,
    ) -> None:
        """`tests` decide whether the kernel is compiled. When `guessing`, the names of parameters
        and attributes are taken at their word. What goes into choosing the `cache` is fixed too.
        """
        self._flow = flow
        self.guessing = guessing
        self._expressions: set[str] = set()
        """Those that it mentions, in their normal spelling."""
        self._whole: set[str] = set()
        """The names that it mentions other than for their shape or type."""
        self._aspects: dict[str, list[ast.expr]] = {}
        self._fields: set[str] = set()
        self._covered: set[str] = set()
        """The names that it mentions for their shape or type."""
        self._settled: set[tuple[str, bool]] = set()
        """The questions to `_omits_name` that found nothing."""
        self.is_opaque = False
        """It may stand for anything, as one that the caller made does."""
        if cache:
            self._mention(cache)
        self._choosing = frozenset(self._whole)
        self._parts = list(parts)
        self._fixed = list(self._parts)
        """Its parts, and what checks pin down."""
        for part in self._fixed:
            self._mention(part)
        values = [value for part in self._parts for value in flow.values_of(part)]
        is_opaque = self.is_opaque or (bool(values) and all(map(_is_identity, values)))
        for check in flow.checks:
            if not options.only_declines(flow, check):
                self._pin(check.test, True)
        for test in tests:
            self._pin(test, None)
            self._parts.append(test)
        self.is_opaque = is_opaque

    def _mention(self, node: ast.AST) -> None:
        flow = self._flow
        if node in flow.compiles:
            return
        if isinstance(node, ast.expr) and type(node) is not ast.Name:
            self._expressions.add(ast.unparse(node))
            if aspect := _aspect(node):
                self._aspects.setdefault(aspect, []).append(node)
            if aspect and aspect != "stride":
                self._covered.add(root_of(node) or "")
                return
            if flow.is_field(node):
                self._fields.add(node.attr)
                return
        if type(node) is not ast.Name:
            for child in ast.iter_child_nodes(node):
                self._mention(child)
        elif node.id not in self._whole:
            self._whole.add(node.id)
            is_given = node.id in flow.parameters and node.id not in flow.assignments
            self.is_opaque |= node.id in ("locals", "vars") or (
                is_given and self.guessing and conventions.is_whole_key(node.id)
            )
            for assignment in flow.assignments.get(node.id, ()):
                if self._keeps(assignment.value):
                    self._mention(assignment.value)
                else:  # the key has the setting that an input comes to in the end
                    self._whole.update(_passed_on(assignment.value))
            if node.id not in flow.parameters:
                self._mention_choice(flow.assignments.get(node.id, []))

    def _mention_choice(self, assignments: list[Assignment]) -> None:
        """A name that is given a different constant in each arm tells the arms apart."""
        if all(isinstance(a.value, (ast.Constant, ast.Attribute, ast.Tuple)) for a in assignments):
            for assignment in assignments:
                for test in self._flow.tests_around(assignment.statement)[-1:]:
                    if self._keeps(test):
                        self._mention(test)

    def _keeps(self, value: ast.expr) -> bool:
        """Whether a value may tell its inputs: it does not reduce several to one number."""
        if not isinstance(value, (ast.IfExp, ast.BoolOp, ast.Compare, ast.BinOp)):
            return True
        if any(isinstance(part, (ast.Tuple, ast.List, ast.JoinedStr)) for part in ast.walk(value)):
            return True
        self._expressions.add(ast.unparse(value))
        return len(self._flow.variables_in(value)) < 2

    def _pin(self, test: ast.expr, holds: bool | None) -> None:
        """Take in what a test fixes. Of an equality, either side may be what the key has."""
        match test:
            case ast.UnaryOp(ast.Not(), operand):
                self._pin(operand, None if holds is None else not holds)
            case ast.BoolOp(operator, operands):
                if holds is None or holds == isinstance(operator, ast.And):
                    for operand in operands:
                        self._pin(operand, holds)
            case ast.Compare(left, [ast.Is() | ast.IsNot() as operator], [right]):
                for either in (ast.Is(), ast.IsNot()):
                    self._expressions.add(ast.unparse(ast.Compare(left, [either], [right])))
                if holds == isinstance(operator, ast.Is):
                    self._fixed.append(test)
                    self._mention(test)
            case ast.Compare(left, [ast.Eq() | ast.NotEq() as operator, *_], others):
                is_remainder = type(left) is ast.BinOp and type(left.op) in (ast.Mod, ast.BitAnd)
                if holds in (None, isinstance(operator, ast.Eq)) and not is_remainder:
                    self._fixed += left, *others
                    self._mention(test)
            case ast.Call(ast.Attribute(_, "is_contiguous")):
                self._aspects.setdefault("stride", []).append(test)
            case ast.Name(name):
                self._whole.add(name)
                self._fixed.append(ast.Attribute(test, "__bool__"))

    @cached_property
    def _derivation(self) -> Derivation:
        return Derivation(self._flow)

    @cached_property
    def _told(self) -> set[Told]:
        """The variables, or the parts of them, that the key gives away."""
        told = {told for part in self._fixed for told in self._derivation.told(part)}
        return told | {Told(name, None) for name in self._choosing}

    def _tells(self, name: str) -> bool:
        """Whether it has more of a variable than whether it is None, if there is more to have."""
        parts = {told.part for told in self._told if told.name == name}
        parameter = self._flow.parameters.get(name)
        return bool(parts - {PRESENCE} if parameter and parameter.annotation else parts)

    @cached_property
    def _told_by_parts(self) -> set[str]:
        """Without the checks, which may well look into an argument only if it is given."""
        derivation = Derivation(self._flow)
        told = {told.name for part in self._parts for told in derivation.told(part)}
        return told | self._choosing

    def _omits_absence(self, name: str) -> bool:
        if not options.is_free(self._flow, name) or name in self._told_by_parts:
            return False
        flags = self._told_by_parts & self._flow.parameters.keys()
        return not self.guessing or not (
            conventions.needs_no_key(name) or any(conventions.goes_with(f, name) for f in flags)
        )

    def mentions(self, spelling: str) -> bool:
        """Whether it has this very expression, or a check pins that down."""
        return spelling in self._expressions

    def translated(self, given: dict[str, ast.expr]) -> list[ast.expr]:
        """What the key fixes, as a caller that passes these arguments would spell it."""
        found = [argument for name, argument in given.items() if name in self._whole]
        for aspect, mentions in self._aspects.items():
            passed = filter(None, (given.get(root_of(mention) or "") for mention in mentions))
            found += [ast.Attribute(ast.Name(root_of(node) or "_"), aspect) for node in passed]
        return found

    def omits(
        self, node: ast.AST, own_fields: bool, path: tuple[str, ...] = (), as_it_is: bool = False
    ) -> list[str]:
        """The inputs of an expression that may differ between calls with one key.

        `as_it_is`: the expression's value is compiled in, and not just something made from it.
        """
        flow = self._flow
        if type(node) is ast.Name:
            return self._omits_name(node.id, own_fields, path, as_it_is)
        if type(node) is options.Absence:
            return [node.name + options.ABSENCE] * self._omits_absence(node.name)
        if as_it_is and (optional := options.tested(node)) and self._omits_absence(optional):
            return [optional + options.ABSENCE]
        if isinstance(node, ast.expr) and ast.unparse(node) in self._expressions:
            return []
        root = root_of(node)
        if type(node) is ast.Attribute and (
            node.attr in _PLACEMENT_ATTRIBUTES or self._seems_placement(node.attr)
        ):
            return []
        if flow.is_field(node):
            return [] if own_fields or self._fixes_field(node.attr) else [ast.unparse(node)]
        if isinstance(node, ast.expr) and (aspect := _aspect(node)):
            is_input = root in flow.parameters and root != flow.receiver
            if not is_input or root in self._whole or self._fixes(aspect, node):
                return []
            return [ast.unparse(node)]
        if type(node) is ast.Attribute and root in flow.assignments and root not in flow.parameters:
            made = [value for value in flow.values_of(ast.Name(root)) if type(value) is ast.Call]
            if made:  # one part of a result need not depend on every argument
                return []
        if type(node) is ast.Lambda:
            children: Iterable[ast.AST] = flow.scope.module.binder.free_names(node).values()
        else:
            unused = unused_arguments(flow, node) if type(node) is ast.Call else []
            parts = (n.value if type(n) is ast.keyword else n for n in ast.iter_child_nodes(node))
            children = [part for part in parts if part not in unused]
        is_part = isinstance(node, ast.Attribute | ast.Subscript | ast.Compare)
        as_it_is = as_it_is and not is_part and not self._derivation.combines(node)
        return [n for child in children for n in self.omits(child, own_fields, path, as_it_is)]

    def _omits_name(
        self, name: str, own_fields: bool, path: tuple[str, ...], as_it_is: bool
    ) -> list[str]:
        flow = self._flow
        if name in self._covered or name in path or len(path) > _MAX_DEPTH:
            return []
        if name in self._whole and (not as_it_is or self._tells(name)):
            return []
        if (name, as_it_is) in self._settled:
            return []
        if name == flow.receiver or (name in flow.parameters and self._seems_placement(name)):
            return []
        found = [name] if name in flow.parameters and not _is_data(flow, name) else []
        assignments = flow.assignments.get(name, [])
        for assignment in assignments:
            tests = flow.deciding(assignments, assignment)
            found += self.omits(assignment.value, own_fields, (*path, name), as_it_is)
            for test in tests:
                found += self.omits(test, own_fields, (*path, name))
        if name in self._whole:  # what went into the key may well pin an extent down
            found = [each for each in found if each in flow.parameters]
        if not found:
            self._settled.add((name, as_it_is))
        return list(dict.fromkeys(found))

    def _fixes(self, aspect: str, node: ast.expr) -> bool:
        """Another tensor's shape or type may well be the same; another extent is not."""
        for mention in self._aspects.get(aspect, ()):
            own, other = _axis(node), _axis(mention)
            if root_of(mention) != root_of(node) or own is None or other is None:
                return True
            if own == other or (own < 0) != (other < 0) or aspect == "stride":
                return True
        inputs = (self._whole & self._flow.parameters.keys()) | self._fields
        return self.guessing and any(conventions.describes(name, aspect) for name in inputs)

    def _seems_placement(self, name: str) -> bool:
        return self.guessing and conventions.needs_no_key(name)

    def _fixes_field(self, name: str) -> bool:
        fields = self._flow.constructor_fields()
        value = fields.get(name)
        if (
            type(value) is not ast.Name
            or name in self._fields
            or self._flow.receiver in self._whole
        ):
            return True
        return any(
            field not in fields or value.id in names_in(fields[field]) for field in self._fields
        )


def _is_identity(value: ast.expr) -> bool:
    """An object that is a whole key may stand for all that comes with it."""
    return type(value) is ast.Call and syntax.last_name(value.func) in ("id", "data_ptr")


def _passed_on(value: ast.expr) -> list[str]:
    """The names of which a value is a normal form: `x` in `d if x is None else x`."""
    arms = [value.body, value.orelse] if type(value) is ast.IfExp else []
    return list(filter(None, map(name_of, arms)))


def _aspect(node: ast.expr) -> str | None:
    """`shape` for `x.shape`, `x.shape[0]` or `x.size(0)`; `dtype` for `x.dtype`."""
    if isinstance(node, (ast.Subscript, ast.Call)):
        node = node.func if isinstance(node, ast.Call) else node.value
    if type(node) is ast.Attribute and type(node.value) is ast.Name:
        return _ASPECTS.get(node.attr)
    return None


def _axis(node: ast.expr) -> int | None:
    match node:
        case ast.Subscript(_, index) | ast.Call(_, [index, *_]):
            return _integer(index)
    return None


def _integer(node: ast.expr) -> int | None:
    try:
        found = ast.literal_eval(node)
    except (ValueError, TypeError):
        return None
    return found if isinstance(found, int) else None


def _is_data(flow: Dependencies, name: str) -> bool:
    """Whether a parameter holds tensors, a stream, a device, or the rest of the arguments."""
    parameter, args = flow.parameters[name], flow.function.args
    if parameter in (args.vararg, args.kwarg):
        return True
    if parameter.annotation is None:
        return False
    aliased = flow.resolver.reference(flow.scope.site.child(args).child(parameter.annotation))
    return bool(
        _RUNTIME_TYPES.search(aliased.name if aliased else ast.unparse(parameter.annotation))
    )
