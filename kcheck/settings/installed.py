"""The DSL versions that are installed. Nothing is imported."""

import os
import re
import sys
from collections.abc import Iterable
from contextlib import suppress

from kcheck.dialects.registry import DISTRIBUTIONS
from kcheck.settings.declarations.model import names_in
from kcheck.settings.errors import UsageError
from kcheck.settings.targets import Choice, choose


def installed(dialect: str, folders: Iterable[str]) -> Choice | None:
    """The release whose metadata comes first in `folders`.

    It goes by the name of the `.dist-info` folder: `importlib.metadata` is slow to load.
    """
    name = DISTRIBUTIONS[dialect].replace("-", "[-_.]")
    metadata = re.compile(rf"(?i){name}-(\d[^-]*)(-py.*)?\.(dist|egg)-info")
    for folder in folders:
        for match in filter(None, map(metadata.fullmatch, names_in(folder))):
            with suppress(UsageError):
                return choose(dialect, f"=={match[1]}", "installed")
    return None


def site_folders(environment: str) -> list[str]:
    """Where a virtual environment keeps its packages."""
    lib = os.path.join(environment, "lib")
    folders = [os.path.join(lib, name, "site-packages") for name in names_in(lib)]
    return [*folders, os.path.join(environment, "Lib", "site-packages")] if folders else []


def own_folders() -> list[str]:
    """Where this process finds packages, then where the activated environment does."""
    active = filter(None, map(os.environ.get, ("VIRTUAL_ENV", "CONDA_PREFIX")))
    return [*filter(None, sys.path), *(path for root in active for path in site_folders(root))]
