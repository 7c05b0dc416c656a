"""Changes that imported code makes to the compiler."""

import os

from kcheck.project.modules import Module
from kcheck.project.project import Package, Project
from kcheck.project.reach import import_lines

# Importing it patches the rewriter for the whole process.
_FOLDING_PACKAGE = "quack"
_MAX_FILES = 200


def folds_const_expr(project: Project, module: Module) -> bool:
    """Whether importing `module` teaches the rewriter to fold `if const_expr(a) and b`."""
    pending, folder = [module.path], module.folder
    while os.path.dirname(folder) != folder and project.exists(
        init := os.path.join(folder, "__init__.py")
    ):
        pending.append(init)
        folder = os.path.dirname(folder)
    seen = set(pending)
    for path in pending:
        source = project.sources.read(path)
        if source is None or len(seen) > _MAX_FILES:
            continue
        if b".visit_If = " in source.data:
            return True
        for level, dotted, names in import_lines(source):
            if not level and dotted.partition(".")[0] == _FOLDING_PACKAGE:
                return True
            package = project.find(os.path.dirname(path), dotted, level)
            stems = (
                [package.stem, *(os.path.join(package.stem, n) for n in names)] if package else []
            )
            for stem in stems:
                if (found := project.file_of(Package(stem))) and found not in seen:
                    seen.add(found)
                    pending.append(found)
    return False
