"""CuTe DSL for the API check: its names, and the calls that no signature describes."""

import ast
import re
import shlex
from collections.abc import Iterator
from typing import Literal, NamedTuple

from kcheck.api.library import Fault, Keywords, Library, Use, declared_keywords
from kcheck.api.rules import deprecated_api, unknown_api, unknown_keyword
from kcheck.api.table import Entry
from kcheck.dialects.cute.capabilities import ABBREVIATIONS, DISTRIBUTION
from kcheck.semantic.references import Reference
from kcheck.semantic.resolver import Resolver
from kcheck.semantic.scopes import Site

_COMPILE = Reference("cutlass.cute.compile")
_STAGING = frozenset({"jit", "kernel"})
_BINDINGS = "cutlass._mlir.dialects"
_ROUNDING_MODES = {mode: mode.lower() for mode in ("NONE", "RM", "RN", "RP", "RZ")}
_COMPUTED = "\0"
"""Stands for a part of a string that is not a literal."""

# A loop header is rewritten rather than called, so these signatures do not tell what it takes.
_LOOPS = ("cutlass.range", "cutlass.range_dynamic", "cutlass.range_constexpr")
_DECORATOR_KEYWORDS = {
    "cutlass.cute.jit": frozenset({"preprocess"}),
    "cutlass.cute.kernel": frozenset({"preprocess", "attributes"}),
}
# These hand their `**kwargs` to an atom, which takes what it knows and drops the rest.
_ATOM_CALLS = ("make_copy_atom", "make_mma_atom", "copy", "copy_atom_call", "gemm")


class SpecialKeyword(NamedTuple):
    """A keyword of a kernel's launch, or of a loop header."""

    callee: Literal["launch", "range"]
    keyword: str

    def judge(self, library: Library, release: str) -> list[Fault]:
        accepted = frozenset(library.table.choices("cutlass", release)[self.callee])
        if self.keyword in accepted:
            return []
        fault = Fault("keyword", self.keyword, accepted, "TypeError", Reference("cutlass.range"))
        if self.callee == "launch":
            headline = f"`launch` has no keyword `{self.keyword}`"
            return [fault._replace(subject=Reference("cutlass.LaunchConfig"), headline=headline)]
        # A `range` without a signature of its own is never called, so nothing sees the keyword.
        entry = library.table.lookup("cutlass.range", release)
        is_called = entry and any(p.kind == "keyword-only" for p in entry.parameters or ())
        return [fault if is_called else fault._replace(error=None)]


class CompileOptions(NamedTuple):
    """The words of `cute.compile`'s `options`."""

    words: tuple[str, ...]

    def judge(self, library: Library, release: str) -> list[Fault]:
        spelt = library.table.choices("cutlass", release)["compile"]
        takes_value = {flag.rstrip("="): flag.endswith("=") for flag in spelt}
        flags = frozenset(takes_value)
        faults, is_value = [], False
        for word in self.words:
            flag = word.partition("=")[0].partition(",")[0]
            # A flag may be cut short while it stays unambiguous.
            meant = [flag] if flag in flags else [f for f in flags if f.startswith(flag)]
            if flag.startswith("--") and not (meant or is_value or _COMPUTED in flag):
                headline = f"`cute.compile` has no option `{flag}`"
                faults.append(Fault("option", flag, flags, "Exception", _COMPILE, True, headline))
            wants_value = word == _COMPUTED or any(takes_value[f] for f in meant if flag)
            is_value = wants_value and flag == word and not is_value
        return faults


class MisspeltOptions(NamedTuple):
    """Flags under another keyword than `options`, which passes them to the compiled function."""

    keyword: str

    def judge(self, library: Library, release: str) -> list[Fault]:
        return [Fault("keyword", self.keyword, frozenset({"options"}), "Exception", _COMPILE)]


def is_compile(callee: Reference | None) -> bool:
    return (
        callee is not None
        and callee.package == "cutlass"
        and callee.dotted.endswith(".cute.compile")
    )


