"""What the kernel of a `@tilelang.jit` factory takes: its parameters, less the outputs."""

import ast

from kcheck.dialects.tilelang.state import Role
from kcheck.engine.closures import Function
from kcheck.host.callees import Callees
from kcheck.host.signatures import Signature
from kcheck.semantic import syntax
from kcheck.semantic.scopes import Scope


def made_by(factory: Function, callees: Callees) -> tuple[Function, Signature] | None:
    """Known if every `return` names the same `@T.prim_func`, and `out_idx` is a literal."""
    node = factory.node
    if factory.role is not Role.LAZY or factory.owner or factory.scope.frame:
        return None
    assert isinstance(node, ast.FunctionDef)
    scope = Scope.of(factory.module, [node])
    returned = {
        each.value.id if type(each.value) is ast.Name else ""
        for each in syntax.statements(node.body)
        if type(each) is ast.Return
    }
    bindings = scope.table.bindings.get(returned.pop(), []) if len(returned) == 1 else []
    if len(bindings) != 1 or not isinstance(bindings[0].node, ast.FunctionDef):
        return None
    kernel, outputs = callees.defined(scope.enter(bindings[0].node)), _outputs(node)
    if type(kernel) is not Function or kernel.role is not Role.PRIM_FUNC or kernel.opaque:
        return None
    names = kernel.outline.positional
    if outputs is None or any(not -len(names) <= index < len(names) for index in outputs):
        return None
    inputs = [name for name in names if name not in {names[index] for index in outputs}]
    return kernel, Signature(inputs, (), inputs, takes_more_keywords=True)


def _outputs(factory: ast.FunctionDef) -> list[int] | None:
    found: list[int] = []
    for decorator in factory.decorator_list:
        if type(decorator) is not ast.Call:
            continue
        given = {keyword.arg: keyword.value for keyword in decorator.keywords}
        if decorator.args or None in given:
            return None
        try:
            value = ast.literal_eval(given["out_idx"]) if "out_idx" in given else None
        except (ValueError, TypeError):
            return None
        indices = [] if value is None else value if isinstance(value, list | tuple) else [value]
        if any(type(index) is not int for index in indices):
            return None
        found += indices
    return found
