"""Works out what the compiler decides from a function's text alone: its plan."""

import ast
from collections.abc import Callable
from functools import partial
from typing import Any

from kcheck.dialects.cute.rewriter.copies import for_region
from kcheck.dialects.cute.rewriter.forms import exit_within, fold, only_name
from kcheck.dialects.cute.rewriter.plans import (
    FOLDS,
    Construct,
    Flow,
    Folding,
    How,
    Needs,
    Plan,
    Refusal,
    RegionPlan,
    Touch,
    having,
    is_const_expr,
    lacking,
    loop_kind,
)
from kcheck.semantic import syntax
from kcheck.semantic.binder import bound_by
from kcheck.semantic.modules import Module
from kcheck.semantic.nodes import blocks, target_names
from kcheck.source.parsing import children

_UNLESS_HIDDEN: Needs = lacking("python-loop-hides-names")
_MAX_FOLDS = 6
_EXITS = (ast.Break, ast.Continue, ast.Return, ast.Raise)
_LEAVES = {ast.Constant, ast.Load, ast.Store, ast.Del, type(None)}


class _UndecidedError(Exception):
    """One plan cannot serve both the releases that fold and those that do not."""


def plan_of(module: Module, node: ast.FunctionDef, folds: Callable[[bool], Folding]) -> Plan:
    """`folds` is told whether it has to answer for one release."""
    try:
        return _plan_of(module, node, partial(folds, False))
    except _UndecidedError:
        return _plan_of(module, node, partial(folds, True))


def _plan_of(module: Module, node: ast.FunctionDef, folds: Callable[[], Folding]) -> Plan:
    plan = module.notes.get((Plan, node))
    if not isinstance(plan, Plan) or (plan.folds is not None and plan.folds is not folds()):
        scanner = _Scanner(folds)
        scanner.function(node)
        plan = module.notes[Plan, node] = scanner.plan
    return plan


