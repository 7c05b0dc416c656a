"""Finding the kernels that were made before the guard was watching."""

import builtins
import gc
from collections.abc import Iterator
from types import FunctionType

from kcheck.guard import snapshots


def instances(kind: type) -> list[object]:
    """The live functions, or instances of a class written in Python. Runs none of their code."""
    # Not `gc.get_objects()`: it also gives tuples that other threads are still building, and
    # building fails with a SystemError while someone else holds one.
    marks = [vars(builtins)] if kind is FunctionType else list(_family(kind))
    found = [each for each in gc.get_referrers(*marks) if issubclass(type(each), kind)]
    if gc.get_freeze_count():
        # Servers freeze the heap after start-up, which hides it from `gc`.
        found += [each for each in _named() if issubclass(type(each), kind)]
    return found


def _family(kind: type) -> Iterator[type]:
    yield kind
    subclasses: list[type] = type.__subclasses__(kind)
    for subclass in subclasses:
        yield from _family(subclass)


def _named() -> list[object]:
    """What modules and their classes hold, and what those objects hold in turn."""
    modules = [each for each in snapshots.namespaces() if snapshots.newest(each["__file__"])]
    named = _once(gc.get_referents(*modules))
    classes = [each for each in named if issubclass(type(each), type)]
    named += [member for owner in classes for member in list(vars(owner).values())]
    held = _once(gc.get_referents(*named))
    return _once([*named, *held, *gc.get_referents(*(each for each in held if type(each) is dict))])


def _once(objects: list[object]) -> list[object]:
    """Every function holds its module's globals, so without this the search is quadratic."""
    return list({id(each): each for each in objects}.values())
