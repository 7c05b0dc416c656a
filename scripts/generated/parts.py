"""The fixed text that kernels are put together from."""

from typing import NamedTuple

IMPORTS = {
    "dataclass": "from dataclasses import dataclass",
    "partial": "from functools import partial",
    "SimpleNamespace": "from types import SimpleNamespace",
    "NamedTuple": "from typing import NamedTuple",
    "math": "import math",
    "cutlass": "import cutlass",
    "cute": "import cutlass.cute as cute",
}
FROM_CUTLASS = ("Boolean", "Constexpr", "Float16", "Float32", "Int32", "Int64", "const_expr")

_GET = "\n    def get(self):\n        return self.a\n"
_BUMP = "\n    def bump(self):\n        self.a = self.a + self.b\n"
_INIT = "    def __init__(self, a, b):\n        self.a = a\n        self.b = b\n"
_FIELDS = "    a: object\n    b: object\n"
_PROTOCOL = """
    def __extract_mlir_values__(self):
        return cutlass.extract_mlir_values([self.a, self.b])

    def __new_from_mlir_values__(self, values):
        return Carried(*cutlass.new_from_mlir_values([self.a, self.b], values))
"""
CLASSES = {
    "Plain": f"class Plain:\n{_INIT}{_GET}{_BUMP}",
    "Carried": f"class Carried:\n{_INIT}{_GET}{_BUMP}{_PROTOCOL}",
    "State": f"@dataclass\nclass State:\n{_FIELDS}{_GET}{_BUMP}",
    "Frozen": f"@dataclass(frozen=True)\nclass Frozen:\n{_FIELDS}{_GET}",
    "Pair": f"class Pair(NamedTuple):\n{_FIELDS}{_GET}",
    "Tagged": f"@dataclass\nclass Tagged:\n    a: object\n    b: Constexpr[int]\n{_GET}",
}


class Holder(NamedTuple):
    """Something that holds two numbers."""

    make: str
    members: tuple[str, str] = (".a", ".b")
    mutable: bool = True
    methods: tuple[str, ...] = ()


HOLDERS = {
    "tuple": Holder("({}, {})", ("[0]", "[1]"), mutable=False),
    "list": Holder("[{}, {}]", ("[0]", "[1]")),
    "dict": Holder("{{'a': {}, 'b': {}}}", ("['a']", "['b']")),
    "namespace": Holder("SimpleNamespace(a={}, b={})"),
    "Plain": Holder("Plain({}, {})", methods=("get", "bump")),
    "Carried": Holder("Carried({}, {})", methods=("get", "bump")),
    "State": Holder("State({}, {})", methods=("get", "bump")),
    "Frozen": Holder("Frozen({}, {})", mutable=False, methods=("get",)),
    "Pair": Holder("Pair({}, {})", mutable=False, methods=("get",)),
    "Tagged": Holder("Tagged({}, 2)", (".a", ".a"), methods=("get",)),
}
