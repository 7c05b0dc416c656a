"""All that the rest of kcheck knows of a DSL."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping, Sequence
from typing import TYPE_CHECKING

from kcheck.dialects.capability import Capability
from kcheck.releases import Target

if TYPE_CHECKING:
    from kcheck.api.library import Library
    from kcheck.diagnostics.rule import Causes, Rule
    from kcheck.dialects.driver import Driver
    from kcheck.options import Options
    from kcheck.semantic.modules import Module
    from kcheck.semantic.project import Project
    from kcheck.source.files import Source


class Dialect(ABC):
    """A run that is answered from the cache loads this, so the methods import what they need."""

    name: str
    """As in `--target NAME==VERSION`."""
    title: str
    package: str
    """The top-level package that it is imported from."""
    distribution: str
    releases: tuple[str, ...]
    """Those that kcheck knows, oldest first."""
    capabilities: Mapping[str, Capability]
    abbreviations: Mapping[str, str]
    """The name that a module is customarily imported as."""
    known_by_spelling: Collection[str] = ()
    """What the compiler does not recognise under another name."""
    compilers: frozenset[str] = frozenset()
    """The functions that trace their first argument with the rest, by canonical name."""
    static_tests: frozenset[str] = frozenset()
    """Those that return their argument, and only mark it as known at compile time."""

    @property
    def newest(self) -> Target:
        return Target(self.name, self.releases[-1:], assumed=True)

    def target(self, options: Options) -> Target:
        return next((t for t in options.targets if t.dialect == self.name), self.newest)

    def may_decorate(self, project: Project, module: Module) -> bool:
        """Whether some function has a decorator that is not surely another library's."""
        from kcheck.semantic.resolver import Resolver
        from kcheck.semantic.scopes import Scope

        resolver = Resolver(project)
        return any(
            decorator is None or decorator.package == self.package
            for scope in Scope.of(module).walk()
            for decorator in resolver.decorators(scope.site)
        )

    def capabilities_chosen_by(self, source: Source) -> Sequence[str]:
        """Those that a file switches on, for the kernels that it imports and compiles."""
        return ()

    def error_codes(self) -> Mapping[str, Causes]:
        """The compiler's own names for its errors."""
        return {}

    @abstractmethod
    def library(self) -> Library:
        """What the check of names and keywords needs to know."""

    @abstractmethod
    def rules(self) -> Sequence[Rule]: ...

    @abstractmethod
    def driver(
        self, project: Project, module: Module, options: Options, version: str
    ) -> Driver | None:
        """What analyses a module for one release. None if the module cannot use the DSL."""
