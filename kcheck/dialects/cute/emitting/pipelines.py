"""Emits the steps of `cutlass.pipeline`'s pipelines, and the moves of their states.

Projects subclass both, and often make them in ways that hide their class. So a step is known by
the name of its method, and a state by being given to one.
"""

import ast
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import NamedTuple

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
    Synchronisation,
)
from kcheck.engine.arguments import Call
from kcheck.engine.closures import Class, Function, Instance
from kcheck.engine.python import containers
from kcheck.engine.regions import Rebinding, Region
from kcheck.engine.types import Scalar
from kcheck.engine.values import (
    TUPLE,
    UNKNOWN,
    UNTYPED,
    External,
    NoneValue,
    Seq,
    Staged,
    Storage,
    Sym,
    Value,
)
from kcheck.logic.atoms import UNTRACKED_INPUT

_PACKAGE = "cutlass.pipeline."
_STATE = f"{_PACKAGE}PipelineState"
_PRODUCER, _CONSUMER = Side.PRODUCER, Side.CONSUMER
_STEPS = {
    "producer_acquire": (_PRODUCER, Step.BEGIN),
    "producer_get_barrier": (_PRODUCER, Step.FILL),
    "producer_commit": (_PRODUCER, Step.END),
    "producer_tail": (_PRODUCER, Step.TAIL),
    "consumer_wait": (_CONSUMER, Step.BEGIN),
    "consumer_get_barrier": (_CONSUMER, Step.UNKNOWN),
    "consumer_release": (_CONSUMER, Step.END),
}
_PEEKS = {"producer_try_acquire", "consumer_try_wait", "try_acquire", "try_wait"}
# The two arrays of barriers: the side that waits on each, and the side that arrives.
_ARRAYS = {"sync_object_full": (_CONSUMER, _PRODUCER), "sync_object_empty": (_PRODUCER, _CONSUMER)}
_PARTICIPANTS = {
    "make_producer": (_PRODUCER,),
    "make_consumer": (_CONSUMER,),
    "make_participants": (_PRODUCER, _CONSUMER),
}
_SIDES = {f"{_PACKAGE}PipelineUserType.{side.name.title()}": side for side in Side}
_COMMITTING = ("PipelineAsync", "PipelineCpAsync", "PipelineUmmaAsync", "PipelineAsyncUmma")
_CREATE_KEYWORDS = {"num_stages", "producer_group", "consumer_group"}
_STATE_FIELDS = ("index", "phase", "count", "stages")


class _Participant(Storage):
    """One side of a pipeline with a state of its own, or the handle of one of its stages."""

    def __init__(self, pipeline: Pipeline, side: Side, cursor: Cursor) -> None:
        self.pipeline = pipeline
        self.side = side
        self.cursor = cursor


class _Array(NamedTuple):
    pipeline: Pipeline
    waiter: Side
    arriver: Side
    provisional: list[Statement]
    """What stands for its use until that is seen."""