class _Scanner:
    def __init__(self, folds: Callable[[], Folding]) -> None:
        self.plan = Plan()
        self._folds = folds
        self._folding = 0
        self._known: dict[str, Needs] = {}
        self._closures: set[str] = set()
        self._hidden_closures: set[str] = set()
        """Those that were defined in a loop over a tuple that has ended."""
        self._touches: list[Touch] = []
        self._bindings: list[tuple[str, ast.AST]] = []
        self._locals: dict[str, ast.AST] = {}
        self._around: list[tuple[Flow, ast.AST]] = []
        """The loops and regions of the current function that enclose the current statement."""
        self._exits: list[ast.stmt] = []
        self._functions: list[ast.FunctionDef] = []

    def function(self, node: ast.FunctionDef) -> None:
        outer = self._known, self._locals, self._around, self._bindings
        own = {arg.arg: arg for arg in syntax.parameters(node)}
        starred = {arg.arg for arg in (node.args.vararg, node.args.kwarg) if arg}
        self._known = self._known | dict.fromkeys(own.keys() - starred, ())
        # The compiler takes a `return` in a nested function for an exit of a tuple loop around it.
        loop = [entry for entry in self._around[-1:] if entry[0] is Flow.PYTHON_LOOP]
        self._locals, self._around, self._bindings = dict(own), loop, []
        self._functions.append(node)
        self.plan.tested[node] = set()
        self._block(node.body)
        self._functions.pop()
        shared = (
            [
                name
                for inner in syntax.statements(node.body)
                if isinstance(inner, (ast.Global, ast.Nonlocal))
                for name in inner.names
            ]
            if self._functions or self.plan.refusals
            else []
        )
        self.plan.bound[node] = dict(reversed(self._bindings))
        self.plan.locals[node] = frozenset(self._locals).difference(shared)
        self._known, self._locals, self._around, self._bindings = outer

    def _block(self, body: list[ast.stmt]) -> None:
        for node in body:
            if type(node) is ast.Assign:
                self._expression(node.value)
                for target in node.targets:
                    self._target(target, node)
                    self._make_known(target, ())
            elif type(node) is ast.Expr:
                self._expression(node.value)
            else:
                getattr(self, f"_{type(node).__name__.lower()}", self._other)(node)

    def _expression(self, root: ast.AST | None, needs: Needs = ()) -> None:
        pending: list[Any] = [root]
        while pending:
            node = pending.pop()
            kind = type(node)
            while kind is ast.Attribute:
                node = node.value
                kind = type(node)
            if kind is ast.Name:
                if node.id == "_" and type(node.ctx) is ast.Load:
                    self.plan.refusals.append(Refusal(Construct.UNDERSCORE, node))
            elif kind in _LEAVES:
                pass
            elif kind is ast.Call:
                self._call(node, needs)
                pending.append(node.func)
                pending += node.args
                pending += node.keywords
            elif kind is ast.keyword:
                pending.append(node.value)
            elif kind is ast.BinOp:
                pending += (node.left, node.right)
            elif kind is ast.Tuple:
                pending += node.elts
            elif kind is ast.Subscript:
                pending += (node.value, node.slice)
            elif kind is ast.Compare:
                pending += (node.left, *node.comparators)
            else:
                if kind is ast.NamedExpr:
                    self._target(node.target, node)
                elif kind is ast.comprehension:
                    self._touches += [
                        Touch(n, How.ASSIGNED, node.target) for n in target_names(node.target)
                    ]
                pending += children(node)

    def _call(self, node: ast.Call, needs: Needs) -> None:
        root = syntax.first_name(node.func)
        if root is None:
            return
        if type(node.func) is ast.Name:
            if root in self._closures and not needs:
                seen = _UNLESS_HIDDEN if root in self._hidden_closures else ()
                self._touches.append(Touch(root, How.CALLED, node, seen))
            elif root in ("eval", "exec") and root not in self._known:
                self.plan.refusals.append(
                    Refusal(Construct.EVAL, node, None, lacking("eval-allowed"))
                )
        elif root in self._known and root != "self":
            if root in "self":
                needs = needs or lacking("self-substring-exempt")
            self._touches.append(Touch(root, How.INVOKED, node, needs))

    def _target(self, target: ast.AST, statement: ast.AST) -> None:
        if type(target) is ast.Name:
            self._touches.append(Touch(target.id, How.ASSIGNED, target))
            self._bind(target.id, statement)
        elif isinstance(target, (ast.Tuple, ast.List)):
            for element in target.elts:
                self._target(element, statement)
        elif type(target) is ast.Starred:
            self._target(target.value, statement)
        elif isinstance(target, (ast.Attribute, ast.Subscript)):
            self._expression(target)
            base = target.value
            for part in (base,) if type(base) is ast.Name else ast.walk(base):
                if type(part) is ast.Name:
                    self._touches.append(Touch(part.id, How.STORED, target))

    def _bind(self, name: str, node: ast.AST) -> None:
        self._locals.setdefault(name, node)
        self._bindings.append((name, node))

    def _make_known(self, target: ast.AST, needs: Needs) -> None:
        for element in target.elts if type(target) is ast.Tuple else [target]:
            if type(element) is ast.Name and element.id != "_":
                if not needs or element.id not in self._known:
                    self._known[element.id] = needs

    def _other(self, node: ast.stmt) -> None:
        for child in children(node):
            if isinstance(child, ast.expr):
                self._expression(child)
        for name in bound_by(node):
            self._bind(name, node)
        for case in node.cases if isinstance(node, ast.Match) else ():
            for part in ast.walk(case.pattern):
                if isinstance(part, (ast.MatchAs, ast.MatchStar)) and part.name:
                    self._bind(part.name, part)
        for block in blocks(node):
            self._block(block)

    def _augassign(self, node: ast.AugAssign) -> None:
        self._expression(node.value)
        self._target(node.target, node)
        self._make_known(node.target, ())

    def _annassign(self, node: ast.AnnAssign) -> None:
        self._expression(node.value)
        if node.value and type(node.target) is ast.Name:
            self._target(node.target, node)
            self._make_known(node.target, having("annotated-target-known"))

    def _with(self, node: ast.With) -> None:
        for item in node.items:
            self._expression(item.context_expr)
            if item.optional_vars:
                self._target(item.optional_vars, node)
                self._make_known(item.optional_vars, having("with-target-known"))
        self._block(node.body)

    def _functiondef(self, node: ast.FunctionDef) -> None:
        for default in (*node.args.defaults, *node.args.kw_defaults):
            self._expression(default)
        self._bind(node.name, node)
        self.function(node)
        self._closures.add(node.name)
        self._hidden_closures.discard(node.name)

    def _global(self, node: ast.Global) -> None:
        self.plan.refusals.append(Refusal(Construct.GLOBAL, node, None, lacking("global-allowed")))

    def _nonlocal(self, node: ast.Nonlocal) -> None:
        inside = {
            name
            for function in self._functions[:-1]
            for name in (
                *(arg.arg for arg in syntax.parameters(function)),
                *(n for inner in syntax.statements(function.body) for n in bound_by(inner)),
            )
        }
        if not inside.issuperset(node.names):
            needs = lacking("outer-nonlocal-allowed")
            self.plan.refusals.append(Refusal(Construct.NONLOCAL, node, None, needs))

    def _return(self, node: ast.Return | ast.Raise) -> None:
        self._other(node)
        self._exits.append(node)
        for kind, construct in reversed(self._around):
            if kind in (Flow.RUNTIME_IF, Flow.RUNTIME_LOOP):
                self.plan.refusals.append(Refusal(Construct.EXIT, node, construct))
                return

    _raise = _return

    def _break(self, node: ast.Break | ast.Continue) -> None:
        self._exits.append(node)
        for kind, construct in reversed(self._around):
            if kind in (Flow.RUNTIME_IF, Flow.RUNTIME_LOOP):
                self.plan.refusals.append(Refusal(Construct.EXIT, node, construct))
            return

    _continue = _break

    def _if(self, node: ast.If) -> None:
        test = node.test
        if type(test) is ast.BoolOp and is_const_expr(test.values[0]):
            self.plan.folds = self._folds()
            if self.plan.folds is not Folding.NEVER:
                self._folding += 1
                folded = fold(node, keep_region=self._folding <= _MAX_FOLDS)
                if self.plan.folds is Folding.ALWAYS:
                    self._if(self.plan.folded.setdefault(node, folded))
                else:
                    self._if_maybe_folded(node, folded)
                self._folding -= 1
                return
        if not is_const_expr(test) and not self._leaves_python_loop(node):
            self._region(Flow.RUNTIME_IF, node, test, [node.body, node.orelse])
            return
        self._expression(test)
        before = dict(self._known) if node.orelse else self._known
        self._block(node.body)
        if node.orelse:
            after = self._known
            self._known = dict.fromkeys(after, lacking("separate-static-arms")) | before
            self._block(node.orelse)
            for name, needs in after.items():
                if self._known[name]:
                    self._known[name] = needs

    def _if_maybe_folded(self, node: ast.If, folded: ast.If) -> None:
        """Where the static part decides the test, the releases that fold run one arm as it is. In
        every other case they make the same region as the rest do."""
        test = node.test
        assert isinstance(test, ast.BoolOp)
        has_region = self._folding <= _MAX_FOLDS and not all(map(is_const_expr, test.values))
        if not has_region or exit_within(node.body + node.orelse, _EXITS):
            raise _UndecidedError
        self.plan.may_fold[node] = folded.test
        before, bodies = self._known, [node.body, node.orelse]
        if type(test.op) is ast.And:
            self._region(Flow.RUNTIME_IF, node, test, bodies)
        self._known = dict(before)
        self._block(node.orelse if type(test.op) is ast.And else node.body)
        bound = {name: (*having(FOLDS), *needs) for name, needs in self._known.items()}
        if type(test.op) is ast.Or:
            joined = (*lacking("separate-static-arms"), *having(FOLDS))
            self._known = dict.fromkeys(bound, joined) | before
            self._region(Flow.RUNTIME_IF, node, test, bodies)
        self._known = bound | before

    def _leaves_python_loop(self, node: ast.If) -> bool:
        kind = self._around[-1][0] if self._around else None
        if kind not in (Flow.STATIC_LOOP, Flow.PYTHON_LOOP):
            return False
        body = node.body + node.orelse
        found, capability = exit_within(body, (ast.Break, ast.Continue)), "static-loop-exit"
        if not found and kind is Flow.PYTHON_LOOP:
            found, capability = exit_within(body, (ast.Return, ast.Raise)), "python-loop-return"
        if found:
            self.plan.python_ifs[node] = found
            self.plan.refusals.append(Refusal(Construct.EXIT, found, node, lacking(capability)))
        return bool(found)

    def _for(self, node: ast.For | ast.While) -> None:
        kind = loop_kind(node)
        head = node.iter if isinstance(node, ast.For) else node.test
        if kind is Flow.RUNTIME_LOOP and self._is_left_to_python(node):
            kind = Flow.STATIC_LOOP
        if kind is Flow.RUNTIME_LOOP:
            if node.orelse:
                needs = () if isinstance(node, ast.For) else lacking("while-else-allowed")
                self.plan.refusals.append(Refusal(Construct.LOOP_ELSE, node.orelse[0], node, needs))
            self._region(kind, node, head, [node.body])
            return
        self._expression(head)
        before = dict(self._known) if kind is Flow.PYTHON_LOOP else self._known
        marks = len(self._touches), len(self._bindings), len(self._exits)
        if isinstance(node, ast.For):
            self._target(node.target, node)
        self._around.append((kind, node))
        closures = set(self._closures)
        self._block(node.body)
        self._around.pop()
        if kind is Flow.PYTHON_LOOP:
            self.plan.regions[node] = self._plan(before, self._closures, [{}], *marks)
            self._known = dict.fromkeys(self._known, _UNLESS_HIDDEN) | before
            self._hidden_closures |= self._closures - closures
        self._block(node.orelse)

    _while = _for

    def _is_left_to_python(self, node: ast.For | ast.While) -> bool:
        """Within a loop over a tuple, a loop that has an exit is not made a region."""
        outer = next(
            (kind for kind, _ in reversed(self._around) if kind is not Flow.STATIC_LOOP), None
        )
        if outer is not Flow.PYTHON_LOOP or not (found := exit_within(node.body, _EXITS)):
            return False
        self.plan.refusals.append(
            Refusal(Construct.EXIT, found, node, lacking("python-loop-inner-exit"))
        )
        return True

    def _region(
        self, kind: Flow, node: ast.stmt, head: ast.expr, bodies: list[list[ast.stmt]]
    ) -> None:
        known, closures, outer_locals = self._known, self._closures, self._locals
        marks = len(self._touches), len(self._bindings), len(self._exits)
        outside = () if isinstance(node, ast.While) else lacking("test-outside-region")
        self._expression(head, outside)
        after_head = len(self._touches)
        if not isinstance(node, ast.For) and (name := only_name(head)):
            self.plan.tested[self._functions[-1]].add(name)
        if outside:
            marks = marks[0], len(self._bindings), marks[2]
        for name, site in self._bindings[marks[1] :]:
            if name not in known:
                self.plan.refusals.append(
                    Refusal(Construct.WALRUS, site, None, having("test-outside-region"))
                )
        self._around.append((kind, node))
        each_locals = []
        for body in bodies:
            self._known = for_region(known, node) if body else known
            self._closures, self._locals = set(closures), {}
            if isinstance(node, ast.For):
                self._target(node.target, node)
                self._make_known(node.target, ())
            self._block(body)
            each_locals.append(self._locals)
        self._around.pop()
        self._known, self._closures, self._locals = known, closures, outer_locals
        self.plan.regions[node] = self._plan(known, closures, each_locals, *marks)._replace(
            exits=[]
        )
        if outside:  # for the regions around this one, its head is like any other text
            self._touches[marks[0] : after_head] = []
            refusals = len(self.plan.refusals)
            self._expression(head)
            del self.plan.refusals[refusals:]

    def _plan(
        self,
        known: dict[str, Needs],
        closures: set[str],
        each_locals: list[dict[str, ast.AST]],
        touches: int,
        bindings: int,
        exits: int,
    ) -> RegionPlan:
        carried: dict[str, tuple[Needs, list[Touch]]] = {}
        called = []
        for touch in self._touches[touches:]:
            name = touch.name
            if touch.how is How.CALLED:
                if name in closures:
                    called.append(touch)
            elif name in carried:
                carried[name][1].append(touch)
            elif name in known:
                carried[name] = known[name], [touch]
        bound = dict(reversed(self._bindings[bindings:]))
        return RegionPlan(carried, each_locals, bound, called, self._exits[exits:])
