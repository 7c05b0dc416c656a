"""A path to something outside the project."""

from typing import NamedTuple

CALL = "()"
"""The segment for what a call gives."""
INSTANCE = ":"
"""The segment for a value that is annotated with a class."""


class Reference(NamedTuple):
    """`pathlib.Path.().exists`: names, with `CALL` and `INSTANCE` among them."""

    dotted: str
    modules: int = 0
    """How many leading segments are the path of an import."""

    @property
    def package(self) -> str:
        return self.dotted.partition(".")[0]

    @property
    def name(self) -> str:
        return self.dotted.rpartition(".")[2]

    @property
    def segments(self) -> list[str]:
        return self.dotted.split(".")

    @property
    def owner(self) -> "Reference":
        """All but the last segment."""
        return self.prefix(self.dotted.count("."))

    @property
    def passes_instance(self) -> bool:
        """Whether the path goes through an object that the code made or was given."""
        return CALL in self.dotted or INSTANCE in self.dotted

    def child(self, name: str) -> "Reference":
        return Reference(f"{self.dotted}.{name}", self.modules)

    def prefix(self, length: int) -> "Reference":
        return Reference(".".join(self.segments[:length]), min(self.modules, length))
