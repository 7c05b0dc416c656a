"""Writes blocks of statements, as lists of lines."""

from dataclasses import replace
from itertools import count

from .expressions import NUMBERS, Expressions
from .parts import HOLDERS
from .scope import Dice, Scope, Variable

Lines = list[str]
MAX_NESTING = 3
SLOTS = 16
"""The length of the tensors."""


def indented(lines: Lines) -> Lines:
    return [f"    {line}" if line else "" for line in lines]


class Statements(Expressions):
    def __init__(self, dice: Dice) -> None:
        super().__init__(dice)
        self._numbers = count(1)
        self._slots = count()

    def fresh(self, stem: str) -> str:
        return f"{stem}{next(self._numbers)}"

    def block(self, scope: Scope, length: int) -> Lines:
        lines = []
        for _ in range(length):
            room = MAX_NESTING - scope.nesting
            staged = room * (scope.traced or self.slip(3))
            write = self.dice.weighted(
                {
                    self.store: 8,
                    self.bind: 8,
                    self.update: 6 + 8 * min(scope.nesting, 2),
                    self.bind_holder: 4,
                    self.bind_flag: 2,
                    self.bind_optional: 2,
                    self.unpack: 3,
                    self.leave: 3,
                    self.closure: room,
                    self.static_if: 3 * room,
                    self.static_loop: room,
                    self.runtime_if: 3 * staged,
                    self.runtime_loop: 2 * staged,
                    self.while_loop: staged,
                }
            )
            lines += write(scope)
        return lines

    def observe(self, scope: Scope) -> Lines:
        """Store what the block has computed, so that a wrong value shows."""
        own = [v for v in self.visible(scope) if v.writable and v.depth == scope.depth]
        terms = [f"Float32({self.read(scope, v)})" for v in own if self.dice.chance(85)]
        return [f"out[{next(self._slots) % SLOTS}] += {term}" for term in terms]

    def store(self, scope: Scope) -> Lines:
        number = self.number(scope, self.some_type())
        return [f"out[{next(self._slots) % SLOTS}] += Float32({number})"]

    def declare(self, scope: Scope, kind: str, **details: object) -> str:
        """A name for a new variable; now and then that of one that is gone."""
        taken = {variable.name for variable in scope.variables}
        old = [v.name for v in scope.gone if v.writable and v.name not in taken]
        name = self.dice.pick(old) if old and self.dice.chance(20) else self.fresh("v")
        scope.variables.append(Variable(name, kind, depth=scope.depth, **details))
        return name

    def bind(self, scope: Scope) -> Lines:
        kind = self.dice.weighted(NUMBERS | {"Boolean": 2})
        static = kind in ("Int32", "Float32", "Boolean") and self.dice.chance(40)
        value = self.literal(kind) if static else self.value(scope, kind)
        if self.slip():
            value = self.dice.pick(["None", "0", "'sum'"])
        form = self.dice.weighted({"{0} = {1}": 14, "{0}: {2} = {1}": 1, "({0} := {1})": 1})
        return [form.format(self.declare(scope, kind, static=static), value, kind)]

    def bind_holder(self, scope: Scope) -> Lines:
        kind, member = self.dice.pick(["tuple", *HOLDERS]), self.some_type()
        same = [v for v in self.visible(scope) if v.kind == kind]
        if same and self.dice.chance(30):
            member, value = same[-1].member, same[-1].name
        else:
            value = self.value(scope, kind, member)
        return [f"{self.declare(scope, kind, member=member)} = {value}"]

    def bind_flag(self, scope: Scope) -> Lines:
        value = self.dice.pick(["{}", "const_expr({})"]).format(self.flag(scope))
        name = self.fresh("flag")
        scope.variables.append(Variable(name, "Boolean", True, writable=False, depth=scope.depth))
        return [f"{name} = {value}"]

    def bind_optional(self, scope: Scope) -> Lines:
        kind, test = self.some_type(), self.flag(scope)
        value, name = self.number(scope, kind, 1), self.fresh("v")
        guards = (test, f"{name} is not None")
        scope.variables.append(Variable(name, kind, guards=guards, depth=scope.depth))
        if self.dice.chance(50):
            return [f"{name} = None", f"if const_expr({test}):", f"    {name} = {value}"]
        return [f"{name} = {value} if const_expr({test}) else None"]

    def unpack(self, scope: Scope) -> Lines:
        kind = self.some_type()
        values = [self.number(scope, kind, 0) for _ in "ab"]
        old = [v.name for v in self.visible(scope) if v.kind == kind and v.writable]
        if len(old) > 1 and self.dice.chance(50):
            return [f"{old[-1]}, {old[-2]} = {old[-2]}, {values[0]}"]
        form = self.dice.weighted(
            {
                "{0}, {1} = {2}, {3}": 5,
                "{0} = {1} = {2}": 1,
                "[{0}, {1}] = {2}, {3}": 1,
                "({0}, _), {1} = ({2}, 0), {3}": 1,
                "{0}, *_, {1} = {2}, {3}": 1,
            }
        )
        return [form.format(self.declare(scope, kind), self.declare(scope, kind), *values)]

    def update(self, scope: Scope) -> Lines:
        dice = self.dice
        options = [v for v in self.visible(scope) if v.writable and v.kind != "function"]
        if not options:
            return self.bind(scope)
        variable = dice.pick(options)
        name, kind, crosses = variable.name, variable.kind, variable.depth < scope.depth
        if kind == "Plain" and crosses and not self.slip(8):
            return [f"Plain.bump({name})"] if dice.chance(20) else self.store(scope)
        if self.slip(0.5):
            return [f"{name} = None"]
        if kind in HOLDERS:
            holder = HOLDERS[kind]
            if kind == "list" and self.slip(4):
                return [f"{name}.append({self.number(scope, variable.member, 0)})"]
            if "bump" in holder.methods and dice.chance(50):
                return [dice.pick([f"{name}.bump()", f"{name}.bump()", f"{kind}.bump({name})"])]
            if not holder.mutable or dice.chance(25):
                kind = dice.pick(list(HOLDERS)) if self.slip() else kind
                return [f"{name} = {self.value(scope, kind, variable.member)}"]
            name, kind = name + dice.pick(holder.members), variable.member
        stays_static = variable.static and dice.chance(40)
        value = self.literal(kind) if stays_static else self.value(scope, kind)
        variable.static = stays_static and (not crosses or self.slip(8))
        return [f"{name} {'+=' if kind != 'Boolean' and dice.chance(60) else '='} {value}"]

    def leave(self, scope: Scope) -> Lines:
        dice = self.dice
        exits = [f"return {self.number(scope, scope.returns, 0)}" if scope.returns else "return"]
        exits *= not scope.depth or self.slip(5)
        if scope.loop == "static" or (scope.loop and self.slip(5)):
            exits += ["break", "continue"]
        if not exits:
            return self.update(scope)
        if self.slip(4):
            test = dice.pick([self.test(scope, 0), self.flag(scope)])
            return [f"if {test}:", f"    {dice.pick([*exits, 'raise ValueError(0)'])}"]
        return [f"if const_expr({self.flag(scope)}):", f"    {dice.pick(exits)}"]

    def nested(
        self, scope: Scope, bound: tuple[Variable, ...] = (), **changes: object
    ) -> tuple[Lines, list[Variable]]:
        """An indented block, and the variables that it binds."""
        inner = replace(scope, variables=[*scope.variables, *bound], nesting=scope.nesting + 1)
        inner = replace(inner, **changes)
        lines = self.block(inner, 1 + self.dice.below(2))
        if inner.depth > scope.depth:
            lines += self.observe(inner)
        return indented(lines), inner.variables[len(scope.variables) :]

    def region(self, scope: Scope, bound: tuple[Variable, ...] = (), **changes: object) -> Lines:
        loop = changes.pop("loop", scope.loop and "runtime")
        lines, made = self.nested(scope, bound, depth=scope.depth + 1, loop=loop, **changes)
        scope.gone += made
        return lines

    def static_if(self, scope: Scope) -> Lines:
        dice, test = self.dice, self.flag(scope)
        body, made = self.nested(scope, holding=(*scope.holding, test))
        header = dice.pick(["const_expr({})", "const_expr({})", "cutlass.const_expr({})"])
        if self.slip(2):
            header = dice.pick(["{}", "not const_expr(not ({}))"])
        lines = [f"if {header.format(test)}:", *body]
        if dice.chance(15):
            other = self.flag(scope)
            body, more = self.nested(scope, holding=(*scope.holding, other))
            lines += [f"elif const_expr({other}):", *body]
            scope.gone += more
        twins = []
        if dice.chance(45):
            body, more = self.nested(scope)
            twins = [v for v in made if v.writable and v.kind != "function" and dice.chance(70)]
            body += indented([f"{v.name} = {self.value(scope, v.kind, v.member)}" for v in twins])
            lines += ["else:", *body]
            scope.gone += more
        for variable in made:
            guards = variable.guards if variable in twins else variable.guards or (test,)
            scope.variables.append(replace(variable, guards=guards, static=False))
        return lines

    def runtime_if(self, scope: Scope) -> Lines:
        dice = self.dice
        test = self.flag(scope) if dice.chance(15) else self.test(scope)
        lines = [f"if {test}:", *self.region(scope)]
        if dice.chance(15):
            test = f"const_expr({self.flag(scope)})" if dice.chance(25) else self.test(scope, 0)
            lines += [f"elif {test}:", *self.region(scope)]
        if dice.chance(30):
            lines += ["else:", *self.region(scope)]
        return lines

    def runtime_loop(self, scope: Scope) -> Lines:
        index = self.fresh("i")
        ranges = ["range(n)", "range(3)", "cutlass.range(n)", "range(1, n, 2)"]
        bounds = self.dice.pick([*ranges, "cutlass.range(2, unroll_full=True)"])
        bound = Variable(index, "Int32", self.slip(6), writable=False)
        body = self.region(scope, (bound,), loop="runtime", indices=(*scope.indices, index))
        tail = ["else:", *indented(self.store(scope))] if self.slip(0.5) else []
        return [f"for {index} in {bounds}:", *body, *tail]

    def static_loop(self, scope: Scope) -> Lines:
        dice, index = self.dice, self.fresh("k")
        bound = dice.pick(["2", *scope.counts, f"{self.count(scope)} + 1"])
        header = dice.weighted(
            {
                f"{index} in cutlass.range_constexpr({bound})": 5,
                f"{index} in (0, 1)": 1,
                f"{index}, _ in enumerate((n, 3))": 1,
                f"{index} in reversed(range({bound}))": 1,
            }
        )
        variable = Variable(index, "Int32", True, writable=False)
        body, made = self.nested(scope, (variable,), loop="static", indices=(*scope.indices, index))
        scope.variables += made[1:]
        scope.gone.append(variable)
        return [f"for {header}:", *body]

    def while_loop(self, scope: Scope) -> Lines:
        counter = self.fresh("w")
        if self.dice.chance(30):
            start, test = "0", f"const_expr({counter} < 2)"
            body, made = self.nested(scope, loop="static")
            scope.variables += made
        else:
            start, test = self.dice.pick(["0", "Int32(0)"]), f"{counter} < n"
            body = self.region(scope, loop="runtime", indices=(*scope.indices, counter))
        scope.variables.append(Variable(counter, "Int32", self.slip(6), writable=False))
        return [f"{counter} = {start}", f"while {test}:", f"    {counter} += 1", *body]

    def closure(self, scope: Scope) -> Lines:
        kind, name, parameter = self.some_type(), self.fresh("f"), self.fresh("p")
        outer = [replace(variable, writable=False) for variable in scope.variables]
        variables = [*outer, Variable(parameter, kind)]
        inner = replace(scope, variables=variables, gone=[], depth=0, loop="", returns=kind)
        inner.nesting = MAX_NESTING - 1
        form = self.dice.weighted({"lambda": 3, "def": 3, "pure": 2, "nonlocal": 1})
        if form == "lambda":
            lines = [f"{name} = lambda {parameter}: {self.number(inner, kind)}"]
        elif form == "pure":
            lines = [f"def {name}({parameter}):", f"    return {parameter} + {parameter}"]
        else:
            shared = [v.name for v in scope.variables if v.kind == kind and v.writable][-1:]
            shared *= form == "nonlocal"
            body = [line for v in shared for line in (f"nonlocal {v}", f"{v} += {parameter}")]
            body += self.block(inner, self.dice.below(2))
            body.append(f"return {self.number(inner, kind, 1)}")
            lines = [f"def {name}({parameter}):", *indented(body)]
        scope.variables.append(Variable(name, "function", member=kind, depth=scope.depth))
        return lines
