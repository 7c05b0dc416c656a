"""What the scalars of a kernel depend on: threads, loops, sizes, or something not known."""

from collections.abc import Hashable, Iterable

from kcheck.device.integers.formulas import LOAD, PER_THREAD, Counter
from kcheck.device.integers.samples import Sample
from kcheck.device.paths import Path, Repetition
from kcheck.device.program import Kernel, Program
from kcheck.engine.regions import Region
from kcheck.engine.types import Scalar
from kcheck.engine.values import STATIC, Choice, Const, Seq, Staged, Sym, Value

_NOTHING: frozenset[Value] = frozenset()


class Inputs:
    def __init__(self, program: Program, kernel: Kernel) -> None:
        self.program = program
        self.kernel = kernel
        self.scalars = program.scalars
        self.logic = program.logic
        self.atoms = program.symbols.atoms
        self.executions: dict[Hashable, Sample] = {}
        self._roles: dict[Path, Path] = {}
        self._leaves: dict[Value, frozenset[Value]] = {}
        self._counters: dict[Value, set[Counter]] = {}
        self._loops: dict[Value, set[Region]] = {}

    def close(self) -> None:
        """The executions refer back to it, and would keep the whole program from being freed."""
        for execution in self.executions.values():
            execution.close()

    def leaves(self, value: Value) -> frozenset[Value]:
        """The variables, loads and unknown values that a value is computed from."""
        if type(value) is Const:
            return _NOTHING
        found = self._leaves.get(value)
        if found is None:
            self._leaves[value] = _NOTHING
            found = self._leaves[value] = self._find_leaves(value)
        return found

    def leaves_of(self, values: Iterable[Value]) -> frozenset[Value]:
        return _NOTHING.union(*map(self.leaves, values))

    def _find_leaves(self, value: Value) -> frozenset[Value]:
        own: list[Value] = []
        parts: Iterable[Value] = ()
        if type(value) is Choice:
            parts = [arm for _, arm in value.arms]
            own = [leaf for c, _ in value.arms for leaf in self._indices_tested(c)]
        elif type(value) is Seq:
            parts = value.items
        elif formula := self.scalars.formula(value):
            is_load = formula.operator == LOAD
            own, parts = [value] * is_load, formula.operands[is_load:]
        elif table := self.scalars.table(value):
            parts = [*table.items, table.position]
        elif type(value) is Sym and (tests := self.tests_in(value)):
            parts = tests
        else:
            own = [value]
            if type(value) is Sym:  # it may be computed from an index in a way that is not known
                own += filter(self._is_index, _NOTHING.union(*map(self.leaves, value.operands)))
        return frozenset(own).union(*map(self.leaves, parts))

    def tests_in(self, flag: Sym) -> list[Value]:
        """The subjects of the tests that a static flag is made of."""
        subjects = [atom.subject for atom in self.atoms.within(flag.cond or 0)]
        return [subject for subject in subjects if subject is not flag]

    def _indices_tested(self, cond: int) -> Iterable[Value]:
        leaves = _NOTHING.union(*(self.leaves(atom.subject) for atom in self.atoms.within(cond)))
        return filter(self._is_index, leaves)

    def _is_index(self, leaf: Value) -> bool:
        variable = self.scalars.variables.get(leaf)
        return bool(variable and variable.loop)

    def loops(self, value: Value) -> set[Region]:
        """The loops between whose passes a value is known to change."""
        found = self._loops.get(value)
        if found is None:
            found = self._loops[value] = set()
            for leaf in self.leaves(value):
                source = self.scalars.carried.get(leaf) or self.scalars.variables.get(leaf)
                found.update([source.loop] if source and source.loop else ())
        return found

    def roots(self, values: Iterable[Value]) -> list[Value]:
        """Their leaves, and those of the loops and launches that give the variables their range."""
        found: dict[Value, None] = {}
        pending = list(values)
        while pending:
            for leaf in self.leaves(pending.pop()):
                if leaf not in found:
                    found[leaf] = None
                    pending += self.range_of(leaf)
        return list(found)

    def range_of(self, leaf: Value) -> Iterable[Value]:
        if carried := self.scalars.carried.get(leaf):
            return carried.initial, carried.following
        variable = self.scalars.variables.get(leaf)
        if variable is None or variable.loop:
            return variable.loop.bounds if variable and variable.loop else ()
        if variable.counts in (Counter.BLOCK, Counter.GRID_SIZE):
            grids = (launch.grid for launch in self.kernel.launches)
            return [grid[variable.axis] for grid in grids if variable.axis < len(grid)]
        return self.block_extents()

    def block_extents(self) -> list[Value]:
        return [extent for launch in self.kernel.launches for extent in launch.block]

    def is_size(self, leaf: Value) -> bool:
        """Whether it is an integer that is fixed before the kernel starts."""
        scalars = self.scalars
        if leaf in scalars.unstable or leaf in scalars.carried or leaf in scalars.formulas:
            return False
        if variable := scalars.variables.get(leaf):
            return variable.counts is Counter.SIZE
        if type(leaf) is Sym:
            is_number = leaf.kind == "int" or (not leaf.kind and (leaf.free or not leaf.stage))
            return is_number and not self.loops(leaf) and not _measures_a_display(leaf)
        is_scalar = isinstance(leaf, Staged) and isinstance(leaf.type, Scalar)
        return isinstance(leaf, Staged) and is_scalar and leaf.created_at < self.kernel.epoch

    def is_computable(self, leaf: Value) -> bool:
        return leaf in self.scalars.variables or leaf in self.scalars.carried or self.is_size(leaf)

    def is_uniform(self, value: Value) -> bool:
        """Whether it surely is the same for all the threads of a block."""
        for leaf in self._ranging([value]):
            if variable := self.scalars.variables.get(leaf):
                if variable.counts in PER_THREAD or leaf in self.scalars.unstable:
                    return False
            elif leaf.stage != STATIC and leaf not in self.scalars.carried:
                if not self.is_size(leaf):
                    return False
        return True

    def may_differ(self, value: Value, counters: frozenset[Counter] = PER_THREAD) -> bool:
        """Whether it is computed from the index of the thread."""
        if (found := self._counters.get(value)) is None:
            variables = filter(None, map(self.scalars.variables.get, self._ranging([value])))
            found = self._counters[value] = {variable.counts for variable in variables}
        return not found.isdisjoint(counters)

    def divides(self, path: Path, counters: frozenset[Counter] = PER_THREAD) -> bool:
        """Whether some guard is seen to tell threads apart."""
        return any(self.may_differ(test, counters) for test in deciding(path)) or any(
            guard.test is None and not guard.is_loop for guard in path
        )

    def role(self, path: Path) -> Path:
        """The guards that are seen to tell threads apart."""
        if (found := self._roles.get(path)) is None:
            found = self._roles[path] = tuple(guard for guard in path if self.divides((guard,)))
        return found

    def _ranging(self, values: list[Value]) -> Iterable[Value]:
        """Like `roots`, but without the launches."""
        seen: set[Value] = set()
        while values:
            for leaf in self.leaves(values.pop()) - seen:
                seen.add(leaf)
                yield leaf
                if leaf in self.scalars.carried or self._is_index(leaf):
                    values += self.range_of(leaf)


def _measures_a_display(leaf: Sym) -> bool:
    """Whether it is the length of a tuple that the code spells out, which is not free to vary."""
    whole = leaf.operands[0] if leaf.operator == "len" else None
    return type(whole) is Sym and type(whole.operator) is tuple and type(whole.operator[0]) is Seq


def deciding(path: Path) -> list[Value]:
    """The values that decide who gets through the guards."""
    found = [guard.test for guard in path if guard.test]
    loops = (guard.region for guard in path if guard.region and guard.is_loop)
    return found + [b for loop in loops if type(loop) is Repetition for b in loop.bounds]
