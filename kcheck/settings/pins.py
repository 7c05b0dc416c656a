"""The DSL versions that a project pins or requires, and those that are installed.

Nothing is imported or run. A file that cannot be understood names no version: it is not ours.
"""

import os
import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress

from kcheck.diagnostics.render.report import shown_path
from kcheck.releases import DISTRIBUTIONS
from kcheck.settings.errors import UsageError
from kcheck.settings.targets import Choice, choose, either
from kcheck.settings.text import parse_toml, read_text

_LOCK_FILE = r"(uv|poetry|pdm|Pipfile)\.lock|pylock(\.[^.]+)?\.toml"
_MAIN_FILE = r"setup\.(cfg|py)|(requirements|constraints)\.(txt|in)|environment\.ya?ml"
_SIDE_FILE = r".*(requirements|constraints).*\.(txt|in)"
_CLAUSE = r"(?:[=!~<>]=|[<>]) *\d[\w.*+!]*"
_SPECIFIER = rf" *(?:\[[^]]*\])? *\(? *({_CLAUSE}(?: *, *{_CLAUSE})*)"

_Found = tuple[str, str]
"""A specifier, and the file that holds it."""


def _spelling(dialect: str) -> str:
    return DISTRIBUTIONS[dialect].replace("-", "[-_.]")


def declared(folder: str, dialect: str) -> Choice | None:
    """What the files in one folder ask for: a pin if there is one, or else a range."""
    tiers = [
        choices for tier in _declarations(folder, dialect) if (choices := _read(tier, dialect))
    ]
    if not tiers:
        return None
    # An extra that pins a release does not narrow what the main dependencies allow.
    return either(tiers[0])


def _read(tier: Iterable[_Found], dialect: str) -> list[Choice]:
    pins: list[Choice] = []
    ranges: list[Choice] = []
    for specifier, path in tier:
        exact = re.fullmatch(r"==[^,*]*", specifier)
        with suppress(UsageError):
            reason = f"{'pinned' if exact else 'required'} in {shown_path(path)}"
            (pins if exact else ranges).append(choose(dialect, specifier, reason))
    return pins or ranges


def _declarations(folder: str, dialect: str) -> list[list[_Found]]:
    """By falling authority: lock files, main dependencies, and extras or the like."""
    package = _spelling(dialect)
    locked: list[_Found] = []
    main: list[_Found] = []
    side: list[_Found] = []
    for name in _names(folder):
        path = os.path.join(folder, name)
        if name == "pyproject.toml":
            required, optional = _pyproject(_text(path, package), package)
            main += [(specifier, path) for specifier in required]
            side += [(specifier, path) for specifier in optional]
        elif name == "requirements":
            for inner in _names(path):
                if inner.endswith((".txt", ".in")):
                    side += _listed(os.path.join(path, inner), package)
        elif name.endswith((".py", ".ipynb")) and name != "setup.py":
            continue
        elif re.fullmatch(_LOCK_FILE, name):
            entry = rf'(?i)(?:^|\n)name = "{package}"\nversion = "([^"]+)"'
            pipfile = rf'(?i)"{package}": *\{{[^}}]*"version": *"==([^"]+)"'
            versions = re.findall(pipfile if "Pipfile" in name else entry, _text(path, package))
            locked += [(f"=={version}", path) for version in versions]
        elif re.fullmatch(_MAIN_FILE, name):
            main += _listed(path, package)
        elif re.fullmatch(_SIDE_FILE, name):
            side += _listed(path, package)
    return [locked, main, side]


def _names(folder: str) -> list[str]:
    try:
        return sorted(os.listdir(folder))
    except OSError:
        return []


def _text(path: str, package: str) -> str:
    """The file's text, or none if it does not mention the package."""
    text = read_text(path) or ""
    return text if re.search(package, text, re.IGNORECASE) else ""


def _specifiers(text: str, package: str) -> list[str]:
    return re.findall(rf"(?i)(?<![\w./-]){package}{_SPECIFIER}", text)


def _listed(path: str, package: str) -> list[_Found]:
    text = re.sub(r"(?m)(^|\s)#.*", "", _text(path, package))
    if path.endswith(".py"):
        text = "\n".join(re.findall(rf"""(?i)["']({package}[^"'\n]*)""", text))
    elif path.endswith((".yml", ".yaml")):
        text = re.sub(rf"({package})=(\d[\d.]*\d)", r"\1==\2.*", text)
    return [(specifier, path) for specifier in _specifiers(text, package)]


def _pyproject(text: str, package: str) -> tuple[list[str], list[str]]:
    if not text:
        return [], []
    try:
        table = parse_toml(text)
        project, poetry = table.get("project", {}), table.get("tool", {}).get("poetry", {})
        required = _specifiers("\n".join(project.get("dependencies", ())), package)
        required += _poetry(poetry.get("dependencies", {}), package)
        groups = [*project.get("optional-dependencies", {}).values()]
        groups += table.get("dependency-groups", {}).values()
        lines = [line for group in groups for line in group if isinstance(line, str)]
        optional = _specifiers("\n".join(lines), package)
        for group in poetry.get("group", {}).values():
            optional += _poetry(group.get("dependencies", {}), package)
    except (ValueError, AttributeError, TypeError):
        return [], []
    return required, optional


def _poetry(dependencies: dict[str, object], package: str) -> Iterator[str]:
    for name, value in dependencies.items():
        version = value.get("version") if isinstance(value, dict) else value
        if not re.fullmatch(package, name, re.IGNORECASE) or not isinstance(version, str):
            continue
        if loose := re.fullmatch(r"([~^])(\d+)(\.\d+)?[\w.]*", version):
            same_minor = loose[1] == "~" or loose[2] == "0"
            yield f">={version[1:]},=={loose[2]}{(loose[3] or '') if same_minor else ''}.*"
        elif version != "*":
            yield f"=={version}" if version[:1].isdigit() else version


def installed(dialect: str, folders: Iterable[str]) -> Choice | None:
    """The release whose metadata comes first in `folders`.

    It goes by the name of the `.dist-info` folder: `importlib.metadata` is slow to load.
    """
    metadata = re.compile(rf"(?i){_spelling(dialect)}-(\d[^-]*)(-py.*)?\.(dist|egg)-info")
    for folder in folders:
        for match in filter(None, map(metadata.fullmatch, _names(folder))):
            with suppress(UsageError):
                return choose(dialect, f"=={match[1]}", "installed")
    return None


def site_folders(environment: str) -> list[str]:
    """Where a virtual environment keeps its packages."""
    lib = os.path.join(environment, "lib")
    folders = [os.path.join(lib, name, "site-packages") for name in _names(lib)]
    return [*folders, os.path.join(environment, "Lib", "site-packages")] if folders else []


def own_folders() -> list[str]:
    """Where this process finds packages, then where the activated environment does."""
    active = filter(None, map(os.environ.get, ("VIRTUAL_ENV", "CONDA_PREFIX")))
    return [*filter(None, sys.path), *(path for root in active for path in site_folders(root))]
