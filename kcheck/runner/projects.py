"""The files in which the callers of a module's functions are looked for."""

import os
from functools import cache

from kcheck.runner.discovery import Discovery, top_folder
from kcheck.semantic.project import PROJECT_MARKERS


class Projects:
    def __init__(self, discovery: Discovery, checked: frozenset[str]) -> None:
        self._modules = cache(discovery.modules)
        self._checked = checked
        self._files = cache(self._files_of)

    def around(self, path: str, source_roots: tuple[str, ...]) -> tuple[str, ...]:
        """Those of the project's root, if it is the folder of the package or script or one just
        above; or else the package and the scripts beside it. The checked files are among them."""
        top, is_package = top_folder(os.path.dirname(path))
        beside = os.path.dirname(top) if is_package else top
        for root in (beside, os.path.dirname(beside)):
            if any(os.path.isfile(os.path.join(root, marker)) for marker in PROJECT_MARKERS):
                return self._files(root, (root, *source_roots))
        return self._files(beside, (top, *source_roots) if is_package else source_roots)

    def _files_of(self, folder: str, trees: tuple[str, ...]) -> tuple[str, ...]:
        found = self._checked.union(
            self._modules(folder, False), *(self._modules(tree, True) for tree in trees)
        )
        return tuple(sorted(found))
