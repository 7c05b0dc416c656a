"""The DSLs that kcheck analyses."""

from kcheck.dialects.cute.dialect import Cute
from kcheck.dialects.dialect import Dialect
from kcheck.dialects.tilelang.dialect import TileLang
from kcheck.dialects.triton.dialect import Triton
from kcheck.options import Options

DIALECTS: dict[str, Dialect] = {dialect.name: dialect for dialect in (Cute(), TileLang(), Triton())}

KNOWN = {name: dialect.releases for name, dialect in DIALECTS.items()}
PACKAGES = {name: dialect.package for name, dialect in DIALECTS.items()}
DISTRIBUTIONS = {name: dialect.distribution for name, dialect in DIALECTS.items()}


def telltales(options: Options) -> list[str]:
    """Words that show a file to be worth analysing."""
    own = (*options.jit_decorators, *options.kernel_decorators)
    return [
        *PACKAGES.values(),
        *(f"{name}." for name in DIALECTS),
        *(name.rpartition(".")[2] for name in own),
    ]
