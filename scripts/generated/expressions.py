"""Writes expressions. They are mostly sound; now and then one slips."""

import re
from typing import NamedTuple

from .parts import HOLDERS
from .scope import Dice, Scope, Variable

NUMBERS = {"Float32": 6, "Int32": 6, "Int64": 1, "Float16": 1}
SLIP_PERCENT = 6


class Helper(NamedTuple):
    name: str
    kind: str
    holder: str
    """The kind of holder that it takes last, if any."""
    method: bool


class Expressions:
    def __init__(self, dice: Dice) -> None:
        self.dice = dice
        self.helpers: list[Helper] = []

    def slip(self, scale: float = 1) -> bool:
        """Whether to be careless here. That may or may not make a fault."""
        return self.dice.chance(SLIP_PERCENT * scale)

    def visible(self, scope: Scope) -> list[Variable]:
        if self.slip(0.7):
            return scope.variables + scope.gone
        holding = {part for test in scope.holding for part in [test, *test.split(" and ")]}
        words = set(re.findall(r"\b[A-Z]\b|flag\d+", " ".join(scope.holding)))
        hopeful = bool(words) and self.dice.chance(25)
        return [
            variable
            for variable in scope.variables
            if not variable.guards
            or holding.intersection(variable.guards)
            or (hopeful and any(word in variable.guards[0] for word in sorted(words)))
        ]

    def recent(self, options: list[Variable]) -> Variable:
        return options[max(self.dice.below(len(options)), self.dice.below(len(options)))]

    def some_type(self) -> str:
        return self.dice.weighted(NUMBERS)

    def literal(self, kind: str) -> str:
        if kind == "Boolean":
            return self.dice.pick(["False", "True"])
        return self.dice.pick(["0.0", "1.0", "2.5"] if "Float" in kind else ["0", "1", "2"])

    def index(self, scope: Scope) -> str:
        return self.dice.pick(["0", "1", "2", *scope.indices, *scope.indices])

    def count(self, scope: Scope) -> str:
        """An integer for a place that needs a static one."""
        known = [v for v in self.visible(scope) if v.kind == "Int32"]
        if self.slip(2):
            return f"{self.dice.pick(['n', *(v.name for v in known)])} % 2"
        static = [f"{v.name} % 2" for v in known if v.static]
        return self.dice.pick(["1", *(f"{c} % 2" for c in scope.counts), *static, *static])

    def flag(self, scope: Scope) -> str:
        """A static test."""
        dice = self.dice
        guards = [guard for v in scope.variables for guard in v.guards]
        if guards and dice.chance(55):
            return dice.pick(guards)
        if self.slip():
            return self.test(scope, 0)
        form = dice.weighted({"{}": 8, "not {}": 2, "{} and {}": 2, "{} or {}": 1})
        return form.format(self._simple_flag(scope), self._simple_flag(scope))

    def _simple_flag(self, scope: Scope) -> str:
        options = [*scope.flags, *scope.flags]
        options += [f"{c} {self.dice.pick(['> 1', '> 2', '== 1', '!= 2'])}" for c in scope.counts]
        for variable in scope.variables:
            if variable.static and not variable.guards:
                options += [variable.name] * 3 * (variable.kind == "Boolean")
                options += [f"{variable.name} > 0"] * (variable.kind == "Int32")
        return self.dice.pick(options)

    def test(self, scope: Scope, size: int = 1) -> str:
        """A test that is mostly a runtime one."""
        dice = self.dice
        logic = size > 0 and (scope.traced or self.slip(3))
        forms = {"input": 6, "compare": 4, "name": 3, "bits": size}
        form = dice.weighted(forms | {"and": 2 * logic, "not": logic, "chain": logic})
        names = [v for v in self.visible(scope) if v.kind == "Boolean"]
        if form == "name" and names:
            return self.recent(names).name
        if form == "compare":
            kind = self.some_type()
            return f"{self.number(scope, kind, 0)} {dice.pick(['>', '<', '=='])} 1"
        if form == "bits":
            return f"(n > 1) {dice.pick('&|')} ({self.test(scope, 0)})"
        if form == "and":
            first = self.flag(scope) if dice.chance(40) else self.test(scope, 0)
            return f"({first}) {dice.pick(['and', 'or'])} {self.test(scope, 0)}"
        if form == "not":
            return f"not {self.test(scope, 0)}"
        if form == "chain":
            return f"0 < {self.number(scope, 'Int32', 0)} < 3"
        if self.slip(0.3):
            return "x"
        return dice.pick(["n > 1", "n > 2", f"x[{self.index(scope)}] > 2.0"])

    def value(self, scope: Scope, kind: str, member: str = "") -> str:
        if kind == "Boolean":
            return self.literal(kind) if self.dice.chance(30) else self.test(scope)
        if kind in HOLDERS:
            return HOLDERS[kind].make.format(*(self.number(scope, member, 0) for _ in "ab"))
        return self.number(scope, kind)

    def number(self, scope: Scope, kind: str, size: int = 2) -> str:
        dice = self.dice
        if self.slip(0.6):
            kind = self.some_type()
        if not size or dice.chance(35):
            return self._leaf(scope, kind)
        staged = scope.traced or self.slip(3)
        forms = {"sum": 6, "scale": 2, "cast": 2, "call": 7, "choice": 2, "static": 2}
        form = dice.weighted(forms | {"ternary": 2 * staged, "extreme": staged, "over": 1})

        def part() -> str:
            return self.number(scope, kind, size - 1)

        if form == "scale" and (kind != "Float16" or self.slip(5)):
            operators = ["* 2", "/ 2", "* 0.5"] if "Float" in kind or self.slip(3) else ["* 2"]
            return f"({part()} {dice.pick(operators + ['// 2', '& 3'] * ('Int' in kind))})"
        if form == "cast":
            inner = self.number(scope, self.some_type(), size - 1)
            return f"{inner}.to({kind})" if self.slip(3) else f"{kind}({inner})"
        if form == "call" and (call := self.call(scope, kind)):
            return call
        if form == "choice":
            test = self.flag(scope)
            held, scope.holding = scope.holding, (*scope.holding, test)
            first = part()
            scope.holding = held
            return f"({first} if {dice.pick(['const_expr({})', '{}']).format(test)} else {part()})"
        if form == "static":
            uses = ["(1, 2)[{}]", "int({})", "len([0] * ({}))", "math.ceil({})", "len(range({}))"]
            return f"{kind}({dice.pick(uses).format(self.count(scope))})"
        if form == "ternary":
            return f"({part()} if {self.test(scope, 0)} else {part()})"
        if form == "extreme":
            return f"{dice.pick(['min', 'max', 'cutlass.min'])}({part()}, {part()})"
        if form == "over":
            return f"{kind}(sum([x[j] for j in range({self.count(scope)})]))"
        return f"({part()} + {part()})"

    def _leaf(self, scope: Scope, kind: str) -> str:
        dice = self.dice
        known = [v for v in self.visible(scope) if kind in (v.kind, v.member)]
        if known and dice.chance(70):
            return self.read(scope, self.recent(known))
        if kind in ("Int32", "Float32") and dice.chance(35):
            return self.literal(kind)
        element = f"x[{self.index(scope)}]"
        natural = {"Float32": element, "Int32": "n"}.get(kind)
        if natural and dice.chance(70):
            return natural
        return f"{kind}({dice.pick([self.literal(kind), element if 'Float' in kind else 'n'])})"

    def read(self, scope: Scope, variable: Variable) -> str:
        """A number that comes out of a variable."""
        name = variable.name
        if variable.kind == "function":
            return f"{name}({self._leaf(scope, variable.member)})"
        if variable.kind not in HOLDERS:
            return name
        holder = HOLDERS[variable.kind]
        careful = variable.kind == "Plain" and scope.depth and not self.slip(8)
        if holder.methods and self.dice.chance(50):
            return f"Plain.get({name})" if careful else f"{name}.get()"
        if variable.kind in ("tuple", "list") and self.dice.chance(30):
            return f"{name}[{self.count(scope)}]"
        return name + self.dice.pick(holder.members)

    def call(self, scope: Scope, kind: str) -> str | None:
        options = [h for h in self.helpers if h.kind == kind and (scope.has_self or not h.method)]
        if not options:
            return None
        helper = self.dice.pick(options)
        arguments = ["x", "out", "n", self.number(scope, kind, 0), self.flag(scope)]
        if helper.holder:
            held = [v for v in self.visible(scope) if (v.kind, v.member) == (helper.holder, kind)]
            made = self.recent(held).name if held else self.value(scope, helper.holder, kind)
            arguments.append(self.dice.pick([made, f"held={made}"]))
        if self.slip(0.5):
            arguments = self.dice.pick([arguments[:-1], [*arguments, "scale=2"]])
        name = f"self.{helper.name}" if helper.method else helper.name
        if self.dice.chance(12):
            return f"partial({name}, x)({', '.join(arguments[1:])})"
        return f"{name}({', '.join(arguments)})"
