"""Triton's entry in the registry."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from kcheck.dialects.dialect import Dialect
from kcheck.dialects.triton.capabilities import ABBREVIATIONS, CAPABILITIES, DISTRIBUTION, RELEASES

if TYPE_CHECKING:
    from kcheck.api.library import Library
    from kcheck.diagnostics.rule import Causes, Rule
    from kcheck.dialects.driver import Driver
    from kcheck.options import Options
    from kcheck.semantic.modules import Module
    from kcheck.semantic.project import Project


class Triton(Dialect):
    name = "triton"
    title = "Triton"
    package = "triton"
    distribution = DISTRIBUTION
    releases = RELEASES
    capabilities = CAPABILITIES
    abbreviations = ABBREVIATIONS

    def error_codes(self) -> Mapping[str, Causes]:
        return {
            "CompileTimeAssertionFailure": {
                "failed-assertion": "a `tl.static_assert` does not hold"
            },
            "UnsupportedLanguageConstruct": {
                "unsupported-construct": "the kernel uses Python that the compiler lacks",
                "early-exit": "a `return`, `break` or `continue` is in a runtime loop",
                "tensor-truth": "an `if` tests a block",
                "wrong-type-used": "an `if` tests a Python object that is not a number or None",
            },
        }

    def library(self) -> Library:
        from kcheck.dialects.triton.api import LIBRARY

        return LIBRARY

    def rules(self) -> Sequence[Rule]:
        from kcheck.dialects.triton.api import RULES
        from kcheck.dialects.triton.rules import CHECKS

        return [*CHECKS.rules, *RULES]

    def driver(
        self, project: Project, module: Module, options: Options, version: str
    ) -> Driver | None:
        text = module.source.text
        if "triton" not in text and not ("jit" in text and self.may_decorate(project, module)):
            return None  # it names nothing that could be a decorator of Triton's
        from kcheck.dialects.triton.driver import TritonDriver

        return TritonDriver(project, module, options, version, self.target(options).assumed)
