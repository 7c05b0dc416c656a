"""The capabilities, such as another frontend, that a launcher chooses for the kernels it imports.

The analysis sees the choice at a `compile` call. But each module's kernels are also checked on
their own, and that must follow the file that compiles them.
"""

import os
from functools import cache

from kcheck.dialects.registry import DIALECTS
from kcheck.options import Options
from kcheck.runner.discovery import Discovery, top_folder
from kcheck.semantic.reach import imported_by
from kcheck.source.files import Source, Sources


class Frontends:
    def __init__(self, discovery: Discovery, sources: Sources) -> None:
        self._discovery = discovery
        self._sources = sources
        self._chosen = cache(self._chosen_in)

    def apply(self, path: str, options: Options) -> Options:
        """The options for one file. A configured value stands."""
        chosen = (
            self._chosen(os.path.dirname(path)).get(path, set()) - dict(options.capabilities).keys()
        )
        added = ((capability, True) for capability in sorted(chosen))
        return options._replace(capabilities=(*options.capabilities, *added)) if chosen else options

    def _chosen_in(self, folder: str) -> dict[str, set[str]]:
        """For each file, what the launchers in this folder and above it in its package choose."""
        found: dict[str, set[str]] = {}
        if top_folder(folder)[0] != folder:
            found.update(self._chosen(os.path.dirname(folder)))
        for launcher in self._modules(folder, deep=False):
            chosen = {
                c for each in DIALECTS.values() for c in each.capabilities_chosen_by(launcher)
            }
            for source in imported_by(launcher, self._modules(folder, deep=True)) if chosen else ():
                found[source.path] = found.get(source.path, set()) | chosen
        return found

    def _modules(self, folder: str, deep: bool) -> list[Source]:
        return list(filter(None, map(self._sources.read, self._discovery.modules(folder, deep))))
