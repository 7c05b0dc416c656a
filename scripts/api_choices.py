"""The closed sets of words that a release accepts. Part of `api_probe.py`.

A set is recorded only where the library itself shows it: its parser, its registry, or an error
that it raises for a word outside the set.
"""

import argparse
import ast
import contextlib
import importlib
import inspect
import json
import os
import re
import sys
import typing
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any
from unittest import mock

from api_signatures import evaluate

NONSENSE = "zqzq"
WORD = r"[A-Za-z_][\w.:-]*"


def package_choices(package: str) -> dict[str, list[str]]:
    folder = Path(sys.modules[package].__file__ or "").parent
    files = [path for path in folder.rglob("*.py") if "3rdparty" not in path.parts]
    text = "\n".join(path.read_text() for path in files if "dialects" not in path.parts)
    # Classes and their instances gain these while the library runs.
    stored = re.findall(r"\.(\w+)(?:: [^=\n]+)? = |setattr_*\(\s*[\w.]+,\s*\"(\w+)\"", text)
    found = {"stored": {name for pair in stored for name in pair if name[:1].isalpha()}}
    if package == "cutlass":
        found.update(cute_choices(folder))
    else:
        found.update(tilelang_choices() if package == "tilelang" else triton_choices())
    return {key: sorted(words) for key, words in found.items()}


def cute_choices(folder: Path) -> dict[str, set[str]]:
    cutlass = importlib.import_module("cutlass")
    launching = (folder / "cutlass_dsl" / "cutlass.py").read_text()
    preprocessor = (folder / "base_dsl" / "ast_preprocessor.py").read_text()
    atoms = "\n".join(path.read_text() for path in (folder / "cute").rglob("*.py"))
    launch = {*inspect.signature(cutlass.LaunchConfig).parameters}
    for node in ast.walk(ast.parse(launching)):
        if getattr(node, "name", "") in ("launch", "_preprocess_launch_config_args"):
            launch.update(re.findall(r"kwargs\.pop\('(\w+)'", ast.unparse(node)))
    passed_on = set(re.findall(r"kwargs(?:\.get\(|\.pop\(|\[)\s*\"(\w+)\"", atoms))
    for parameters in re.findall(r"def (?:unpack|_make_trait)\((.*?)\)(?: ->|:)", atoms, re.DOTALL):
        passed_on.update(re.findall(r"[\s,](\w+)(?::|=)", parameters))
    return {
        "launch": launch,
        "range": set(re.findall(r"keywords\.get\(\s*\"(\w+)\"", preprocessor)),
        "passed-on": passed_on,
        "compile": compile_flags(),
    }


def compile_flags() -> set[str]:
    """The `--flags` of `cute.compile(options=...)`; one that takes a value ends in `=`."""
    compiler = importlib.import_module("cutlass.base_dsl.compiler")
    flags: set[str] = set()
    handed: list[str] = []

    def record(parser: argparse.ArgumentParser, words: list[str]) -> None:
        handed.extend(words)
        for flag, action in parser._option_string_actions.items():
            flags.add(flag + "=" * (action.nargs != 0))
        raise SystemExit

    # Some flags are taken out before the rest goes to argparse.
    candidates = set(re.findall(r"[\"'](?:--)?([a-z][\w-]*)[\"']", inspect.getsource(compiler)))
    with mock.patch.object(argparse.ArgumentParser, "parse_args", record):
        for word in sorted(candidates):
            handed.clear()
            with contextlib.suppress(Exception):
                compiler._parse_compile_options_from_str(f"--{word}")
            if not handed:
                flags.add(f"--{word}")
    return flags - {"-h", "--help"}


def tilelang_choices() -> dict[str, set[str]]:
    tilelang = importlib.import_module("tilelang")
    registered = tilelang.tvm.transform.PassContext.list_configs()
    return {"pass-config": {*map(str, registered), *(key.value for key in tilelang.PassConfigKey)}}


