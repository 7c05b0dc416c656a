"""CuTe DSL's entry in the registry."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from kcheck.dialects.cute.capabilities import ABBREVIATIONS, CAPABILITIES, DISTRIBUTION, RELEASES
from kcheck.dialects.cute.frontend import selects_next_frontend
from kcheck.dialects.dialect import Dialect

if TYPE_CHECKING:
    from kcheck.api.library import Library
    from kcheck.diagnostics.rule import Causes, Rule
    from kcheck.dialects.driver import Driver
    from kcheck.options import Options
    from kcheck.semantic.modules import Module
    from kcheck.semantic.project import Project
    from kcheck.source.files import Source


class Cute(Dialect):
    name = "cute"
    title = "CuTe DSL"
    package = "cutlass"
    distribution = DISTRIBUTION
    releases = RELEASES
    capabilities = CAPABILITIES
    abbreviations = ABBREVIATIONS
    known_by_spelling = ("cutlass.const_expr", "cutlass.range_constexpr")
    compilers = frozenset({"cutlass.cute.compile"})
    static_tests = frozenset({"cutlass.const_expr"})

    def capabilities_chosen_by(self, source: Source) -> Sequence[str]:
        return ["next-frontend"] if selects_next_frontend(source) else []

    def error_codes(self) -> Mapping[str, Causes]:
        from kcheck.dialects.cute.error_codes import ERROR_CODES

        return ERROR_CODES

    def library(self) -> Library:
        from kcheck.dialects.cute.api import LIBRARY

        return LIBRARY

    def rules(self) -> Sequence[Rule]:
        from kcheck.dialects.cute.api import RULES
        from kcheck.dialects.cute.rules import CHECKS

        return [*CHECKS.rules, *RULES]

    def driver(
        self, project: Project, module: Module, options: Options, version: str
    ) -> Driver | None:
        from kcheck.dialects.cute.driver import CuteDriver

        return CuteDriver(project, module, options, version)
