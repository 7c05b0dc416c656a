"""What a call of a library function accepts and returns. Part of `api_probe.py`."""

import ast
import functools
import inspect
import sys
import textwrap
import types
import typing
from typing import Any

Parameter = inspect.Parameter
# Triton's own functions that are written in Triton. Each takes what the function in it takes.
JIT_CALLABLES = ("JITFunction", "ConstexprFunction")


@functools.cache
def consumed_keywords(wrapper: types.CodeType, keywords: str) -> frozenset[str] | None:
    """The keywords that a wrapper takes for itself, or None if that cannot be told."""
    try:
        tree = ast.parse(textwrap.dedent(inspect.getsource(wrapper)))
    except (OSError, SyntaxError):
        return None
    taken = set()
    for node in ast.walk(tree):
        if isinstance(node, ast.Call) and ast.unparse(node.func) == f"{keywords}.pop":
            if not isinstance(node.args[0], ast.Constant):
                return None
            taken.add(str(node.args[0].value))
        elif isinstance(node, ast.Call) and keywords in map(ast.unparse, node.args):
            # A helper that is handed the dictionary may change it, unless it is a mere check.
            if not ast.unparse(node.func).startswith("_check_"):
                return None
        elif isinstance(node, ast.Delete) and f"{keywords}[" in ast.unparse(node):
            return None
    return frozenset(taken)


def parameters_of(function: Any) -> list[Parameter] | None:
    """The parameters of a Python function, seen through wrappers that pass arguments on."""
    if isinstance(function, types.MethodType):
        return without_receiver(parameters_of(function.__func__))
    if (adapted := adapted_function(function)) is not None:
        if type(function).__name__ in JIT_CALLABLES:
            return parameters_of(adapted)
        return adapted_parameters(function, parameters_of(adapted))
    if not isinstance(function, types.FunctionType) or hasattr(function, "registry"):
        return None
    bare = types.FunctionType(
        function.__code__, function.__globals__, None, function.__defaults__, function.__closure__
    )
    bare.__kwdefaults__ = function.__kwdefaults__
    own = list(inspect.signature(bare).parameters.values())
    if not hasattr(function, "__wrapped__") or not own or own[-1].kind != Parameter.VAR_KEYWORD:
        return own
    inner = parameters_of(function.__wrapped__)
    taken = consumed_keywords(function.__code__, own[-1].name)
    if inner is None or taken is None or all(p.kind != Parameter.VAR_POSITIONAL for p in own):
        return None
    taken |= {p.name for p in own if p.kind == Parameter.KEYWORD_ONLY}
    result = [p.replace(default=None) if p.name in taken else p for p in inner]
    for name in sorted(taken - {p.name for p in inner}):
        result.append(Parameter(name, Parameter.KEYWORD_ONLY, default=None))
    return sorted(result, key=lambda parameter: parameter.kind)


def adapted_function(value: Any) -> Any:
    """The function behind a `partial`, or behind an object such as `cute.size` that calls one."""
    if isinstance(value, functools.partial) or type(value).__name__ == "ModeOp":
        return value.func
    return value.fn if type(value).__name__ in JIT_CALLABLES else None


def adapted_parameters(value: Any, inner: list[Parameter] | None) -> list[Parameter] | None:
    if inner is None or any(p.kind == Parameter.VAR_POSITIONAL for p in inner):
        return None
    if isinstance(value, functools.partial):
        remaining = inner[len(value.args) :]
        return [p.replace(default=None) if p.name in value.keywords else p for p in remaining]
    own = (parameters_of(value.__call__) or [])[:-1]
    rest = [p for p in inner[1:] if p.name not in {p.name for p in own}]
    return own + [p.replace(kind=max(p.kind, Parameter.KEYWORD_ONLY)) for p in rest]


def without_receiver(parameters: list[Parameter] | None) -> list[Parameter] | None:
    if parameters and parameters[0].kind != Parameter.VAR_POSITIONAL:
        return parameters[1:]
    return parameters


def constructor_parameters(cls: type) -> list[Parameter] | None:
    if any("__call__" in vars(meta) for meta in type(cls).__mro__[:-2]):
        return None
    steps = [
        without_receiver(parameters_of(getattr(cls, name)))
        for name in ("__new__", "__init__")
        if getattr(cls, name) is not getattr(object, name)
    ]
    if len(steps) == 2 and not isinstance(cls.__new__, types.FunctionType):
        return steps[1]
    if len(steps) == 2:
        # `__new__` can return another class's object; one that takes anything just passes on.
        variadic = (Parameter.VAR_POSITIONAL, Parameter.VAR_KEYWORD)
        passes_on = steps[0] and all(parameter.kind in variadic for parameter in steps[0])
        return steps[1] if passes_on and hasattr(cls, "__deprecated__") else None
    return steps[0] if steps else None


def describe_parameters(value: Any, method: bool) -> str | None:
    """The parameter list as Python spells it, with a bare `=` for each default: `a b= * c`."""
    parameters = constructor_parameters(value) if isinstance(value, type) else parameters_of(value)
    parameters = without_receiver(parameters) if method else parameters
    if parameters is None:
        return None
    words = []
    previous = None
    for parameter in parameters:
        kind = parameter.kind
        if previous == Parameter.POSITIONAL_ONLY and kind != previous:
            words.append("/")
        if kind == Parameter.KEYWORD_ONLY and previous not in (kind, Parameter.VAR_POSITIONAL):
            words.append("*")
        stars = {Parameter.VAR_POSITIONAL: "*", Parameter.VAR_KEYWORD: "**"}.get(kind, "")
        words.append(stars + parameter.name + "=" * (parameter.default is not Parameter.empty))
        previous = kind
    return " ".join(words + ["/"] * (previous == Parameter.POSITIONAL_ONLY))


def return_annotation(function: Any) -> Any:
    """The class that a function is annotated to return, a tuple of such, or None."""
    function = adapted_function(function) or function
    inner = inspect.unwrap(getattr(function, "__func__", function))
    module = sys.modules.get(getattr(inner, "__module__", None) or "")
    annotation = getattr(inner, "__annotations__", {}).get("return")
    return resolve(annotation, vars(module) if module else {})


def evaluate(annotation: Any, scope: dict[str, Any]) -> Any:
    if isinstance(annotation, typing.ForwardRef):
        annotation = annotation.__forward_arg__
    if not isinstance(annotation, str):
        return annotation
    try:
        return evaluate(eval(annotation, dict(scope)), scope)
    except Exception:
        return None


def resolve(annotation: Any, scope: dict[str, Any]) -> Any:
    annotation = evaluate(annotation, scope)
    arguments = typing.get_args(annotation)
    if typing.get_origin(annotation) is tuple and arguments and ... not in arguments:
        return tuple(resolve(item, scope) for item in arguments)
    if typing.get_origin(annotation) is None and isinstance(annotation, type):
        return None if annotation in (Any, object, type(None)) else annotation
    return None