class Pipelines:
    def __init__(self, recorder: Recorder) -> None:
        self.recorder = recorder
        self.ev = recorder.ev
        self.overriding = 0
        """The depth of calls of a project's own versions of the steps, whose bodies are ignored."""
        self.handled: set[ast.AST] = set()
        """Calls and attributes that do no more to their operands than has been emitted."""
        self._known: dict[object, Pipeline | Cursor] = {}
        self._arrays: dict[Value, _Array] = {}
        self._indices: dict[Value, Cursor] = {}
        """The values of `index` that were read since their cursor last moved."""
        self._in_memory: dict[Storage, list[Pipeline]] = {}
        self._mentions: dict[ast.AST, Counter[str]] = {}

    def _of(self, value: Value) -> Storage | None:
        stored = value.storage if isinstance(value, Staged) else None
        return stored or self._known.get(_key(value))

    def _pipeline(self, value: Value) -> Pipeline:
        found = self._of(value)
        if not isinstance(found, Pipeline):
            found = self._known[_key(value)] = Pipeline(None)
        return found

    def _cursor(self, value: Value, node: ast.AST) -> Cursor | None:
        found = self._of(value) or self._indices.get(value)
        if isinstance(found, Cursor):
            return found
        if found or not _may_be_state(value):
            return None
        made = self._known[_key(value)] = Cursor(None)
        loops = [region.epoch for region in self.ev.regions if region.is_loop]
        created_at = value.created_at if isinstance(value, (Staged, Instance)) else 0
        if value.sources & UNTRACKED_INPUT or created_at >= min([*loops, self.ev.epoch + 1]):
            self._move(made, Move.UNKNOWN, node)
        return made

    def _step(
        self, pipeline: Pipeline, side: Side, step: Step, cursor: Cursor | None, node: ast.AST
    ) -> Statement:
        at = self.recorder.place(node)
        if side is _PRODUCER and step in (Step.END, Step.UNKNOWN):
            self.recorder.emit(Await(at, Queue.COPY, None))  # its arrival may track the copies
        self.recorder.emit(made := PipelineStep(at, pipeline, side, step, cursor))
        return made

    def _move(self, cursor: Cursor, move: Move, node: ast.AST) -> None:
        self.recorder.emit(CursorMove(self.recorder.place(node), cursor, move))
        if move is not Move.SHARE:
            self._indices = {i: c for i, c in self._indices.items() if c is not cursor}

    def _create(self, state: Value, side: Side | None, node: ast.AST) -> None:
        """With no side, it is a copy of a state that may be anywhere."""
        cursor = Cursor(self.recorder.place(node) if side else None, side)
        if isinstance(state, Staged):
            state.storage = cursor
        self._known[_key(state)] = cursor
        self._move(cursor, Move.CREATE if side else Move.UNKNOWN, node)

    def function_called(self, name: str, call: Call, result: Value | None) -> bool:
        """Returns whether it is one of the package's, on a pipeline or a state."""
        owner, _, last = name.removeprefix(_PACKAGE).rpartition(".")
        if not name.startswith(_PACKAGE) or not result:
            return False
        if last == "make_pipeline_state":
            self._create(result, _side_among(call.values), call.node)
            return True
        if last == "create" and owner.startswith("Pipeline") and isinstance(result, Staged):
            self._make(result, call).commits = owner in _COMMITTING
        elif owner and call.args:
            rest = Call(call.node, call.args[1:], call.kwargs)
            return self.method_called(call.args[0], last, rest, result)
        return False

    def _make(self, value: Staged, call: Call) -> Pipeline:
        pipeline = value.storage = Pipeline(self.recorder.place(call.node))
        self.recorder.emit(Synchronisation(self.recorder.place(call.node)))
        for _, buffer in self.recorder.buffers(call.kwargs.get("barrier_storage") or Value()):
            self._in_memory.setdefault(buffer, []).append(pipeline)
        if self._shares_its_field(call.node):
            self._lose(pipeline, call.node)
        return pipeline

    def _shares_its_field(self, creation: ast.AST) -> bool:
        """Whether `barrier_storage=storage.field.data_ptr()` is not the field's only mention."""
        function = self.ev.frame.function
        keywords = creation.keywords if isinstance(creation, ast.Call) else []
        given = next((k.value for k in keywords if k.arg == "barrier_storage"), None)
        if not function or not given:
            return False
        if function.node not in self._mentions:
            self._mentions[function.node] = Counter(_fields_in(function.node))
        return any(self._mentions[function.node][field] > 1 for field in _fields_in(given))

    def made_by(self, call: Call) -> Value | None:
        """The result of a call of something unknown, if it has the keywords of `create`."""
        if not self.ev.tracing or not call.kwargs.keys() >= _CREATE_KEYWORDS:
            return None
        made = Staged(UNTYPED, UNKNOWN, None, UNTRACKED_INPUT, self.ev.epoch)
        self._make(made, call)
        containers.lose_track(self.ev, self.ev.seq(TUPLE, call.values), call.node)
        return made

    def method_called(self, receiver: Value, name: str, call: Call, result: Value | None) -> bool:
        """Returns whether it is a method of a pipeline, a state or a participant."""
        node, found = call.node, self._of(receiver)
        if self.overriding:
            self.handled.add(node)
            return name in _STEPS
        if array := self._arrays.pop(receiver, None):
            self._use_array(array, name, call)
        elif isinstance(found, _Participant):
            self._participate(found, name, call, result)
        elif name in _STEPS and (state := call.get(0, "state")):
            for cond, arm in self.ev.arms(state):
                with self.ev.under(cond):
                    self._step(
                        self._pipeline(receiver), *_STEPS[name], self._cursor(arm, node), node
                    )
        elif name in _PARTICIPANTS and result:
            made = result.items if type(result) is Seq else [result]
            for value, side in zip(made, _PARTICIPANTS[name], strict=False):
                self._join(value, self._pipeline(receiver), side, self._started(side, node))
        elif name == "advance" and not call.values and (cursor := self._cursor(receiver, node)):
            self._move(cursor, Move.ADVANCE, node)
        elif name == "clone" and isinstance(found, Cursor) and result:
            self._move(found, Move.SHARE, node)
            self._create(result, None, node)
        elif isinstance(found, Pipeline) and name not in _PEEKS:
            self._unknown_method(found, name, call)
        elif name not in _PEEKS:
            return False
        self.handled.add(node)
        return True

    def _unknown_method(self, pipeline: Pipeline, name: str, call: Call) -> None:
        for side in [side for side in Side if name.startswith(side.value)] or Side:
            self._step(pipeline, side, Step.UNKNOWN, None, call.node)
        self.reached(call.values, call.node)

    def _started(self, side: Side, node: ast.AST) -> Cursor:
        cursor = Cursor(self.recorder.place(node), side)
        self._move(cursor, Move.CREATE, node)
        return cursor

    def _anywhere(self, node: ast.AST) -> Cursor:
        self._move(cursor := Cursor(None), Move.UNKNOWN, node)
        return cursor

    def _join(self, value: Value | None, pipeline: Pipeline, side: Side, cursor: Cursor) -> None:
        if isinstance(value, Staged):
            value.storage = _Participant(pipeline, side, cursor)
        else:
            self._step(pipeline, side, Step.UNKNOWN, None, self.ev.module.tree)

    def _participate(self, one: _Participant, name: str, call: Call, result: Value | None) -> None:
        pipeline, side, cursor, node = one.pipeline, one.side, one.cursor, call.node
        if name in ("acquire_and_advance", "wait_and_advance"):
            handle = Cursor(self.recorder.place(node), side)
            handle.is_handle = True
            self._step(pipeline, side, Step.BEGIN, handle, node)
            self._move(cursor, Move.UNKNOWN, node)
            self._join(result, pipeline, side, handle)
        elif name in ("acquire", "wait"):  # its handle keeps the stage, however the cursor moves
            self._step(pipeline, side, Step.BEGIN, cursor, node)
            self._join(result, pipeline, side, self._anywhere(node))
        elif name in ("commit", "release"):
            given = call.get(0, "handle")
            handle_of = self._of(given) if given and type(given) is not NoneValue else one
            ended = handle_of.cursor if isinstance(handle_of, _Participant) else None
            self._step(pipeline, side, Step.END, ended, node)
        elif name == "tail":
            self._step(pipeline, side, Step.TAIL, cursor, node)
        elif name == "advance":
            self._move(cursor, Move.UNKNOWN if call.values else Move.ADVANCE, node)
        elif name in ("clone", "current_handle"):
            self._move(cursor, Move.SHARE, node)
            self._join(result, pipeline, side, self._anywhere(node))
        elif name not in _PEEKS:
            self._lose(one, node)

    def _use_array(self, array: _Array, name: str, call: Call) -> None:
        waits = name in ("wait", "try_wait", "test_wait")
        if waits or (name.startswith("arrive") and "expect" not in name and "wait" not in name):
            self.recorder.retract(array.provisional)
            index = call.get(0, "index")
            side, step = (array.waiter, Step.BEGIN) if waits else (array.arriver, Step.END)
            self._step(
                array.pipeline, side, step, self._indices.get(index) if index else None, call.node
            )

    def attribute(
        self, owner: Value, name: str, result: Value | None, node: ast.AST
    ) -> Value | None:
        """Returns what to use in place of `result`."""
        found = self._of(owner)
        if self.overriding or (isinstance(found, (Cursor, _Participant)) and name in _STATE_FIELDS):
            self.handled.add(node)
            if isinstance(found, Cursor) and isinstance(result, Staged):
                result = result.but(created_at=self.ev.epoch)
                self._indices.update({result: found} if name == "index" else {})
        elif isinstance(found, _Participant) and name == "barrier" and found.side is _PRODUCER:
            self.handled.add(node)
            self._step(found.pipeline, found.side, Step.FILL, found.cursor, node)
        elif name in _ARRAYS:
            self.handled.add(node)
            pipeline, result = self._pipeline(owner), self.ev.symbols.unknown(node)
            steps = [self._step(pipeline, side, Step.UNKNOWN, None, node) for side in Side]
            self._arrays[result] = _Array(pipeline, *_ARRAYS[name], steps)
        elif name in _STEPS:  # the method is called later, or elsewhere
            self.handled.add(node)
            self._step(self._pipeline(owner), _STEPS[name][0], Step.UNKNOWN, None, node)
        elif isinstance(found, Pipeline):
            self.handled.add(node)
        elif found and not isinstance(owner, Staged):
            self._lose(found, node)
        return result

    def calling(self, function: Function, call: Call) -> None:
        if self._is_override(function, call):
            rest = Call(call.node, call.args[1:], call.kwargs)
            if function.name != "clone":
                self.method_called(call.args[0], function.name, rest, None)
            self.overriding += 1

    def returned(self, function: Function, call: Call, result: Value) -> None:
        if self._is_override(function, call):
            self.overriding -= 1
            self.handled.add(call.node)
            if function.name == "clone":
                self.method_called(call.args[0], "clone", Call(call.node, [], {}), result)
        elif type(result) is Instance and result not in self._known and _is_state(result.cls):
            if side := _side_among(call.values):
                self._create(result, side, call.node)

    def _is_override(self, function: Function, call: Call) -> bool:
        receiver = call.args[0] if call.args and function.owner else None
        if type(receiver) is not Instance:
            return False
        if function.name in ("advance", "clone"):
            return _is_state(receiver.cls)
        is_step = function.name in _STEPS or function.name in _PEEKS
        return is_step and any(base.startswith(_PACKAGE) for base in receiver.cls.foreign)

    def mutated(self, owner: Value, node: ast.AST) -> None:
        if not self.overriding and isinstance(cursor := self._known.get(owner), Cursor):
            self._move(cursor, Move.UNKNOWN, node)

    def traced(self, region: Region, rebindings: list[Rebinding]) -> None:
        """A name that holds another state after a body than before it stands for both."""
        for _, entering, left, _ in rebindings:
            if isinstance(entering.type, Scalar) or all(value is entering for value in left):
                continue
            held = [self._held([value]) for value in (entering, *left)]
            for found in dict.fromkeys(each for some in held for each in some):
                if not all(found in some for some in held):
                    self._lose(found, region.node)
                    cursor = found.cursor if isinstance(found, _Participant) else found
                    if region.is_loop and isinstance(cursor, Cursor):
                        move = CursorMove(self.recorder.place(region.node), cursor, Move.UNKNOWN)
                        self.recorder.end_body_with(region, move)

    def _held(self, values: Iterable[Value]) -> list[Storage]:
        return [found for found in map(self._of, self.recorder.holdings.of(values)) if found]

    def reached(self, values: Iterable[Value], node: ast.AST) -> None:
        """Code that is not followed gets hold of the values."""
        if self._known and not self.overriding:
            for found in self._held(values):
                self._lose(found, node)

    def escaped(self, value: Staged, node: ast.AST) -> None:
        if value.storage and not self.overriding and node not in self.handled:
            self._lose(value.storage, node)

    def barriers_used(self, buffer: Storage, node: ast.AST) -> None:
        """The memory of some barriers is used directly."""
        for pipeline in self._in_memory.get(buffer, ()):
            self._lose(pipeline, node)

    def _lose(self, found: Storage, node: ast.AST) -> None:
        if isinstance(found, Cursor):
            self._move(found, Move.UNKNOWN, node)
        elif isinstance(found, _Participant):
            self._move(found.cursor, Move.UNKNOWN, node)
            self._step(found.pipeline, found.side, Step.UNKNOWN, None, node)
        elif isinstance(found, Pipeline):
            for side in Side:
                self._step(found, side, Step.UNKNOWN, None, node)


def _fields_in(tree: ast.AST) -> Iterator[str]:
    for node in ast.walk(tree):
        match node:
            case ast.Attribute(ast.Attribute(attr=field), "data_ptr"):
                yield field


def _key(value: Value) -> object:
    """What a value has in common with its copies, and with what annotations make of it."""
    if type(value) is Instance:
        return value.stands_for or value
    return value.declared_input or (isinstance(value, Staged) and value.identity) or value


def _may_be_state(value: Value) -> bool:
    if type(value) is Instance:
        return _is_state(value.cls)
    return value.type.name == _STATE or (type(value) is Sym and not value.kind)


def _is_state(cls: Class) -> bool:
    members = {name for owner in cls.mro for name in owner.bindings}
    return _STATE in cls.foreign or members >= {"advance", "index", "phase"}


def _side_among(values: Iterable[Value]) -> Side | None:
    return next((_SIDES[v.name] for v in values if type(v) is External and v.name in _SIDES), None)
