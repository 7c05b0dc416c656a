"""`kernel[grid](...)`: each decorator adds its keywords, the arguments bind, and a trace begins."""

import ast

from kcheck.api.table import Table
from kcheck.dialects.triton import decorators, forks, passes
from kcheck.dialects.triton.decorators import AUTOTUNE, HEURISTICS, JIT, Tuner
from kcheck.dialects.triton.facts import BadLaunch, Naming, Refusal, UnknownParameter
from kcheck.dialects.triton.frontend import functions
from kcheck.dialects.triton.host import parameters
from kcheck.dialects.triton.state import Decorator, Trace, TritonInterpreter, Tuned, refuse
from kcheck.engine.arguments import Call
from kcheck.engine.closures import Function
from kcheck.engine.facts import Misfit, Mismatch
from kcheck.engine.python import calls, choices, expressions, subscripts
from kcheck.engine.state import Phase
from kcheck.engine.values import STATIC, Const, Map, Partial, Seq, Value
from kcheck.logic.atoms import Test
from kcheck.logic.bdd import FALSE
from kcheck.semantic import syntax


def evaluate_subscript(ev: TritonInterpreter, node: ast.Subscript) -> Value:
    """Notices a heuristic or a grid function that looks up a name which it is not given."""
    if not ev.dsl.tables:
        return expressions.HANDLERS[ast.Subscript](ev, node)
    table, key = ev.eval(node.value), ev.eval(node.slice)
    if type(table) is Map and table in ev.dsl.tables and type(key) is Const:
        if key not in table.items and not table.open:
            kernel, is_grid = ev.dsl.tables[table]
            known = tuple(str(k.value) for k in table.items if type(k) is Const)
            naming = Naming.GRID if is_grid else Naming.HEURISTIC
            fact = UnknownParameter(node, str(key.value), naming, known, kernel, ev.frame.module)
            ev.record_since_entry(fact)
        if key not in table.items:
            return ev.symbols.unknown(node)
    return subscripts.load(ev, table, key, node)


