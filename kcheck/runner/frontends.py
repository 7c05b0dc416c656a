"""Which modules go through CuTe DSL's `FrontendNext`, judged from the text of their launchers.

The analysis sees the choice at a `compile` call. But each module's kernels are also checked on
their own, and that must follow the frontend of the file that compiles them.
"""

import os
from functools import cache

from kcheck.dialects.cute.frontend import selects_next_frontend
from kcheck.options import Options
from kcheck.runner.discovery import Discovery, top_folder
from kcheck.semantic.reach import imported_by
from kcheck.source.files import Source, Sources

_CAPABILITY = "next-frontend"


class Frontends:
    def __init__(self, discovery: Discovery, sources: Sources) -> None:
        self._discovery = discovery
        self._sources = sources
        self._covered = cache(self._covered_in)

    def apply(self, path: str, options: Options) -> Options:
        """The options for one file. A configured value stands."""
        if _CAPABILITY in dict(options.capabilities):
            return options
        if path not in self._covered(os.path.dirname(path)):
            return options
        return options._replace(capabilities=(*options.capabilities, (_CAPABILITY, True)))

    def _covered_in(self, folder: str) -> frozenset[str]:
        """What the launchers in this folder, and above it in its package, import from below."""
        inherited = frozenset[str]()
        if top_folder(folder)[0] != folder:
            inherited = self._covered(os.path.dirname(folder))
        launchers = list(filter(selects_next_frontend, self._modules(folder, deep=False)))
        below = self._modules(folder, deep=True) if launchers else []
        return inherited.union(s.path for one in launchers for s in imported_by(one, below))

    def _modules(self, folder: str, deep: bool) -> list[Source]:
        return list(filter(None, map(self._sources.read, self._discovery.modules(folder, deep))))