def _takes_options(callee: Reference | None) -> bool:
    endings = ".cute.compile", ".experimental.compile", ".compile_to", ".to_precompiled_mlir"
    return callee is not None and callee.package == "cutlass" and callee.dotted.endswith(endings)


def _keywords(entry: Entry, release: str) -> Keywords | None:
    if entry.name in _DECORATOR_KEYWORDS:
        return Keywords(_DECORATOR_KEYWORDS[entry.name], strict=False)
    if entry.parameters is None or entry.name in _LOOPS:
        return None
    declared = declared_keywords(entry, release)
    if declared is None and entry.name.removeprefix("cutlass.cute.") in _ATOM_CALLS:
        passed_on = LIBRARY.table.choices("cutlass", release)["passed-on"]
        return Keywords(entry.keywords | passed_on, strict=False)
    return declared


def _special_uses(site: Site, callee: Reference | None, resolver: Resolver) -> Iterator[Use]:
    call = site.node
    assert isinstance(call, ast.Call)
    special: Literal["launch", "range"]
    if _takes_options(callee):
        for keyword in call.keywords:
            yield from _compile_options(site.child(keyword), keyword, resolver)
        return
    if callee and callee.name in ("range", "range_dynamic") and _is_loop(site, callee, resolver):
        special = "range"
    elif type(call.func) is ast.Attribute and call.func.attr == "launch":
        if not _is_launcher(site.child(call.func.value), call, resolver):
            return
        special = "launch"
    else:
        return
    yield from (Use(site.child(k), SpecialKeyword(special, k.arg)) for k in call.keywords if k.arg)


def _is_staged(site: Site, resolver: Resolver, roles: frozenset[str] = _STAGING) -> bool:
    return any(LIBRARY.decorators(outer.site, resolver) & roles for outer in site.scope.functions())


def _is_loop(site: Site, callee: Reference, resolver: Resolver) -> bool:
    if callee.package != "cutlass" and not (
        callee.package == "builtins" and _is_staged(site, resolver)
    ):
        return False
    return any(loop.iter is site.node for loop in site.scope.table.loops)


def _is_launcher(launched: Site, launch: ast.Call, resolver: Resolver) -> bool:
    """Whether what `launch` is called on is the result of calling a kernel."""
    bound = resolver.sole_value(launched)
    if not isinstance(bound.node, ast.Call):
        return False
    kernel = bound.child(bound.node.func)
    if definitions := resolver.definitions(kernel):
        return all("kernel" in LIBRARY.decorators(d.site, resolver) for d in definitions)
    # A method that a subclass, or a base out of sight, defines
    return (
        isinstance(kernel.node, ast.Attribute)
        and resolver.class_of(kernel.child(kernel.node.value)) is not None
        and _is_staged(launched, resolver, frozenset({"jit"}))
        and any(keyword.arg in ("grid", "block") for keyword in launch.keywords)
    )


def _compile_options(site: Site, keyword: ast.keyword, resolver: Resolver) -> Iterator[Use]:
    value = resolver.sole_value(site.child(keyword.value))
    alternatives = [value]
    if isinstance(value.node, ast.IfExp):
        alternatives = [value.child(value.node.body), value.child(value.node.orelse)]
    for alternative in alternatives:
        text = _template(alternative.node)
        if keyword.arg == "option" and text.startswith("--"):
            yield Use(site, MisspeltOptions(keyword.arg))
        elif keyword.arg == "options":
            try:
                # What stands in braces goes to a pass, unread.
                words = shlex.split(re.sub(r"\{.*\}", _COMPUTED, text))
            except ValueError:
                continue
            yield Use(alternative, CompileOptions(tuple(words)))


def _template(root: ast.AST) -> str:
    """The text of a string that is put together from literals and other parts."""
    text, pending = "", [root]
    while pending:
        match pending.pop():
            case ast.Constant(str(literal)):
                text += literal
            case ast.JoinedStr(parts):
                pending += reversed(parts)
            case ast.BinOp(left, ast.Add(), right):
                pending += right, left
            case _:
                text += _COMPUTED
    return text


