import pytest

BASE = """
class Base:
    def __init__(self): self.stages = 2
    def run(self): return self.tile
"""
CONFIG = """
from dataclasses import dataclass

@dataclass
class Config:
    tile_m: int
    tile_n: int
    swap_ab: bool = False
"""


def test_a_field_of_a_base_in_another_file(check):
    code = "from .base import Base\nclass A(Base):\n def f(self): return self.stages + self.stagse"
    assert check(code, base=BASE) == [("error", "A", "stagse", "stages")]


def test_a_sibling_class_is_not_of_the_family(check):
    other = "class Other:\n def __init__(self): self.tile = 1"
    assert check(BASE, other=other) == [("error", "Base", "tile")]


@pytest.mark.parametrize(
    "user",
    [
        "from .main import Base\nclass A(Base): tile = 1",
        "from .main import Base as B\nclass A(B): pass\nclass C(A):\n def f(self): self.tile = 1",
        "from . import main\nclass M: tile = 1\nclass A(  # note: mixed\n M, main.Base): pass",
        "from .main import Base\nB = Base if 1 else object\nclass A(B): tile = 1",
        "import torch\nfrom .main import Base\nclass A(Base, torch.nn.Module): pass",
        "from .main import Base\nA = type('A', (Base,), dict(tile=1))",
        "from .main import Base\nclass A:\n tile = 1\n run = Base.run",
        "def prepare(kernel): kernel.tile, other = 1, 2",
        "def prepare(self): self.tile = 1",
        "from .main import Base\ndef make(k, v): setattr(Base(), k, v)",
    ],
)
def test_another_file_completes_the_class(check, user):
    assert check(BASE, user=user) == []


@pytest.mark.parametrize(
    "method",
    [
        "def __getattr__(self, name): pass",
        "def set(self, k): setattr(self, k, 1)",
        "def set(self, k): self.__dict__.update(k)",
        "def set(self): object.__setattr__(self, 'tile', 1)",
        "def has(self): return hasattr(self, 'tile')",
        "def set(self, k): fill(self, k)\ndef fill(it, k): setattr(it, k, 1)",
        "__slots__ = ('stages', 'tile')",
        "tile: int",
    ],
)
def test_an_attribute_that_is_set_otherwise(check, method):
    assert check(f"{BASE}    {method}") == []


def test_a_mixin_with_no_user_gets_a_note(check):
    assert check("class Mixin:\n def f(self): return self.tile") == [("note", "Mixin", "tile")]


def test_a_method_that_every_subclass_replaces_gets_a_note(check):
    assert check(BASE + "class A(Base):\n def run(self): pass") == [("note", "Base", "tile")]


@pytest.mark.parametrize(
    ("code", "severity"),
    [
        ("def f():\n config = Config(1, 2)\n return config.clc", "error"),
        ("def f(config: Config | None): return config.clc", "warning"),
        (
            "class A:\n def __init__(self, c: Config): self.c = c\n def f(self): self.c.clc",
            "warning",
        ),
        ("def f(x): return x['c'].tile_m, x['c'].tile_n, x['c'].swap_ab, x['c'].clc", "warning"),
    ],
)
def test_an_object_of_a_known_class(check, code, severity):
    found = check(f"from .config import Config\n{code}", config=CONFIG)
    assert found == [(severity, "Config", "clc")]


@pytest.mark.parametrize(
    "code",
    [
        "def f(config): return config.clc",
        "def f(config: Config): return isinstance(config, int) and config.clc",
        "def f(config: Config, other):\n config = other\n return config.clc",
        "def f(x): return x['c'].tile_m, x['c'].clc",
    ],
)
def test_an_object_that_may_be_of_another_class(check, code):
    assert check(f"from .config import Config\n{code}", config=CONFIG) == []


def test_comments_that_read_like_a_class_header_change_nothing(check):
    other = "# the class of Base (see below\n" + "# and so on, and on\n" * 60 + "if 1: pass"
    assert check(BASE, other=other) == [("error", "Base", "tile")]


@pytest.mark.parametrize("header", ["class Sub \\\n (Base)", "class Sub(Mixin[1:2], Base)"])
def test_a_subclass_counts_whatever_its_layout(check, header):
    base = "class Base:\n def __init__(self): self.size = 1\n def f(self): return self.width"
    assert check(base) == [("error", "Base", "width")]
    assert check(base, sub=f"from .main import Base\n{header}:\n width = 1") == []


def test_an_attribute_of_a_tensor_is_no_missing_field(check):
    record = "import dataclasses\n@dataclasses.dataclass\nclass Config:\n a: int; b: int; c: int\n"
    reads = "def f(x): return x[0].a, x[0].b, x[0].c, x[0]."
    assert check(f"{record}{reads}requires_grad") == []
    assert check(f"{record}{reads}swizzled") == [("warning", "Config", "swizzled")]


def test_a_subclass_that_imports_its_base_from_where_it_is_not_found(check):
    sub = "from cutlass.plugin.main import Base\nclass Sub(Base):\n tile = 1"
    assert check(BASE, sub=sub) == []


def test_what_fits_a_protocol_may_have_more(check):
    layer = "import typing\nclass Layer({}):\n scale: float"
    use = "from .layer import Layer\ndef f(layer: Layer): return layer.bias"
    assert check(use, layer=layer.format("typing.Protocol")) == []
    assert check(use, layer="from typing import Protocol as P\n" + layer.format("P")) == []
    assert check(use, layer=layer.format("object")) == [("warning", "Layer", "bias")]
