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
    Cursor,
    Move,
    Pipeline,
    Side,
    Step,
    Synchronisation,
)
from kcheck.dialects.cute.emitting.pipeline_objects import Objects, Participant, is_state
from kcheck.engine.arguments import Call
from kcheck.engine.closures import Function, Instance
from kcheck.engine.python import containers
from kcheck.engine.values import (
    TUPLE,
    UNKNOWN,
    UNTYPED,
    External,
    NoneValue,
    Seq,
    Staged,
    Storage,
    Value,
)
from kcheck.logic.atoms import UNTRACKED_INPUT
from kcheck.source.parsing import walk

_PACKAGE = "cutlass.pipeline."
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
        self.objects = Objects(recorder)
        self._arrays: dict[Value, _Array] = {}
        self._in_memory: dict[Storage, list[Pipeline]] = {}
        self._mentions: dict[ast.AST, Counter[str]] = {}

    def function_called(self, name: str, call: Call, result: Value | None) -> bool:
        """Returns whether it is one of the package's, on a pipeline or a state."""
        owner, _, last = name.removeprefix(_PACKAGE).rpartition(".")
        if not name.startswith(_PACKAGE) or not result:
            return False
        if last == "make_pipeline_state":
            self.objects.create(result, _side_among(call.values), call.node)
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
            self.objects.lose(pipeline, call.node)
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
        node, found = call.node, self.objects.of(receiver)
        if self.overriding:
            self.handled.add(node)
            return name in _STEPS
        if array := self._arrays.pop(receiver, None):
            self._use_array(array, name, call)
        elif isinstance(found, Participant):
            self._participate(found, name, call, result)
        elif name in _STEPS and (state := call.get(0, "state")):
            for cond, arm in self.ev.arms(state):
                with self.ev.under(cond):
                    self.objects.step(
                        self.objects.pipeline(receiver),
                        *_STEPS[name],
                        self.objects.cursor(arm, node),
                        node,
                    )
        elif name in _PARTICIPANTS and result:
            made = result.items if type(result) is Seq else [result]
            for value, side in zip(made, _PARTICIPANTS[name], strict=False):
                self.objects.join(
                    value, self.objects.pipeline(receiver), side, self.objects.started(side, node)
                )
        elif name == "advance" and (cursor := self._advanced(receiver, call)):
            self.objects.move(cursor, _move_of(call), node)
        elif name == "clone" and isinstance(found, Cursor) and result:
            self.objects.move(found, Move.SHARE, node)
            self.objects.create(result, None, node)
        elif isinstance(found, Pipeline) and name not in _PEEKS:
            self._unknown_method(found, name, call)
        elif name not in _PEEKS:
            return False
        self.handled.add(node)
        return True

    def _advanced(self, receiver: Value, call: Call) -> Cursor | None:
        """Other objects have a method of that name too, with arguments."""
        if _move_of(call) is Move.ADVANCE or isinstance(self.objects.of(receiver), Cursor):
            return self.objects.cursor(receiver, call.node)
        return None

    def _unknown_method(self, pipeline: Pipeline, name: str, call: Call) -> None:
        for side in [side for side in Side if name.startswith(side.value)] or Side:
            self.objects.step(pipeline, side, Step.UNKNOWN, None, call.node)
        self.reached(call.values, call.node)

    def _participate(self, one: Participant, name: str, call: Call, result: Value | None) -> None:
        pipeline, side, cursor, node = one.pipeline, one.side, one.cursor, call.node
        if name in ("acquire_and_advance", "wait_and_advance"):
            handle = Cursor(self.recorder.place(node), side)
            handle.is_handle = True
            self.objects.step(pipeline, side, Step.BEGIN, handle, node)
            self.objects.move(cursor, Move.UNKNOWN, node)
            self.objects.join(result, pipeline, side, handle)
        elif name in ("acquire", "wait"):  # its handle keeps the stage, however the cursor moves
            self.objects.step(pipeline, side, Step.BEGIN, cursor, node)
            self.objects.join(result, pipeline, side, self.objects.anywhere(node))
        elif name in ("commit", "release"):
            given = call.get(0, "handle")
            handle_of = self.objects.of(given) if given and type(given) is not NoneValue else one
            ended = handle_of.cursor if isinstance(handle_of, Participant) else None
            is_own_order = isinstance(handle_of, Participant) and handle_of.skips_wait
            self.objects.step(
                pipeline, side, Step.UNKNOWN if is_own_order else Step.END, ended, node
            )
        elif name == "tail":
            self.objects.step(pipeline, side, Step.TAIL, cursor, node)
        elif name == "advance":
            self.objects.move(cursor, _move_of(call), node)
        elif name in ("clone", "current_handle"):
            self.objects.move(cursor, Move.SHARE, node)
            self.objects.join(result, pipeline, side, self.objects.anywhere(node))
            if result and isinstance(made := self.objects.of(result), Participant):
                made.skips_wait = name == "current_handle"
        elif name not in _PEEKS:
            self.objects.lose(one, node)

    def _use_array(self, array: _Array, name: str, call: Call) -> None:
        waits = name in ("wait", "try_wait", "test_wait")
        if waits or (name.startswith("arrive") and "expect" not in name and "wait" not in name):
            self.recorder.retract(array.provisional)
            index = call.get(0, "index")
            side, step = (array.waiter, Step.BEGIN) if waits else (array.arriver, Step.END)
            self.objects.step(
                array.pipeline,
                side,
                step,
                self.objects.indices.get(index) if index else None,
                call.node,
            )

    def attribute(
        self, owner: Value, name: str, result: Value | None, node: ast.AST
    ) -> Value | None:
        """Returns what to use in place of `result`."""
        found = self.objects.of(owner)
        if self.overriding or (isinstance(found, (Cursor, Participant)) and name in _STATE_FIELDS):
            self.handled.add(node)
            if isinstance(found, Cursor) and isinstance(result, Staged):
                result = result.but(created_at=self.ev.epoch)
                self.objects.indices.update({result: found} if name == "index" else {})
        elif isinstance(found, Participant) and name == "barrier" and found.side is _PRODUCER:
            self.handled.add(node)
            self.objects.step(found.pipeline, found.side, Step.FILL, found.cursor, node)
        elif name in _ARRAYS:
            self.handled.add(node)
            pipeline, result = self.objects.pipeline(owner), self.ev.symbols.unknown(node)
            steps = [self.objects.step(pipeline, side, Step.UNKNOWN, None, node) for side in Side]
            self._arrays[result] = _Array(pipeline, *_ARRAYS[name], steps)
        elif name in _STEPS:  # the method is called later, or elsewhere
            self.handled.add(node)
            self.objects.step(
                self.objects.pipeline(owner), _STEPS[name][0], Step.UNKNOWN, None, node
            )
        elif isinstance(found, Pipeline):
            self.handled.add(node)
        elif found and not isinstance(owner, Staged):
            self.objects.lose(found, node)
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
        elif type(result) is Instance and result not in self.objects.known and is_state(result.cls):
            if side := _side_among(call.values):
                self.objects.create(result, side, call.node)

    def _is_override(self, function: Function, call: Call) -> bool:
        receiver = call.args[0] if call.args and function.owner else None
        if type(receiver) is not Instance:
            return False
        if function.name in ("advance", "clone"):
            return is_state(receiver.cls)
        is_step = function.name in _STEPS or function.name in _PEEKS
        return is_step and any(base.startswith(_PACKAGE) for base in receiver.cls.foreign)

    def mutated(self, owner: Value, node: ast.AST) -> None:
        if not self.overriding and isinstance(cursor := self.objects.known.get(owner), Cursor):
            self.objects.move(cursor, Move.UNKNOWN, node)

    def reached(self, values: Iterable[Value], node: ast.AST) -> None:
        """Code that is not followed gets hold of the values."""
        if self.objects.known and not self.overriding:
            for found in self.objects.held(values):
                self.objects.lose(found, node)

    def escaped(self, value: Staged, node: ast.AST) -> None:
        if value.storage and not self.overriding and node not in self.handled:
            self.objects.lose(value.storage, node)

    def barriers_used(self, buffer: Storage, node: ast.AST) -> None:
        """The memory of some barriers is used directly."""
        for pipeline in self._in_memory.get(buffer, ()):
            self.objects.lose(pipeline, node)


def _move_of(advance: Call) -> Move:
    is_plain = not advance.args and not advance.open and advance.kwargs.keys() <= {"loc", "ip"}
    return Move.ADVANCE if is_plain else Move.UNKNOWN


def _fields_in(tree: ast.AST) -> Iterator[str]:
    for node in walk(tree):
        match node:
            case ast.Attribute(ast.Attribute(attr=field), "data_ptr"):
                yield field


def _side_among(values: Iterable[Value]) -> Side | None:
    return next((_SIDES[v.name] for v in values if type(v) is External and v.name in _SIDES), None)
