"""Conditions over compile-time tests, as reduced ordered binary decision diagrams.

A condition is an integer. Equal formulas are equal integers, and opposite ones differ in the
lowest bit. The newest variable is at the top, so narrowing a path by a new test costs one node.
"""

from collections.abc import Iterator

Cond = int
FALSE: Cond = 0
TRUE: Cond = 1
Setting = list[tuple[int, bool]]

_MAX_STEPS = 300_000


class Exhausted(Exception):
    """The analysis of one entry point has used up what it may."""


class Logic:
    def __init__(self) -> None:
        self._nodes: list[tuple[int, Cond, Cond]] = [(-1, FALSE, FALSE)]
        """The variable and the two arms of each even condition. The first arm is even too."""
        self.support: list[int] = [0, 0]
        """For each condition, a bit for each variable that it depends on."""
        self._unique: dict[tuple[int, Cond, Cond], Cond] = {}
        self._results: dict[int | tuple[Cond, Cond, Cond], Cond] = {}
        """Of `both` and `choose`. Each counts as a step."""
        self._simplified: dict[int, Cond] = {}
        self._limit = _MAX_STEPS

    def renew(self, allowance: int = _MAX_STEPS) -> None:
        """Allow so many more steps, after which operations raise `Exhausted`."""
        self._limit = len(self._results) + allowance

    def variable(self, index: int) -> Cond:
        return self._node(index, FALSE, TRUE)

    def _node(self, index: int, low: Cond, high: Cond) -> Cond:
        if low == high:
            return low
        odd = low & 1
        key = (index, low ^ 1, high ^ 1) if odd else (index, low, high)
        support = self.support
        fresh = len(support)
        found = self._unique.setdefault(key, fresh)
        if found == fresh:
            self._nodes.append(key)
            variables = 1 << index | support[low] | support[high]
            support += variables, variables
        return found + odd

    def top(self, a: Cond) -> tuple[int, Cond, Cond]:
        """The newest variable, and what is left of `a` if that is false and if it is true."""
        index, low, high = node = self._nodes[a >> 1]
        return (index, low ^ 1, high ^ 1) if a & 1 else node

    def negate(self, a: Cond) -> Cond:
        return a ^ 1

    def both(self, a: Cond, b: Cond) -> Cond:
        if a > b:
            a, b = b, a
        if a <= TRUE:
            return b if a else FALSE
        if a | 1 == b | 1:
            return a if a == b else FALSE
        known, key = self._results, b * b + a  # one integer for each pair
        found = known.get(key)
        if found is None:
            if len(known) > self._limit:
                raise Exhausted
            i, a_low, a_high = self._nodes[a >> 1]
            j, b_low, b_high = self._nodes[b >> 1]
            if i < j:
                i, a_low, a_high = j, a, a
            elif a & 1:
                a_low, a_high = a_low ^ 1, a_high ^ 1
            if i > j:
                b_low = b_high = b
            elif b & 1:
                b_low, b_high = b_low ^ 1, b_high ^ 1
            # With FALSE or TRUE, a conjunction is a product.
            low = self.both(a_low, b_low) if a_low > TRUE < b_low else a_low * b_low
            high = self.both(a_high, b_high) if a_high > TRUE < b_high else a_high * b_high
            found = known[key] = low if low == high else self._node(i, low, high)
        return found

    def either(self, a: Cond, b: Cond) -> Cond:
        return self.both(a ^ 1, b ^ 1) ^ 1 if a and b else a or b

    def without(self, a: Cond, b: Cond) -> Cond:
        return self.both(a, b ^ 1)

    def choose(self, test: Cond, if_true: Cond, if_false: Cond) -> Cond:
        """In one pass, which makes no node that the result lacks."""
        if test <= TRUE or if_true == if_false:
            return if_true if test else if_false
        if if_true <= TRUE:
            return self.either(test, if_false) if if_true else self.both(test ^ 1, if_false)
        if if_false <= TRUE:
            return self.either(test ^ 1, if_true) if if_false else self.both(test, if_true)
        known, key = self._results, (test, if_true, if_false)
        found = known.get(key)
        if found is None:
            if len(known) > self._limit:
                raise Exhausted
            (i, a, b), (j, c, d), (k, e, f) = self.top(test), self.top(if_true), self.top(if_false)
            index = max(i, j, k)
            if i < index:
                a = b = test
            if j < index:
                c = d = if_true
            if k < index:
                e = f = if_false
            found = known[key] = self._node(index, self.choose(a, c, e), self.choose(b, d, f))
        return found

    def implies(self, a: Cond, b: Cond) -> bool:
        return self.both(a, b) == a

    def simplify(self, a: Cond, given: Cond) -> Cond:
        """A condition, usually smaller, that agrees with `a` wherever `given` holds. It is `TRUE`
        or `FALSE` if a satisfiable `given` decides `a`."""
        if not self.support[a] & self.support[given]:
            return a
        if a | 1 == given | 1:
            return TRUE if a == given else FALSE
        key = (a + given) * (a + given) + a
        found = self._simplified.get(key)
        if found is None:
            i, low, high = self._nodes[a >> 1]
            j, given_low, given_high = self._nodes[given >> 1]
            if a & 1:
                low, high = low ^ 1, high ^ 1
            if given & 1:
                given_low, given_high = given_low ^ 1, given_high ^ 1
            if j > i:
                is_forked = given_low and given_high
                rest = self.either(given_low, given_high) if is_forked else given_low or given_high
                found = self.simplify(a, rest)
            elif i > j:
                found = self._node(i, self.simplify(low, given), self.simplify(high, given))
            elif not given_low:
                found = self.simplify(high, given_high)
            elif not given_high:
                found = self.simplify(low, given_low)
            else:
                found = self._node(
                    i, self.simplify(low, given_low), self.simplify(high, given_high)
                )
            self._simplified[key] = found
        return found

    def regardless(self, a: Cond, variables: int) -> Cond:
        """Where `a` holds whatever the variables in the bit set are."""
        return self._regardless(a, variables, {})

    def possibly(self, a: Cond, variables: int) -> Cond:
        """Where `a` holds for some setting of the variables in the bit set."""
        return self.negate(self.regardless(self.negate(a), variables))

    def _regardless(self, a: Cond, variables: int, done: dict[Cond, Cond]) -> Cond:
        if not self.support[a] & variables:
            return a
        if a not in done:
            index, *arms = self.top(a)
            low, high = (self._regardless(arm, variables, done) for arm in arms)
            is_free = variables >> index & 1
            done[a] = self.both(low, high) if is_free else self._node(index, low, high)
        return done[a]

    def example(self, a: Cond) -> Setting:
        """A shortest setting of variables that makes a satisfiable `a` true, oldest first."""
        return self._example(a, {TRUE: []})

    def _example(self, a: Cond, paths: dict[Cond, Setting]) -> Setting:
        if a not in paths:
            index, low, high = self.top(a)
            ways = [(low, False), (high, True)]
            paths[a] = min(([*self._example(n, paths), (index, v)] for n, v in ways if n), key=len)
        return paths[a]


def members(bits: int) -> Iterator[int]:
    """The positions of the set bits, lowest first."""
    while bits:
        lowest = bits & -bits
        yield lowest.bit_length() - 1
        bits ^= lowest
