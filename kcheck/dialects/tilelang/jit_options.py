"""The options that `@tilelang.jit` gives the compiler."""

from kcheck.dialects.tilelang.state import TileInterpreter
from kcheck.dialects.tilelang.values import string
from kcheck.engine.closures import Frame, Function, Member
from kcheck.engine.values import Const, External, Map, Sym, Value

KEEP_BINDS = "if_stmt_binding_inline_replayable_binds"


_CPU_TARGETS = ("c", "llvm", "cpu")


def keeps_binds(ev: TileInterpreter, configs: Value | None) -> bool | None:
    """Whether pass configs switch off the replay of binds in an `if`; None if they do not tell."""
    if type(configs) is not Map:
        return None
    for key, value in configs.items.items():
        name = key.name if isinstance(key, (External, Member)) else string(key) or ""
        if name.lower().endswith(KEEP_BINDS):
            return type(value) is Sym or (type(value) is Const and not value.value)
    return False


def jit_option(ev: TileInterpreter, function: Function, name: str) -> Value | None:
    """A keyword of the `@tilelang.jit` on a kernel, or on the factory that is running."""
    frame: Frame | None = ev.frame
    found = ev.dsl.jit_options.get((name, function.node))
    while frame and not found:
        found = ev.dsl.jit_options.get((name, frame.function.node)) if frame.function else None
        frame = frame.caller
    return found


def targets_cpu(ev: TileInterpreter, function: Function) -> bool:
    return string(jit_option(ev, function, "target")) in _CPU_TARGETS