def triton_choices() -> dict[str, set[str]]:
    """The keywords of a launch that each backend takes as options."""
    cuda = importlib.import_module("triton.backends.nvidia.compiler").CUDAOptions
    hip = importlib.import_module("triton.backends.amd.compiler").HIPOptions
    return {"cuda-option": {*cuda.__dataclass_fields__}, "hip-option": {*hip.__dataclass_fields__}}


def literals(annotation: Any) -> list[str]:
    """The strings that an annotation allows, if it allows no others."""
    arguments = typing.get_args(annotation)
    if typing.get_origin(annotation) is typing.Literal:
        return [value for value in arguments if isinstance(value, str)]
    return [] if str in arguments else [value for item in arguments for value in literals(item)]


def argument_choices(function: Any, package: str) -> dict[str, list[str]]:
    """For each `Literal` parameter that the function checks, the strings that pass the check."""
    inner = inspect.unwrap(function)
    if not inspect.isfunction(inner):
        return {}
    annotations = {
        name: evaluate(annotation, inner.__globals__)
        for name, annotation in inner.__annotations__.items()
        if name != "return"
    }
    if not any(map(literals, annotations.values())):
        return {}
    # Placeholder arguments can crash native code, so the calls are made in a child process.
    reader, writer = os.pipe()
    if (child := os.fork()) == 0:
        try:
            os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
            found = dict(try_arguments(function, annotations, package))
            os.write(writer, json.dumps(found).encode())
        finally:
            os._exit(0)
    os.close(writer)
    with open(reader) as pipe:
        answer = pipe.read()
    os.waitpid(child, 0)
    return json.loads(answer or "{}")


def try_arguments(
    function: Any, annotations: dict[str, Any], package: str
) -> Iterator[tuple[str, list[str]]]:
    placeholder = cute_placeholders() if package == "cutlass" else tilelang_placeholders()
    arguments = {
        name: (literals(annotations.get(name)) or [placeholder(str(annotations.get(name)))])[0]
        for name, parameter in inspect.signature(function).parameters.items()
        if parameter.default is parameter.empty and "VAR" not in parameter.kind.name
    }

    def complaint(name: str, word: str) -> str:
        try:
            function(**{**arguments, name: word})
        except Exception as error:
            return str(error)
        return ""

    for name, annotation in annotations.items():
        declared = literals(annotation)
        refusal = complaint(name, NONSENSE) if declared else ""
        if NONSENSE not in refusal or NONSENSE in complaint(name, declared[0]):
            continue
        text = refusal + inspect.getsource(inspect.unwrap(function))
        words = {*re.findall(rf"[\"']({WORD})[\"']", text), *re.findall(WORD, refusal)}
        passed = {w for w in words if complaint(name, w) != refusal.replace(NONSENSE, w)}
        # A check that also lets other spellings through, such as upper case, is not a closed set.
        shouted = declared[0].swapcase()
        if complaint(name, shouted) == refusal.replace(NONSENSE, shouted):
            yield name, sorted({*declared, *passed})


def cute_placeholders() -> Callable[[str], object]:
    cutlass = importlib.import_module("cutlass")
    cute = importlib.import_module("cutlass.cute")
    ir = importlib.import_module("cutlass._mlir.ir")
    ir.Context().__enter__()
    ir.Location.unknown().__enter__()
    module = ir.Module.create()
    ir.InsertionPoint(module.body).__enter__()

    def placeholder(annotation: str, keep_alive: object = module) -> object:
        if "Pointer" in annotation:
            return cute.make_ptr(cutlass.Int32, 0, cute.AddressSpace.gmem)
        value = cutlass.Float32(1) if "Float" in annotation else cutlass.Int32(1)
        return (value, value) if "uple[" in annotation else value

    return placeholder


def tilelang_placeholders() -> Callable[[str], object]:
    tvm = importlib.import_module("tilelang").tvm
    tir = getattr(tvm, "tirx", None) or tvm.tir
    return lambda annotation: tir.decl_buffer((16, 16)) if "Buffer" in annotation else 1