class Launch:
    def __init__(self, ev: TritonInterpreter, kernel: Function, call: Call) -> None:
        self._ev, self._kernel, self._call = ev, kernel, call
        self._positional = dict(zip(kernel.outline.positional, call.args, strict=False))
        self._keywords = dict(call.kwargs)
        self._is_open = call.open
        """More arguments may come than are seen."""
        self._is_wrapped = False
        """A decorator that is not understood may change them."""
        self._supplied_by: dict[str, Decorator] = {}
        self._tuners: list[Tuner] = []
        self._unspecialised: list[object] | None = []

    @classmethod
    def by_anyone(cls, ev: TritonInterpreter, kernel: Function) -> "Launch":
        """One that passes whatever the decorators do not supply. Callers may relate its flags."""
        supplied: set[str] = set()
        for decorator in decorators.decorators_of(ev, kernel):
            made = decorator.made
            if made and made.maker == AUTOTUNE:
                supplied.update(*decorators.tuner(ev, decorator, made.call).configs or ())
            elif made and made.maker == HEURISTICS:
                supplied.update(decorators.entries(made.call.get(0, "values")) or ())
        call, callers = Call(kernel.node, [], {}), ev.symbols.input("the callers").sources
        for name in (p.arg for p in syntax.parameters(kernel.node)):
            if name not in supplied and name != kernel.outline.vararg:
                call.kwargs[name] = value = ev.symbols.input(name, STATIC)
                value.sources |= callers
        return cls(ev, kernel, call)

    def run(self, grid: Value | None) -> None:
        ev, kernel = self._ev, self._kernel
        outer, ev.dsl.trace = ev.dsl.trace, Trace(ev.pc, ev.frame.module)
        for decorator in decorators.decorators_of(ev, kernel):
            self._apply(decorator)
        bound = self._bind()
        sizes = self._grid(grid, bound) if grid and not self._is_wrapped else None
        converted = parameters.convert(ev, kernel, bound, self._call, self._unspecialised)
        phase, repeating, unrolled = ev.phase, ev.repeating, ev.unrolled
        ev.phase, ev.repeating, ev.unrolled = Phase.TRACE, -1, 1
        steps, ev.steps = ev.steps, 0
        run = lambda: calls.run_function(ev, kernel, converted, self._call)  # noqa: E731
        functions.activate(ev, kernel, self._call.node, run)
        passes.run(ev, self._tuners, sizes, self._call.node)
        ev.phase, ev.repeating, ev.unrolled, ev.steps = phase, repeating, unrolled, steps
        ev.dsl.trace = outer

    def _apply(self, decorator: Decorator) -> None:
        ev, made = self._ev, decorator.made
        if made is None:
            self._is_open = self._is_wrapped = True
            for given in (self._positional, self._keywords):
                for name, value in given.items():
                    if choices.kind_of(value) in ("int", "float") and value.lazy != (
                        type(value) is Const
                    ):
                        given[name] = ev.symbols.term(
                            "wrapped", (value,), name, choices.kind_of(value)
                        )
        elif made.maker == JIT:
            self._unspecialised = decorators.listed(ev, made.call.kwargs.get("do_not_specialize"))
        elif made.maker == AUTOTUNE:
            self._tune(decorators.tuner(ev, decorator, made.call))
        elif (rules := decorators.entries(made.call.get(0, "values"))) is None:
            self._is_open = True
        else:
            for name, rule in rules.items():
                self._keywords[name] = self._ask(rule, self._positional | self._keywords, False)
                self._supplied_by[name] = decorator

    def _ask(self, function: Value, arguments: dict[str, Value], is_grid: bool) -> Value:
        ev = self._ev
        table = Map({ev.symbols.const(k): v for k, v in arguments.items()}, ev.pc, ev.epoch)
        table.open = self._is_open and not is_grid
        ev.dsl.tables[table] = self._kernel, is_grid
        result = ev.call(function, Call(self._call.node, [table], {}))
        del ev.dsl.tables[table]
        return result

    def _tune(self, tuner: Tuner) -> None:
        ev, kernel, configs = self._ev, self._kernel, tuner.configs
        self._tuners.append(tuner)
        known = tuple(parameter.arg for parameter in syntax.parameters(kernel.node))
        for position, naming in ((1, Naming.KEY), (3, Naming.RESET), (4, Naming.RESTORE)):
            for name in decorators.listed(ev, tuner.call.get(position, naming.value)) or ():
                if isinstance(name, str) and name not in known:
                    is_ignored = naming is Naming.KEY or not tuner.times_configs
                    is_ignored = is_ignored and not ev.dsl.release.has("checks-tuning-names")
                    at, module = _spelling(tuner.node, name), tuner.decorator.module
                    ev.record(UnknownParameter(at, name, naming, known, kernel, module, is_ignored))
        self._is_open |= configs is None
        rows = list({tuple(config.items()): config for config in configs or ()}.values())
        for name in dict.fromkeys(name for config in rows for name in config):
            if name in self._keywords:
                self._refuse(Mismatch(Misfit.REPEATED, (name,)), by_config=True)
            self._supplied_by[name] = tuner.decorator
            self._keywords[name] = self._tuned(name, [row.get(name) for row in rows], tuner)
            if name in kernel.outline.required and not all(name in row for row in rows):
                if not decorators.is_pruned(tuner.call) and not self._is_open:
                    self._refuse(Mismatch(Misfit.MISSING, (name,)), tuner.decorator)

    def _tuned(self, name: str, column: list[Value | None], tuner: Tuner) -> Value:
        """The value of a keyword that the configs supply."""
        ev, first = self._ev, column[0]
        if first and tuner.is_complete and all(value is first for value in column):
            return first
        kinds = {choices.kind_of(value) if value else None for value in column}
        kind = kinds.pop() if len(kinds) == 1 else None
        values = tuple(value.value for value in column if type(value) is Const)
        if len(values) < len(column) or decorators.is_pruned(tuner.call):
            made = ev.symbols.unknown(name, STATIC)
        else:
            made, among = ev.symbols.input(name, STATIC), FALSE
            made.free = False
            if kind == "int":
                ev.dsl.trace.tuned[made] = Tuned(values, frozenset([made]))
            for value in dict.fromkeys(values) if tuner.is_complete else ():
                among = ev.logic.either(among, ev.symbols.atoms.holds(made, Test.EQUALS, value))
            ev.assumptions += [among] if among else []
        made.kind, made.nullable = kind, kind is None
        return made

    def _refuse(
        self, mismatch: Mismatch, decorator: Decorator | None = None, by_config: bool = False
    ) -> None:
        ev, call = self._ev, self._call
        place = ev.frame.module, call.node
        if decorator:
            place = decorator.module, _spelling(decorator.node, mismatch.names[0])
        elif isinstance(call.node, ast.Call):
            written = (k for k in call.node.keywords if (k.arg,) == mismatch.names)
            place = ev.frame.module, next(written, call.node)
        if not self._is_wrapped and place[1] is not self._kernel.node:
            ev.record(BadLaunch(call.node, self._kernel, mismatch, place, by_config))

    def _bind(self) -> dict[str, Value]:
        """The value of each parameter. Where the arguments do not fit, the trace goes on anyway."""
        ev, outline = self._ev, self._kernel.outline
        bound = dict(self._positional)
        if (surplus := len(self._call.args) - len(bound)) and not outline.vararg:
            self._refuse(Mismatch(Misfit.SURPLUS, surplus=surplus))
            bound = {name: ev.symbols.unknown(name) for name in bound}
        for name, value in self._keywords.items():
            source = self._supplied_by.get(name)
            if name in bound:
                self._refuse(Mismatch(Misfit.REPEATED, (name,)), by_config=source is not None)
            elif name not in outline.keywords and not ev.dsl.release.consult(_is_option, name):
                self._refuse(Mismatch(Misfit.UNKNOWN_KEYWORD, (name,)), source)
                self._is_open = True
            elif name not in outline.keywords and source is None:
                self._check_backend(name, value)
            if name in outline.keywords:
                bound[name] = value
        if type(warps := self._keywords.get("num_warps")) is Const and type(warps.value) is int:
            if (warps.value < 1 or warps.value & warps.value - 1) and not self._is_wrapped:
                refuse(ev, self._call.node_of(warps, "num_warps"), Refusal.WARPS, warps.value)
        missing = tuple(name for name in outline.required if name not in bound)
        if missing and not self._is_open:
            self._refuse(Mismatch(Misfit.MISSING, missing))
        for name in (*outline.required, *outline.defaults, *filter(None, [outline.vararg])):
            if name not in bound:
                has_default = name in outline.defaults and not self._is_open
                bound[name] = (
                    calls.default(ev, self._kernel, name)
                    if has_default
                    else ev.symbols.unknown(name)
                )
        return bound

    def _check_backend(self, option: str, value: Value) -> None:
        """An option of AMD's that is passed on every path, in a file that never speaks of AMD."""
        ev, release = self._ev, self._ev.dsl.release
        at = self._call.node_of(value, option)
        if at is self._call.node or self._is_wrapped or release.consult(_is_cuda_option, option):
            return
        if not (
            release.has("amd-options") or forks.knows_of_amd(ev.frame.module, ev.frame.module.tree)
        ):
            refuse(ev, at, Refusal.AMD_OPTION, option)

    def _grid(self, grid: Value, bound: dict[str, Value]) -> Seq | None:
        ev, node = self._ev, self._call.callee_node
        is_callable = all(isinstance(arm, Function | Partial) for _, arm in ev.arms(grid))
        sizes = self._ask(grid, bound, True) if is_callable else grid
        for cond, arm in ev.arms(sizes):
            if choices.kind_of(arm) == "int":
                refuse(ev, node, Refusal.GRID, is_callable, when=cond)
        return sizes if type(sizes) is Seq and not sizes.open else None


def _is_option(table: Table, release: str, name: str) -> bool:
    """Whether either backend takes a keyword. Which of them the code is for is not known."""
    choices = table.choices("triton", release)
    return name in choices["cuda-option"] or name in choices["hip-option"]


def _is_cuda_option(table: Table, release: str, name: str) -> bool:
    return name in table.choices("triton", release)["cuda-option"]


def _spelling(node: ast.AST, name: str) -> ast.AST:
    """The string in a decorator that gives a name, or else the decorator."""
    strings = (part for part in ast.walk(node) if type(part) is ast.Constant and part.value == name)
    return next(strings, node)
