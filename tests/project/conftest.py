import pytest

from kcheck.semantic.project import Defined, Package, Project
from kcheck.source.files import Sources


class Tree:
    """Files in a folder, named by their paths within it."""

    def __init__(self, root):
        self.root = root

    def write(self, files):
        for name, text in files.items():
            path = self.root / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(text.encode())

    def path(self, name):
        return str(self.root / name)

    def name(self, path):
        return path.removeprefix(f"{self.root}/")

    def project(self, *roots):
        return Project(Sources(), map(self.path, roots), modelled=["cutlass", "tilelang"])

    def resolve(self, file, dotted, project=None):
        """`file:name` for a definition, `stem/` for a module, a dotted name for a library's."""
        project = project or self.project()
        first, *rest = dotted.split(".")
        symbol = project.lookup(project.module(self.path(file)), first)
        for name in rest:
            symbol = project.member(symbol, name)
        if isinstance(symbol, Defined):
            return f"{self.name(symbol.module.path)}:{symbol.name}"
        return f"{self.name(symbol.stem)}/" if isinstance(symbol, Package) else symbol


@pytest.fixture
def tree(tmp_path):
    return Tree(tmp_path)
