"""Keeps track of which pipeline, state or handle a value is, and emits what happens to each."""

import ast
from collections.abc import Iterable

from kcheck.device.program import Statement
from kcheck.device.recorder import Recorder
from kcheck.device.synchronisation import (
    Await,
    Cursor,
    CursorMove,
    Move,
    Pipeline,
    PipelineStep,
    Queue,
    Side,
    Step,
)
from kcheck.engine.closures import Class, Instance
from kcheck.engine.regions import Rebinding, Region
from kcheck.engine.types import Scalar
from kcheck.engine.values import (
    Staged,
    Storage,
    Sym,
    Value,
)
from kcheck.logic.atoms import UNTRACKED_INPUT

_STATE = "cutlass.pipeline.PipelineState"


class Participant(Storage):
    """One side of a pipeline with a state of its own, or the handle of one of its stages."""

    def __init__(self, pipeline: Pipeline, side: Side, cursor: Cursor) -> None:
        self.pipeline = pipeline
        self.side = side
        self.cursor = cursor
        self.skips_wait = False
        """It is a handle that was asked for without waiting, as for a stage known to be ready."""


class Objects:
    def __init__(self, recorder: Recorder) -> None:
        self.recorder = recorder
        self.ev = recorder.ev
        self.known: dict[object, Pipeline | Cursor] = {}
        self.indices: dict[Value, Cursor] = {}
        """The values of `index` that were read since their cursor last moved."""

    def of(self, value: Value) -> Storage | None:
        stored = value.storage if isinstance(value, Staged) else None
        return stored or self.known.get(_key(value))

    def pipeline(self, value: Value) -> Pipeline:
        found = self.of(value)
        if not isinstance(found, Pipeline):
            found = self.known[_key(value)] = Pipeline(None)
        return found

    def cursor(self, value: Value, node: ast.AST) -> Cursor | None:
        found = self.of(value) or self.indices.get(value)
        if isinstance(found, Cursor):
            return found
        if found or not _may_be_state(value):
            return None
        made = self.known[_key(value)] = Cursor(None)
        loops = [region.epoch for region in self.ev.regions if region.is_loop]
        created_at = value.created_at if isinstance(value, (Staged, Instance)) else 0
        if value.sources & UNTRACKED_INPUT or created_at >= min([*loops, self.ev.epoch + 1]):
            self.move(made, Move.UNKNOWN, node)
        return made

    def step(
        self, pipeline: Pipeline, side: Side, step: Step, cursor: Cursor | None, node: ast.AST
    ) -> Statement:
        at = self.recorder.place(node)
        if side is Side.PRODUCER and step in (Step.END, Step.UNKNOWN):
            self.recorder.emit(Await(at, Queue.COPY, None))  # its arrival may track the copies
        self.recorder.emit(made := PipelineStep(at, pipeline, side, step, cursor))
        return made

    def move(self, cursor: Cursor, move: Move, node: ast.AST) -> None:
        self.recorder.emit(CursorMove(self.recorder.place(node), cursor, move))
        if move is not Move.SHARE:
            self.indices = {i: c for i, c in self.indices.items() if c is not cursor}

    def create(self, state: Value, side: Side | None, node: ast.AST) -> None:
        """With no side, it is a copy of a state that may be anywhere."""
        cursor = Cursor(self.recorder.place(node) if side else None, side)
        if isinstance(state, Staged):
            state.storage = cursor
        self.known[_key(state)] = cursor
        self.move(cursor, Move.CREATE if side else Move.UNKNOWN, node)

    def started(self, side: Side, node: ast.AST) -> Cursor:
        cursor = Cursor(self.recorder.place(node), side)
        self.move(cursor, Move.CREATE, node)
        return cursor

    def anywhere(self, node: ast.AST) -> Cursor:
        self.move(cursor := Cursor(None), Move.UNKNOWN, node)
        return cursor

    def join(self, value: Value | None, pipeline: Pipeline, side: Side, cursor: Cursor) -> None:
        if isinstance(value, Staged):
            value.storage = Participant(pipeline, side, cursor)
        else:
            self.step(pipeline, side, Step.UNKNOWN, None, self.ev.module.tree)

    def traced(self, region: Region, rebindings: list[Rebinding]) -> None:
        """A name that holds another state after a body than before it stands for both."""
        for _, entering, left, _ in rebindings:
            if isinstance(entering.type, Scalar) or all(value is entering for value in left):
                continue
            held = [self.held([value]) for value in (entering, *left)]
            for found in dict.fromkeys(each for some in held for each in some):
                if not all(found in some for some in held):
                    self.lose(found, region.node)
                    cursor = found.cursor if isinstance(found, Participant) else found
                    if region.is_loop and isinstance(cursor, Cursor):
                        move = CursorMove(self.recorder.place(region.node), cursor, Move.UNKNOWN)
                        self.recorder.end_body_with(region, move)

    def held(self, values: Iterable[Value]) -> list[Storage]:
        return [found for found in map(self.of, self.recorder.holdings.of(values)) if found]

    def lose(self, found: Storage, node: ast.AST) -> None:
        if isinstance(found, Cursor):
            self.move(found, Move.UNKNOWN, node)
        elif isinstance(found, Participant):
            self.move(found.cursor, Move.UNKNOWN, node)
            self.step(found.pipeline, found.side, Step.UNKNOWN, None, node)
        elif isinstance(found, Pipeline):
            for side in Side:
                self.step(found, side, Step.UNKNOWN, None, node)


def _key(value: Value) -> object:
    """What a value has in common with its copies, and with what annotations make of it."""
    if type(value) is Instance:
        return value.stands_for or value
    return value.declared_input or (isinstance(value, Staged) and value.identity) or value


def _may_be_state(value: Value) -> bool:
    if type(value) is Instance:
        return is_state(value.cls)
    return value.type.name == _STATE or (type(value) is Sym and not value.kind)


def is_state(cls: Class) -> bool:
    members = {name for owner in cls.mro for name in owner.bindings}
    return _STATE in cls.foreign or members >= {"advance", "index", "phase"}
