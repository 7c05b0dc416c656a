"""The TOML files that list dependencies: `pyproject.toml`, `uv.toml`, `pixi.toml` and `Pipfile`."""

from collections.abc import Callable, Iterator
from typing import Any

from kcheck.settings.declarations.model import Origin, Role, Search, Versions, beside
from kcheck.settings.declarations.requirements import read_requirements, read_requirements_file
from kcheck.settings.declarations.versions import conda_versions, poetry_versions
from kcheck.settings.text import parse_toml

Table = dict[str, Any]


def read_pyproject(search: Search, origin: Origin) -> None:
    table = _load(search, origin, "dynamic")
    project, tool = table.get("project", {}), table.get("tool", {})
    read_requirements(search, project.get("dependencies", ()), origin)
    for groups in (
        project.get("optional-dependencies", {}),
        table.get("dependency-groups", {}),
        tool.get("pdm", {}).get("dev-dependencies", {}),
    ):
        for name, texts in groups.items():
            read_requirements(search, texts, origin.in_extra(name))
    overrides = tool.get("pdm", {}).get("resolution", {}).get("overrides", {})
    _read_table(search, overrides, origin.acting_as(Role.OVERRIDE), poetry_versions)
    _read_dynamic(search, tool.get("setuptools", {}).get("dynamic", {}), origin)
    _read_uv(search, tool.get("uv", {}), origin)
    _read_poetry(search, tool.get("poetry", {}), origin)
    _read_pixi(search, tool.get("pixi", {}), origin)


def read_uv_toml(search: Search, origin: Origin) -> None:
    _read_uv(search, _load(search, origin), origin)


def read_pixi_toml(search: Search, origin: Origin) -> None:
    _read_pixi(search, _load(search, origin), origin)


def read_pipfile(search: Search, origin: Origin) -> None:
    table = _load(search, origin)
    _read_table(search, table.get("packages", {}), origin, poetry_versions)
    _read_table(search, table.get("dev-packages", {}), origin.in_extra("dev"), poetry_versions)


def _load(search: Search, origin: Origin, *other_words: str) -> Table:
    text = search.text(origin.path)
    wanted = search.is_mentioned(text) or any(word in text for word in other_words)
    return parse_toml(text) if wanted else {}


def _read_dynamic(search: Search, dynamic: Table, origin: Origin) -> None:
    extras = dynamic.get("optional-dependencies", {})
    entries = [(origin.in_extra(name), entry) for name, entry in extras.items()]
    for where, entry in [(origin, dynamic.get("dependencies", {})), *entries]:
        for name in _listed(entry.get("file", [])):
            read_requirements_file(search, where._replace(path=beside(origin.path, name)))


def _read_uv(search: Search, uv: Table, origin: Origin) -> None:
    for key, where in (
        ("override-dependencies", origin.acting_as(Role.OVERRIDE)),
        ("constraint-dependencies", origin.acting_as(Role.CONSTRAINT)),
        ("dev-dependencies", origin.in_extra("dev")),
    ):
        read_requirements(search, uv.get(key, ()), where)
    for name, sources in uv.get("sources", {}).items():
        if search.is_named(name) and any("index" not in source for source in _listed(sources)):
            search.add(None, origin)


def _read_poetry(search: Search, poetry: Table, origin: Origin) -> None:
    for name, value in poetry.get("dependencies", {}).items():
        is_optional = isinstance(value, dict) and value.get("optional")
        where = origin.in_extra(name) if is_optional else origin
        _read_table(search, {name: value}, where, poetry_versions)
    groups = {
        name: group.get("dependencies", {}) for name, group in poetry.get("group", {}).items()
    }
    for name, group in {"dev": poetry.get("dev-dependencies", {}), **groups}.items():
        _read_table(search, group, origin.in_extra(name), poetry_versions)


def _read_pixi(search: Search, pixi: Table, origin: Origin) -> None:
    features = [(origin.in_extra(name), table) for name, table in pixi.get("feature", {}).items()]
    for where, feature in [(origin, pixi), *features]:
        for place, table in _platforms(feature, where):
            _read_table(search, table.get("dependencies", {}), place, conda_versions)
            _read_table(search, table.get("pypi-dependencies", {}), place, conda_versions)
        overrides = feature.get("pypi-options", {}).get("dependency-overrides", {})
        _read_table(search, overrides, where.acting_as(Role.OVERRIDE), conda_versions)


def _platforms(feature: Table, origin: Origin) -> Iterator[tuple[Origin, Table]]:
    yield origin, feature
    for platform, table in feature.get("target", {}).items():
        yield origin.in_extra(f"{origin.extra}:{platform}"), table


def _read_table(
    search: Search, table: Table, origin: Origin, translate: Callable[[str], Versions | None]
) -> None:
    """A table from names to ranges. A range may be a table with a `version`, or a list of those."""
    for name in filter(search.is_named, table):
        texts = [
            one.get("version") if isinstance(one, dict) else one for one in _listed(table[name])
        ]
        ranges = [translate(text) if isinstance(text, str) else None for text in texts]
        readable = tuple(specifier for versions in ranges for specifier in versions or ())
        search.add(None if None in ranges else readable, origin)


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]
