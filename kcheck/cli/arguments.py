"""The arguments of `kcheck check`, as typer has read them."""

from collections.abc import Sequence
from typing import NamedTuple

CACHE_VARIABLE = "KCHECK_CACHE_DIR"


class Arguments(NamedTuple):
    """Each field but `paths` is a flag."""

    paths: Sequence[str] = ()
    target: Sequence[str] = ()
    select: Sequence[str] = ()
    extend_select: Sequence[str] = ()
    ignore: Sequence[str] = ()
    exclude: Sequence[str] = ()
    config: str | None = None
    isolated: bool = False
    output_format: str = "full"
    statistics: bool = False
    exit_zero: bool = False
    fix: bool = False
    diff: bool = False
    unsafe_fixes: bool = False
    add_ignore: bool = False
    baseline: str | None = None
    write_baseline: str | None = None
    stdin_filename: str | None = None
    jobs: int | None = None
    no_cache: bool = False
    cache_dir: str | None = None