LIBRARY: Library = Library(
    dialect="cute",
    title="CuTe DSL",
    package="cutlass",
    distribution=DISTRIBUTION,
    own_subpackage="cutlass_dsl",
    abbreviations=ABBREVIATIONS,
    neighbours=(
        *("cutlass", "cutlass.cute", "cutlass.cute.arch", "cutlass.cute.math"),
        *("cutlass.cute.runtime", "cutlass.utils", "cutlass.pipeline", "cutlass.memory"),
        *("cutlass.cute.nvgpu", "cutlass.cute.nvgpu.cpasync", "cutlass.cute.nvgpu.tcgen05"),
        *("cutlass.cute.nvgpu.warp", "cutlass.cute.nvgpu.warpgroup", "cutlass.cutlass_dsl"),
    ),
    annotation_readers=_STAGING,
    every_release_reads_annotations=False,
    special_uses=_special_uses,
    keywords=_keywords,
    renamed={"cutlass.cute.make_fragment": "cutlass.cute.make_rmem_tensor"},
    replaced={
        "cutlass.cute.arch.ProxyKind": 'pass a string, such as `"async.shared"`',
        "cutlass.cute.arch.SharedSpace": 'pass a string: `"cta"` or `"cluster"`',
        "cutlass.cute.arch.RoundingModeKind": 'pass a string, such as `"rn"`',
        f"{_BINDINGS}.nvvm.RoundingModeKind": 'give `cute.arch` a string, such as `"rn"`',
        f"{_BINDINGS}.vector.extractelement": "use `vector.extract`, with lists of positions",
        f"{_BINDINGS}.vector.insertelement": "use `vector.insert`, with lists of positions",
    },
    enum_strings={
        "cutlass.cute.arch.ProxyKind": {
            "alias": "alias",
            "async_": "async",
            "async_global": "async.global",
            "async_shared": "async.shared",
            "GENERIC": "generic",
            "TENSORMAP": "tensormap",
        },
        "cutlass.cute.arch.SharedSpace": {"shared_cta": "cta", "shared_cluster": "cluster"},
        "cutlass.cute.arch.RoundingModeKind": _ROUNDING_MODES,
        f"{_BINDINGS}.nvvm.RoundingModeKind": _ROUNDING_MODES,
    },
    enum_strings_since="4.4.0",
    # From nvidia-cutlass-operators
    add_ons=frozenset({"operators", "kernels"}),
    # With CUTLASS's older Python interface
    shared_with_namesake=frozenset({"utils", "Tensor", "__version__"}),
    static_tests=("const_expr",),
    release_words=("dsl",),
)

RULES = (
    deprecated_api(
        "cute",
        bad="smem = cutlass.utils.SmemAllocator()  # warns from 4.8.0\n",
        good="smem = cutlass.memory.SmemAllocator()\n",
        fixable=True,
    ),
    unknown_api(
        "cute",
        bad="regs = cute.make_fragment(4, cutlass.Float32)  # removed in 4.6.0\n",
        good="regs = cute.make_rmem_tensor(4, cutlass.Float32)\n",
        fixable=True,
    ),
    unknown_keyword(
        "cute",
        """\
A call passes a keyword that the library's function does not take, or a string outside the set
that it accepts. This covers `.launch(...)`, `cutlass.range` and the flags in
`cute.compile(..., options=...)`.

Some calls can drop an unknown keyword without a word: `cutlass.range` before 4.9.0, and those that
pass theirs on to an atom, such as `cute.make_copy_atom` and `cute.copy`. There the finding is a
warning.
""",
        bad="scale(x).launch(grid=(1, 1, 1), blocks=(128, 1, 1))\n",
        good="scale(x).launch(grid=(1, 1, 1), block=(128, 1, 1))\n",
    ),
)
