"""Conditions over compile-time tests, as reduced ordered binary decision diagrams.

A condition is an integer, and equal formulas are equal integers. The newest variable is at the
top, so narrowing a path by a test not seen before costs one node.
"""

from collections.abc import Iterator

Cond = int
FALSE: Cond = 0
TRUE: Cond = 1

_MAX_STEPS = 300_000


class Exhausted(Exception):
    """The analysis of one entry point has used up what it may."""


class Logic:
    def __init__(self) -> None:
        self._nodes: list[tuple[int, Cond, Cond]] = [(-1, FALSE, FALSE), (-1, TRUE, TRUE)]
        self.support: list[int] = [0, 0]
        """For each condition, a bit for each variable that it depends on."""
        self._unique: dict[tuple[int, Cond, Cond], Cond] = {}
        self._conjunctions: dict[tuple[Cond, Cond], Cond] = {}
        self._negations: dict[Cond, Cond] = {FALSE: TRUE, TRUE: FALSE}
        self._simplified: dict[tuple[Cond, Cond], Cond] = {}
        self._limit = _MAX_STEPS

    def renew(self, allowance: int = _MAX_STEPS) -> None:
        """Allow so many more steps, after which operations raise `Exhausted`."""
        self._limit = len(self._conjunctions) + allowance

    def variable(self, index: int) -> Cond:
        return self._node(index, FALSE, TRUE)

    def _node(self, index: int, low: Cond, high: Cond) -> Cond:
        if low == high:
            return low
        key = (index, low, high)
        found = self._unique.get(key)
        if found is None:
            found = self._unique[key] = len(self._nodes)
            self._nodes.append(key)
            self.support.append(1 << index | self.support[low] | self.support[high])
        return found

    def negate(self, a: Cond) -> Cond:
        found = self._negations.get(a)
        if found is None:
            index, low, high = self._nodes[a]
            found = self._negations[a] = self._node(index, self.negate(low), self.negate(high))
            self._negations[found] = a
        return found

    def both(self, a: Cond, b: Cond) -> Cond:
        if a > b:
            a, b = b, a
        if a <= TRUE:
            return b if a else FALSE
        if a == b:
            return a
        found = self._conjunctions.get((a, b))
        if found is None:
            if len(self._conjunctions) > self._limit:
                raise Exhausted
            i, a_low, a_high = self._nodes[a]
            j, b_low, b_high = self._nodes[b]
            if i < j:
                i, a_low, a_high = j, a, a
            elif i > j:
                b_low = b_high = b
            low = self.both(a_low, b_low) if a_low and b_low else FALSE
            high = self.both(a_high, b_high) if a_high and b_high else FALSE
            found = low if low == high else self._node(i, low, high)
            self._conjunctions[a, b] = found
        return found

    def either(self, a: Cond, b: Cond) -> Cond:
        if not a or not b:
            return a or b
        return self.negate(self.both(self.negate(a), self.negate(b)))

    def without(self, a: Cond, b: Cond) -> Cond:
        return self.both(a, self.negate(b))

    def implies(self, a: Cond, b: Cond) -> bool:
        return self.both(a, b) == a

    def simplify(self, a: Cond, given: Cond) -> Cond:
        """A condition, usually smaller, that agrees with `a` wherever `given` holds."""
        if not self.support[a] & self.support[given]:
            return a
        if a == given:
            return TRUE
        found = self._simplified.get((a, given))
        if found is None:
            i, low, high = self._nodes[a]
            j, given_low, given_high = self._nodes[given]
            if j > i:
                found = self.simplify(a, self.either(given_low, given_high))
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
            self._simplified[a, given] = found
        return found

    def regardless(self, a: Cond, variables: int) -> Cond:
        """Where `a` holds whatever the variables in the bit set are."""
        done: dict[Cond, Cond] = {}

        def visit(node: Cond) -> Cond:
            if not self.support[node] & variables:
                return node
            if node not in done:
                index, low, high = self._nodes[node]
                if variables >> index & 1:
                    done[node] = self.both(visit(low), visit(high))
                else:
                    done[node] = self._node(index, visit(low), visit(high))
            return done[node]

        return visit(a)

    def example(self, a: Cond) -> list[tuple[int, bool]]:
        """A shortest setting of variables that makes a satisfiable `a` true, oldest first."""
        paths: dict[Cond, list[tuple[int, bool]]] = {TRUE: []}

        def visit(node: Cond) -> list[tuple[int, bool]]:
            if node not in paths:
                index, low, high = self._nodes[node]
                ways = [(low, False), (high, True)]
                paths[node] = min(([*visit(n), (index, v)] for n, v in ways if n), key=len)
            return paths[node]

        return visit(a)


def members(bits: int) -> Iterator[int]:
    """The positions of the set bits, lowest first."""
    while bits:
        lowest = bits & -bits
        yield lowest.bit_length() - 1
        bits ^= lowest
