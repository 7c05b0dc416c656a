"""Changes that imported code makes to the compiler."""

import os

from kcheck.semantic.project import Package, Project
from kcheck.source.skimming import import_lines

# Importing it patches the rewriter for the whole process.
_FOLDING_PACKAGE = "quack"
_MAX_FILES = 200


def folds_const_expr(project: Project, path: str) -> bool:
    """Whether importing a file teaches the rewriter to fold `if const_expr(a) and b`."""
    pending, folder = [path], os.path.dirname(path)
    while os.path.dirname(folder) != folder and project.exists(
        init := os.path.join(folder, "__init__.py")
    ):
        pending.append(init)
        folder = os.path.dirname(folder)
    seen = set(pending)
    for reached in pending:
        if len(seen) > _MAX_FILES:
            break
        patches, imported = project.ask(_effects_of_import, reached)
        if patches:
            return True
        pending += [found for found in imported if found not in seen]
        seen.update(imported)
    return False


def _effects_of_import(project: Project, path: str) -> tuple[bool, list[str]]:
    """Whether a file itself brings the patch; and if not, the files that it imports."""
    source = project.sources.read(path) if project.exists(path) else None
    if source is None or b".visit_If = " in source.data:
        return source is not None, []
    stems: list[str] = []
    for level, dotted, names in import_lines(source):
        if not level and dotted.partition(".")[0] == _FOLDING_PACKAGE:
            return True, []
        if package := project.find(os.path.dirname(path), dotted, level):
            stems += package.stem, *(os.path.join(package.stem, name) for name in names)
    files = (project.file_of(Package(stem)) for stem in stems)
    return False, list(dict.fromkeys(filter(None, files)))
