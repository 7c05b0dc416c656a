"""A seeded generator of static Python programs, from a grammar with a rule for each type."""

import itertools
import random
import re
from textwrap import indent

SETTINGS = [
    {"a": a, "b": b, "n": n, "o": o}
    for a, b, (n, o) in itertools.product((False, True), (False, True), ((0, None), (1, 2), (3, 5)))
]

PRELUDE = """\
import copy, dataclasses, enum, functools, itertools, math, operator, types, typing
TABLE = {0: 5, 1: 6, 2: 7}
SIZES = (4, 8)
class Colour(enum.Enum):
    RED = 1
    BLUE = 2
    CRIMSON = 1
    def twice(self): return self.value * 2
class Width(enum.IntEnum):
    NONE = 0
    ONE = enum.auto()
    TWO = enum.auto()
class Mode(str, enum.Enum):
    A = "a"
    AB = "ab"
class Pair(typing.NamedTuple):
    x: int
    y: int = 7
@dataclasses.dataclass(frozen=True)
class Tile:
    x: int
    y: int = 2
    z: int = dataclasses.field(default=3)
    def area(self): return self.x * self.y
class Box:
    step = 1
    def __init__(self, x, y=0):
        self.x, self.y, self.log = x, y, ()
    def bump(self, by=1):
        self.x += by * self.step
        self.log += (by,)
        return self.x
    @property
    def size(self): return self.y + 1
    @size.setter
    def size(self, value): self.y = value - 1
    @classmethod
    def unit(cls): return cls(cls.step)
    @staticmethod
    def half(x): return x // 2
    def __len__(self): return abs(self.y)
    def __add__(self, other): return self.x + other
    def __radd__(self, other): return self.y + other
    def __getitem__(self, index): return self.x * index
    __iter__ = None  # or it would have items without end
    def __contains__(self, item): return item == self.x
    def __call__(self, by): return self.x - by
class Crate(Box):
    step = 2
    def __init__(self, x): super().__init__(x, y=x)
    def bump(self, by=1): return super().bump(by) + 1
def pick(x, y=1, *rest, k=2, **more):
    if x > y:
        return x + len(rest)
    return k + len(more)
def push(items, x):
    items.append(x)
    return len(items)
def find(items, x):
    for position, item in enumerate(items):
        if item == x:
            return position
    return -1
def adder(x): return lambda y: x + y
def factorial(x): return 1 if x < 2 else x * factorial(x - 1)
def guarded(box, x):
    try:
        return box.x + x
    finally:
        box.y = x
"""

