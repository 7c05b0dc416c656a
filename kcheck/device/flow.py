"""Forward data-flow analysis over the structured control flow of a program."""

from collections.abc import Sequence
from itertools import groupby
from typing import Generic, TypeVar

from kcheck.device.paths import Guard
from kcheck.device.program import Program, Statement
from kcheck.engine.regions import RegionKind
from kcheck.logic.bdd import Cond

_State = TypeVar("_State")
_Open = TypeVar("_Open", bound=Statement)


class Flow(Generic[_State]):
    """A state says what holds on some path. Its parts are conditions, to serve all
    specialisations at once, and are never changed in place."""

    def __init__(self, program: Program) -> None:
        self.program = program
        self.logic = program.logic

    def step(self, state: _State, statement: Statement, is_final: bool) -> _State:
        """Unless `is_final`, the state lacks what later passes of a loop add."""
        raise NotImplementedError

    def join(self, a: _State, b: _State) -> _State:
        raise NotImplementedError

    def runs_all_arms(self, guard: Guard) -> bool:
        return guard.kind is RegionKind.WITH

    def loop(self, body: Sequence[Statement], state: _State, depth: int, is_final: bool) -> _State:
        later = self.join(state, self.run(body, state, depth, False))
        if later == state and not is_final:
            return later
        return self.join(later, self.run(body, later, depth, is_final))

    def run(
        self, statements: Sequence[Statement], state: _State, depth: int = 0, is_final: bool = True
    ) -> _State:
        def construct(statement: Statement) -> object:
            path = statement.at.path
            return path[depth][:3] if depth < len(path) else None

        for is_nested, group in groupby(statements, construct):
            inner = list(group)
            if not is_nested:
                for statement in inner:
                    state = self.step(state, statement, is_final)
            elif (guard := inner[0].at.path[depth]).is_loop:
                state = self.loop(inner, state, depth + 1, is_final)
            elif self.runs_all_arms(guard):
                state = self.run(inner, state, depth + 1, is_final)
            else:
                arms = ([s for s in inner if s.at.path[depth].arm == arm] for arm in (0, 1))
                state = self.join(*(self.run(arm, state, depth + 1, is_final) for arm in arms))
        return state


class Unclosed(Flow[dict[_Open, Cond]]):
    """For each statement that opened something: when no path since then can have closed it.

    A loop is run twice in a row, so that each step sees the first pass and a later one.
    """

    def close(self, state: dict[_Open, Cond], statement: Statement) -> dict[_Open, Cond]:
        if not any(state.values()):
            return state
        when = self.program.in_some_pass(statement.at)
        return {key: self.logic.without(cond, when) for key, cond in state.items()}

    def join(self, a: dict[_Open, Cond], b: dict[_Open, Cond]) -> dict[_Open, Cond]:
        if a is b:
            return a
        return a | {key: self.logic.both(cond, a.get(key, cond)) for key, cond in b.items()}

    def loop(
        self, body: Sequence[Statement], state: dict[_Open, Cond], depth: int, is_final: bool
    ) -> dict[_Open, Cond]:
        return self.run(body, self.run(body, state, depth), depth)
