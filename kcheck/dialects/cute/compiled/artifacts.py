"""What `cute.compile` returns, and what the host wraps for it."""

import ast
from dataclasses import dataclass

from kcheck.dialects.cute.call_sites import STREAM_TYPES
from kcheck.dialects.cute.rewriter.annotations import is_string
from kcheck.dialects.cute.state import CuteInterpreter
from kcheck.engine.arguments import Call
from kcheck.engine.closures import Function
from kcheck.engine.python.declarations import declaration
from kcheck.engine.values import Staged, Storage, Sym, Value
from kcheck.host.signatures import Signature
from kcheck.semantic import syntax
from kcheck.semantic.modules import Module


class HostTensor(Storage):
    """The result of `from_dlpack`. Marking it changes it in place."""

    is_dynamic: bool | None = False
    """None once code that is not followed has had it."""


class EnvironmentStream(Storage):
    """A fake stream that TVM-FFI fills in itself, so that no call passes it."""


@dataclass(frozen=True)
class Compiled(Storage):
    function: Function
    module: Module
    call: ast.AST
    """Of the compiler."""
    constants: frozenset[str]
    """The parameters that are compiled in, the receiver among them."""
    uncertain: frozenset[frozenset[str]]
    """Each group may be compiled in as well."""
    dynamic: frozenset[str]
    """The tensors whose shape is read from a descriptor that nothing checks."""

    @property
    def signatures(self) -> list[Signature]:
        """Those that it may have, the likeliest first."""
        own = Signature.of(self.function).without(self.constants)
        return [own, *(own.without(group) for group in self.uncertain)]


def compiled(
    ev: CuteInterpreter, function: Function, call: Call, receivers: int, is_checked: bool
) -> Compiled:
    """`call` is as `function` gets it. `is_checked` if TVM-FFI may be what calls it."""
    outline = function.outline
    given = dict(zip(outline.positional, call.args, strict=False)) | call.kwargs
    constants, quoted = set(outline.positional[:receivers]), set[str]()
    uncertain: set[frozenset[str]] = set()
    for parameter in syntax.parameters(function.node):
        name, value = parameter.arg, given.get(parameter.arg)
        if _is_constexpr(ev, function, parameter):
            is_quoted = is_string(function.module, parameter.annotation)
            (quoted if is_quoted else constants).add(name)
        elif isinstance(storage(value), EnvironmentStream):
            constants.add(name)
        elif is_checked and _may_be_stream(ev, function, parameter, value, call):
            uncertain.add(frozenset([name]))
    if quoted:  # only some releases evaluate such an annotation
        uncertain |= {group | quoted for group in (frozenset[str](), *uncertain)}
    dynamic = frozenset(
        name
        for name, value in given.items()
        if isinstance(held := storage(value), HostTensor) and held.is_dynamic and not is_checked
    )
    where = ev.frame.module, call.node
    return Compiled(function, *where, frozenset(constants), frozenset(uncertain), dynamic)


def storage(value: Value | None) -> Storage | None:
    return value.storage if isinstance(value, Staged) else None


def _is_constexpr(ev: CuteInterpreter, function: Function, parameter: ast.arg) -> bool:
    """`Optional[Constexpr[int]]` does not count."""
    written = parameter.annotation
    head = written.value if type(written) is ast.Subscript else written
    return type(head) is not ast.BinOp and declaration(ev, head, function.scope).static


def _may_be_stream(
    ev: CuteInterpreter, function: Function, parameter: ast.arg, value: Value | None, call: Call
) -> bool:
    is_unknown = call.open if value is None else type(value) is Sym or value.lazy
    declared = declaration(ev, parameter.annotation, function.scope)
    return is_unknown and (not declared.type or declared.name.endswith(STREAM_TYPES))