# A rule is its options, between `;` or line ends. `<name>` stands for another rule. The options of
# `name.leaf` end the recursion. Those that read an input are left out of a static program.
GRAMMAR = {
    "small": "0; 1; 2; 3; -1; True; n; Width.TWO",
    "int.leaf": "0; 1; 2; 3; 5; -1; -2; i; j; i; j; n; p.x; p.y",
    "int": """<int> + <int>; <int> - <int>; <int> * <small>; <int> // 2; <int> % 3; -<int>
        ~<int>; <int> & <int>; <int> | <int>; <int> ^ <int>; <int> << 2; <int> >> 1
        <small> ** 2; +<bool>; <bool> + <bool>; <int> if <any> else <int>; <int> or <int>
        <int> and <int>; o or <int>; len(<tuple>); len(<list>); len(<set>); len(<dict>)
        len(<str>); len(<range>); len(<box>); len(Colour); abs(<int>); abs(<bool>)
        min(<int>, <int>); max(<int>, <int>, <int>); max(<ints>, default=0)
        min([<int>, *<ints>]); max(<int>, <int>, key=abs); sum(<ints>); sum(<ints>, <int>)
        int(<float>); int(<bool>); int("11", base=2); int("12"); round(<float>); pow(<small>, 2)
        pow(<int>, 2, 5); divmod(<int>, 3)[1]; math.ceil(<float>); math.comb(4, 2)
        math.gcd(<int>, <int>); math.prod(<tuple>); math.isqrt(abs(<int>)); (<int>).bit_length()
        (<int>, *<ints>)[-1]; [*<ints>, <int>][0]; (<int>, <int>)[<bool>]; [4, 5, 6, 7][<small>]
        <dict>.get(<key>, <int>); {**<dict>, 1: <int>}[True]; {1: <int>, <key>: <int>}[1]
        <tuple>.count(<int>); [*<ints>, 2].index(2); TABLE[<bool>]; SIZES[<bool>]
        range(2, 9)[<small>]; <width>; <width>.value; <colour>.value; <colour>.twice()
        <width> + <int>; <pair>[<bool>]; <pair>.y; <tile>.area(); <tile>.z; <box>.x; <box>.size
        <box>.bump(); p.bump(<int>); q.x; <box> + <int>; <int> + <box>; <box>[<int>]
        <box>(<int>); Box.half(<int>); <box>.step; getattr(<box>, "y")
        getattr(<tile>, "w", <int>); types.SimpleNamespace(x=<int>).x; pick(<int>)
        pick(<int>, <int>, *<ints>); pick(y=<int>, x=<int>, z=1); pick(1, **{"k": <int>})
        push(xs, <int>); find(<ints>, <int>); adder(<int>)(<int>); factorial(<small>); count()
        guarded(p, <int>); (lambda x, y=<int>: x - y)(<int>)
        functools.partial(pick, <int>)(k=<int>); operator.sub(<int>, <int>)
        next(iter(<ints>), <int>); next(it, <int>); <str>.find("b")
        functools.reduce(operator.add, <ints>, 0); d.pop(<key>, <int>)
        d.setdefault(<key>, <int>)""",
    "float.leaf": "0.5; 1.0; 2.0; -1.5; 0.0",
    "float": """<int> / 2; <float> + <int>; <float> * <float>; <float> // 2
        0 // (<float> or 1.0); float(<int>); -<float>; abs(<float>); math.sqrt(abs(<int>))
        max(<float>, <int>); round(<float>, 1); round(<float>, ndigits=1); 2 ** -1
        <float> if <bool> else <float>""",
    "bool.leaf": "True; False; a; b; a; b; f; o is None; n > 1; n == 1",
    "bool": """<int> <order> <int>; <int> <order> <int> <order> <int>; <float> <order> <int>
        <str> <order> <str>; <tuple> <order> <tuple>; <list> <order> <list>; <set> <order> <set>
        <any> == <any>; <any> != <any>; <bool> == <int>; <ints> == <ints>; <dict> == <dict>
        <key> == <key>; not <any>; bool(<any>); <bool> and <bool>; <bool> or <bool>
        <bool> & <bool>; <bool> | <bool>; <bool> ^ <bool>; <key> in <ints>; <key> not in <dict>
        <str> in <str>; <int> in <box>; <any> is None; <key> is True; <bool> is not False
        <list> is xs; <box> is p; <colour> is <colour>; <colour> == <colour>; <width> is <int>
        <width> <order> <int>; <tile> == <tile>; <pair> == <tuple>; isinstance(<any>, <type>)
        type(<any>) is int; isinstance(<any>, (<type>, <type>)); type(<any>) == type(<any>)
        any(<ints>); all(<ints>); any(x > <small> for x in <ints>); <str>.startswith(<str>)
        hasattr(<box>, "x"); callable(<any>); operator.lt(<int>, <int>); math.isnan(<float>)
        float("nan") == float("nan")
        [x + 1 for x in range(9)][0] == [x + 1 for x in range(9)][1]; xs[:1] == xs[1:2]""",
    "order": "<; <=; >; >=; ==; !=",
    "type": """int; bool; float; str; tuple; list; set; frozenset; dict; object; type(None); Box
        Crate; Colour; Pair; int | None; range""",
    "str.leaf": '""; "a"; "ab"; "B"; s',
    "str": """<str> + <str>; <str> * <small>; <str>[:1]; <str>[::-1]; (<str> + "c")[0]
        <str>.upper(); <str>.strip("a"); <str>.replace("a", "b"); str(<int>); f"{i}-{s}"
        "%d" % <int>; f"{j:>3}"; "-".join([<str>, <str>]); min([<str>]); max(<str>, <str>)
        <colour>.name; Mode.A; Mode.AB.value; <str> or <str>; <str> if <bool> else <str>""",
    "key": "<int>; <int>; <bool>; <float>; <str>; <width>; <colour>; None; o; (<small>, 1)",
    "tuple.leaf": "(); (1,); (1, 2); (2, 1, 2); t; t; SIZES; p.log",
    "tuple": """(<int>, <int>); (<int>, *<ints>); <tuple> + <tuple>; <tuple> * <small>
        tuple(<ints>); <tuple>[<slice>]; <tuple> if <bool> else <tuple>; <tuple> or <tuple>
        divmod(<int>, 2); tuple(<small> + x for x in <ints>)
        (lambda *rest: rest)(<int>, *<ints>)""",
    "slice": "1:; :-1; ::-1; ::2; :<small>; <small>:",
    "list.leaf": "[]; [1]; [1, 2]; [3, 1, 1]; xs; xs; ys",
    "list": """[<int>, <int>]; [*<ints>, <int>]; <list> + <list>; <small> * <list>; list(<ints>)
        <list>[<slice>]; <list>.copy(); sorted(<ints>); sorted(<ints>, reverse=<bool>)
        sorted(<ints>, key=lambda x: -x); list(reversed(<tuple>)); <list> if <bool> else <list>
        [x * <small> for x in <ints>]; [x for x in <ints> if <bool>]
        [x for x in <ints> if x > 1]; [x + y for x in <ints> for y in <tuple>]
        [i for i in <ints>]; list(map(abs, <ints>)); [x - y for x, y in zip(<ints>, <ints>)]
        [x * y for x, y in enumerate(<ints>, <small>)]
        [x + y for x, y in itertools.product(<tuple>, <tuple>)]; [v for _, v in <dict>.items()]
        [c.value for c in Colour]; copy.copy(<list>); [len(c) for c in <str>]""",
    "set.leaf": "set(); {1}; {3, 1, 2}; {2, 2}; u; u",
    "set": """{<int>, <int>}; {<int>, <bool>, <int>}; {*<ints>}; set(<ints>); <set> | <set>
        <set> & <set>; <set> - <set>; {x % 2 for x in <ints>}; <set>.copy(); <set>.union(<ints>)
        set(frozenset(<ints>)); <set> if <bool> else <set>""",
    "dict.leaf": '{}; {1: 2}; {0: 1, "a": 3}; d; d',
    "dict": """{<key>: <int>, <key>: <int>}; {**<dict>, <key>: <int>}; {<key>: <int>, **<dict>}
        dict(<dict>, a=<int>); dict(zip(<ints>, <ints>)); {x % 2: x for x in <ints>}
        <dict>.copy(); {k: v + 1 for k, v in <dict>.items()}; <dict> | <dict>
        <dict> if <bool> else <dict>""",
    "range": """range(<small>); range(<small>, 4); range(4, <small>, -2); range(0, 5, Width.TWO)
        range(7); range(20)""",
    "ints": "<tuple>; <tuple>; <list>; <list>; <set>; <range>; <dict>.values(); <pair>",
    "colour": "Colour.RED; Colour.BLUE; Colour.CRIMSON; Colour(2); Colour['RED']; c",
    "width": "Width.NONE; Width.ONE; Width.TWO; Width(1)",
    "pair.leaf": "Pair(1); Pair(1, 2)",
    "pair": "Pair(<int>, y=<int>); <pair>._replace(x=<int>)",
    "tile.leaf": "Tile(1); Tile(1, 2)",
    "tile": "Tile(<int>, <int>); Tile(z=<int>, x=<int>); dataclasses.replace(<tile>, y=<int>)",
    "box.leaf": "p; p; q; Crate.unit()",
    "box": "Box(<int>, <int>); Crate(<int>); copy.copy(<box>); <box> if <bool> else <box>",
    "any": """<int>; <int>; <bool>; <bool>; <bool>; <float>; <str>; <tuple>; <list>; <set>
        <dict>; <colour>; <width>; <pair>; <tile>; <box>; <dict>.get(<key>); o; None; <range>
        frozenset(<ints>); <dict>.keys()""",
    "variable": "i; j; f; s; t; xs; ys; u; d; p; q; c; len(xs); len(u); count(); list(it); 5 in it",
    "statement.leaf": """see(<any>); see(<int>); see(<bool>); see(<variable>); see(<variable>)
        see(<any>); see(<int>); see(<bool>); see(<variable>); see(<variable>); <assign>
        <assign>; <assign>; <assign>; <assign>; <change>; <change>; <change>; <change>""",
    "assign": """i = <int>; j = <int>; i += <int>; j -= 1; f = <bool>; f = not f; s = <str>
        s += "a"; t = <tuple>; t += (<int>,); xs = <list>; ys = xs; ys = <list>
        xs = xs + [<int>]; u = <set>; d = <dict>; d = {**d, len(d): 1}; p = <box>; q = p
        p = Box(p.x + 1); c = <colour>; i, j = j, i
        c = Colour.BLUE if c is Colour.RED else Colour.RED; i, *ys = <int>, *<ints>
        i = j = <int>; *xs, (i, j) = *<ints>, <pair>; f = (j := <int>) > 1; it = iter(<tuple>)
        j: int = <int>""",
    "change": """[i := i + x for x in <ints>]
        xs.extend(it); i = sum(it); ys = [x for x in it]
        xs.append(<int>); xs.extend(<ints>); xs += <ints>; xs *= 2
        xs.insert(<small>, <int>); xs and xs.pop(); xs and xs.pop(0); xs.reverse(); xs.sort()
        xs.clear(); xs[:1] = <list>; xs[0] = <int>; xs[-1] += 1; xs[<bool>] = <int>; del xs[:1]
        1 in xs and xs.remove(1); u.add(<int>); u.discard(<int>); u |= <set>; u -= <set>
        u.update(<ints>); d[<key>] = <int>; d[1] = d.get(1, 0) + 1; d.update(<dict>)
        d.update(a=<int>); d |= <dict>; d.clear(); del d[1]; p.x = <int>; q.y += <int>
        p.size = <int>; p.bump(); setattr(p, "y", <int>); count(); Box.step = <small>
        <box>.x = <int>; <list>.append(<int>)""",
    "statement": """<statement.leaf>; <statement.leaf>; <statement.leaf>; <statement.leaf>
        <statement.leaf>; <statement.leaf>; <statement.leaf>; <compound>; <compound>; <compound>""",
    "compound": """if <bool>:<block>; if <any>:<block>|else:<block>; for x in <ints>:<pass>
        if <bool>:<block>|elif <bool>:<block>|else:<block>; for j in <range>:<pass>
        for x in <ints>:<pass>|else:<block>; for j, x in enumerate(<ints>):<pass>
        w = 0|while w < <small>:<counted>; w = 0|while w < 6:<counted>|else:<block>
        try:<block>|finally:<block>
        try:<failing>|except KeyError:<block>|except ValueError:<block>; match <key>:<cases>
        if <bool>:<returning>""",
    "block": "<statement>; <statement>|<statement>",
    "pass": """<statement>; <statement>|<statement>; <statement>|if <bool>: break|<statement>
        if <bool>: continue|<statement>; i += 1|<statement>|if i > 3: break""",
    "counted": "w += 1|<statement>; w += 1|if <bool>: break|<statement>",
    "failing": """<statement.leaf>|if <bool>: raise ValueError|<statement.leaf>
        <assign>|i = d[<key>]|<assign>""",
    "returning": "return; <statement>|return",
    "cases": """case 1:<block>|case True | "a":<block>|case _:<block>
        case True:<block>|case None:<block>
        case Colour.RED:<block>|case 0 | 2 as j if <bool>:<block>
        case (j, 1):<block>|case int():<block>""",
}
_INDENTED = {"block", "pass", "counted", "failing", "returning", "cases"}
_OPERANDS = {"int", "float", "bool", "str", "tuple", "list", "set", "dict", "box"}
_INPUT = re.compile(r'(?<![\w".(]")\b[abno]\b(?!["=])')
_RULE = re.compile(r"<([a-z.]+)>")
_START = """\
i, j, f, s, t, c, calls = 1, 2, False, "a", (1, 2), Colour.RED, 0
xs, ys, u, d, p, q, it = [1, 2], [3], {1}, {1: 2}, Box(1), Crate(2), iter((4, 5))
def count():
    nonlocal calls
    calls += 1
    return calls + i
"""
_MISTAKES = 0.01
"""How often an operand is of any type, so that faulty code is covered too."""


