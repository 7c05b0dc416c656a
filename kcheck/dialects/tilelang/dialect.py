"""TileLang's entry in the registry."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from kcheck.dialects.dialect import Dialect
from kcheck.dialects.tilelang.capabilities import (
    ABBREVIATIONS,
    CAPABILITIES,
    DISTRIBUTION,
    RELEASES,
)
from kcheck.source.skimming import imports

if TYPE_CHECKING:
    from kcheck.api.library import Library
    from kcheck.diagnostics.rule import Causes, Rule
    from kcheck.dialects.driver import Driver
    from kcheck.options import Options
    from kcheck.semantic.modules import Module
    from kcheck.semantic.project import Project


class TileLang(Dialect):
    name = "tilelang"
    title = "TileLang"
    package = "tilelang"
    distribution = DISTRIBUTION
    releases = RELEASES
    capabilities = CAPABILITIES
    abbreviations = ABBREVIATIONS

    def error_codes(self) -> Mapping[str, Causes]:
        return {"VerifyBufferInit": {"uninitialized-read": "a buffer is read before it is written"}}

    def library(self) -> Library:
        from kcheck.dialects.tilelang.api import LIBRARY

        return LIBRARY

    def rules(self) -> Sequence[Rule]:
        from kcheck.dialects.tilelang.api import RULES
        from kcheck.dialects.tilelang.rules import CHECKS

        return [*CHECKS.rules, *RULES]

    def driver(
        self, project: Project, module: Module, options: Options, version: str
    ) -> Driver | None:
        if not imports(module.source, self.package) and not self.may_decorate(project, module):
            return None
        from kcheck.dialects.tilelang.driver import TileDriver

        return TileDriver(project, module, options, version, self.target(options).assumed)
