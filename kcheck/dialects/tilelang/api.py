"""TileLang for the API check: its names, and the keys of a pass configuration."""

import ast
from collections.abc import Iterator
from typing import NamedTuple

from kcheck.api.library import Fault, Library, Use
from kcheck.api.rules import deprecated_api, unknown_api, unknown_keyword
from kcheck.dialects.tilelang.capabilities import ABBREVIATIONS, DISTRIBUTION
from kcheck.semantic.references import Reference
from kcheck.semantic.resolver import Resolver
from kcheck.semantic.scopes import Site


class PassConfigKey(NamedTuple):
    key: str

    def judge(self, library: Library, release: str) -> list[Fault]:
        keys = frozenset(library.table.choices("tilelang", release)["pass-config"])
        if self.key in keys:
            return []
        subject = Reference("tilelang.PassConfigKey")
        headline = f"`{self.key}` is not a pass configuration key"
        return [Fault("option", self.key, keys, "Exception", subject, headline=headline)]


def _pass_configs(site: Site, callee: Reference | None, resolver: Resolver) -> Iterator[Use]:
    assert isinstance(site.node, ast.Call)
    for keyword in site.node.keywords if callee and callee.package == "tilelang" else ():
        if keyword.arg == "pass_configs":
            value = resolver.sole_value(site.child(keyword.value))
            for key in value.node.keys if isinstance(value.node, ast.Dict) else ():
                if isinstance(key, ast.Constant) and isinstance(key.value, str):
                    yield Use(value.child(key), PassConfigKey(key.value))


LIBRARY = Library(
    dialect="tilelang",
    title="TileLang",
    package="tilelang",
    distribution=DISTRIBUTION,
    own_subpackage="language",
    abbreviations=ABBREVIATIONS,
    neighbours=("tilelang.language", "tilelang", "tilelang.layout", "tilelang.rocm.language"),
    annotation_readers=frozenset({"prim_func", "jit"}),
    traces_local_annotations=True,
    special_uses=_pass_configs,
)

RULES = (
    deprecated_api("tilelang", 'n = T.symbolic("n")\n', 'n = T.dynamic("n")\n', fixable=True),
    unknown_api(
        "tilelang",
        bad='tile = T.alloc_share((64, 64), "float16")\n',
        good='tile = T.alloc_shared((64, 64), "float16")\n',
    ),
    unknown_keyword(
        "tilelang",
        """\
A call passes a keyword that the library's function does not take, a string outside the set that
it accepts, or a key in `pass_configs` that is not registered. From 0.1.15 each backend's
`Kernel` has keywords of its own: the CPU's has no `threads`.
""",
        bad="for k in T.Pipelined(8, stages=2):\n    ...\n",
        good="for k in T.Pipelined(8, num_stages=2):\n    ...\n",
    ),
)