def _options(text, with_inputs):
    options = [re.sub(r"(?<! )\|", "\n", option.strip()) for option in re.split("[;\n]", text)]
    return [option for option in options if with_inputs or not _INPUT.search(option)]


_RULES = {
    with_inputs: {name: _options(text, with_inputs) for name, text in GRAMMAR.items()}
    for with_inputs in (False, True)
}


def program(seed, with_inputs):
    """The text of a `main` that goes below `PRELUDE`."""
    chance, rules = random.Random(seed), _RULES[with_inputs]

    def expand(name, depth):
        if name in _OPERANDS and chance.random() < _MISTAKES:
            name = "any"
        if f"{name}.leaf" in rules and (
            depth <= 0 or (name in _OPERANDS and chance.random() < 0.2)
        ):
            name += ".leaf"
        if name == "statement.leaf":
            depth = chance.choice((1, 1, 2))
        below = depth - (name in _OPERANDS or name in ("compound", "pair", "tile"))
        text = _RULE.sub(lambda rule: expand(rule[1], below), chance.choice(rules[name]))
        if name in _INDENTED:
            return "\n" + indent(text, "    ")
        return f"({text})" if name in _OPERANDS or name == "int.leaf" else text

    body = [expand("statement", 2) for _ in range(chance.randint(3, 8))]
    body += [f"see({name})" for name in rules["variable"] if re.search(rf"\b{name}\b", str(body))]
    parameters = "a: bool, b: bool, n: int, o" if with_inputs else ""
    return f"def main({parameters}):\n" + indent(_START + "\n".join(body), "    ") + "\n"
