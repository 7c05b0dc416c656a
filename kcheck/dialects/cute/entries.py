"""The runs that cover a module's CuTe code: from host code, from each entry point, and alone."""

import ast
from functools import cached_property, partial

from kcheck.dialects.cute import numeric
from kcheck.dialects.cute.driver import CuteEvaluator
from kcheck.dialects.cute.frontend import selects_next_frontend
from kcheck.engine.entries import Definition, Entries
from kcheck.engine.values import RUNTIME, Staged, Value
from kcheck.semantic import syntax
from kcheck.semantic.modules import Module

_HOST_WORDS = ("compile", "from_dlpack")


class CuteEntries(Entries):
    ev: CuteEvaluator

    def run_all(self) -> None:
        ev = self.ev
        self.staged = [
            definition
            for definition in self.definitions
            if definition.node.decorator_list and any(map(ev.role_of, self.decorators(definition)))
        ]
        self.run_factories()
        for definition in self._host_functions():
            self.attempt(definition, partial(self._run_host, definition))
        for definition in self.callers_first():
            self.attempt(definition, partial(self._trace, definition))
        for definition in self.staged:
            if len(definition.node.decorator_list) > 1 or not isinstance(
                definition.node.decorator_list[0], ast.Attribute
            ):
                self.attempt(definition, partial(self._check_decorators, definition))

    @cached_property
    def _selects_next_frontend(self) -> bool:
        is_off = self.ev.settings.overrides.get("next-frontend") is False
        return not is_off and selects_next_frontend(self.module.source)

    def _host_functions(self) -> list[Definition]:
        """Plain functions that compile or call what is traced, and the module's own statements."""
        module = self.ev.module
        staged = {definition.node for definition in self.staged}
        text = module.source.text
        if not staged and not any(word in text for word in _HOST_WORDS):
            return []
        found = []
        for definition in self.definitions:
            node = definition.node
            if staged.isdisjoint((node, *definition.parents)):
                concrete = not syntax.parameters(node) and not definition.parents
                if (concrete and staged) or ((concrete or staged) and _may_compile(module, node)):
                    found.append(definition)
        script = [node for node in module.tree.body if _is_script(node)]
        if script:
            arguments = ast.arguments([], [], None, [], [], None, [])
            node = ast.FunctionDef(
                name="<module>", args=arguments, body=script, decorator_list=[], returns=None
            )  # type: ignore[call-overload,unused-ignore]
            node.lineno, node.col_offset = script[0].lineno, 0
            node.end_lineno, node.end_col_offset = script[-1].end_lineno, 0
            found.append(Definition(node, ()))
        return found

    def _run_host(self, definition: Definition) -> None:
        ev = self.ev
        ev.concrete = ev.on_host = not syntax.parameters(definition.node) and not definition.parents
        self.run_plain(definition)

    def _trace(self, definition: Definition) -> None:
        ev = self.ev
        function = self.value_of(definition)
        ev.tracing = True
        ev.crossing = definition.node in ev.entry_points
        # Where the call that compiles it was not seen, it may be one that selects that frontend.
        ev.next_frontend = definition.node in ev.next_frontend_entries or (
            not ev.crossing and self._selects_next_frontend
        )
        launches = "launch" in syntax.words(self.module, definition.node)
        helper = function.role == "jit" and not (
            ev.crossing or launches or function.name == "__call__"
        )
        ev.unreached = helper and any(
            function.name in syntax.words(self.module, other.node)
            for other in self.staged
            if other.node in ev.entered
        )
        call = self.unseen_call(function, helper=helper)
        if function.role == "jit" and launches and not ev.crossing:
            call.args = [_as_given_by_host(value) for value in call.args]
        self.run_body(function, call)

    def _check_decorators(self, definition: Definition) -> None:
        function = self.value_of(definition)
        self.ev.frame.function = function
        self.ev.check_decorators(function)


def _may_compile(module: Module, node: ast.FunctionDef) -> bool:
    text = module.text_of(node)
    return any(word in text and word in syntax.words(module, node) for word in _HOST_WORDS)


def _is_script(node: ast.stmt) -> bool:
    """Whether a top-level statement is there for its effect."""
    if type(node) is ast.If:
        return "__main__" in ast.dump(node.test)
    value = getattr(node, "value", None)
    if type(value) is not ast.Call:
        return False
    return (
        type(node) is ast.Expr
        or syntax.last_name(
            getattr(value.func, "value", value.func)
            if type(value.func) is ast.Subscript
            else value.func
        )
        == "compile"
    )


def _as_given_by_host(value: Value) -> Value:
    """A function that launches is most likely compiled, which makes its typed scalars runtime."""
    is_scalar = isinstance(value, Staged) and numeric.is_scalar(value.type)
    return value.but(stage=RUNTIME) if isinstance(value, Staged) and is_scalar else value
