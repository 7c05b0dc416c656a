"""From the declarations in one folder to the versions that an installer could choose."""

from collections.abc import Iterator, Sequence
from itertools import product

from kcheck.diagnostics.render.report import shown_path
from kcheck.settings.declarations.model import Declaration, Role
from kcheck.settings.errors import UsageError
from kcheck.settings.targets import Choice, choose, either

_PYTHONS = ("3.10", "3.11", "3.12", "3.13", "3.14")
_PLATFORMS = (
    ("linux", "Linux", "posix", "x86_64"),
    ("linux", "Linux", "posix", "aarch64"),
    ("win32", "Windows", "nt", "AMD64"),
    ("darwin", "Darwin", "posix", "arm64"),
)


def resolve(dialect: str, declarations: Sequence[Declaration]) -> Choice | None:
    """What is installed together is intersected, and what is installed apart is united."""
    versioned = [one for one in declarations if any(one.versions)]
    choices = [
        choice
        for installation in _installations(versioned)
        for together in _by_environment(installation)
        for choice in _intersection(dialect, together) or _conflict(dialect, together)
    ]
    return either(choices) if choices else None


def _installations(declarations: Sequence[Declaration]) -> list[list[Declaration]]:
    def having(role: Role, extra: str | None = None) -> list[Declaration]:
        return [one for one in declarations if one.origin[1:] == (role, extra)]

    if locked := having(Role.LOCK):
        return [[one] for one in locked]
    constraints = having(Role.CONSTRAINT)
    # An extra that pins a release does not narrow what the main dependencies allow.
    if main := having(Role.OVERRIDE) or having(Role.REQUIREMENT):
        return [main + constraints]
    extras = dict.fromkeys(one.origin.extra for one in declarations if one.origin.extra)
    return [
        (having(Role.OVERRIDE, extra) or having(Role.REQUIREMENT, extra))
        + having(Role.CONSTRAINT, extra)
        + constraints
        for extra in extras or [""]
    ]


def _by_environment(declarations: list[Declaration]) -> list[list[Declaration]]:
    """The declarations that apply together, on each platform and Python that markers tell apart."""
    if not any(one.marker for one in declarations):
        return [declarations] if declarations else []
    groups: list[list[Declaration]] = []
    for environment in _environments():
        group = [one for one in declarations if _applies(one, environment)]
        if group and group not in groups:
            groups.append(group)
    return groups or [[one] for one in declarations]


def _environments() -> Iterator[dict[str, str]]:
    keys = ("sys_platform", "platform_system", "os_name", "platform_machine")
    for python, platform in product(_PYTHONS, _PLATFORMS):
        version = {"python_version": python, "python_full_version": f"{python}.0"}
        yield {**version, **dict(zip(keys, platform, strict=True))}


def _applies(declaration: Declaration, environment: dict[str, str]) -> bool:
    try:
        return declaration.marker is None or declaration.marker.evaluate(environment)
    except (ValueError, KeyError):
        return True


def _intersection(dialect: str, together: list[Declaration], remark: str = "") -> list[Choice]:
    choices = []
    for specifiers in product(*(one.versions for one in together)):
        clauses = sorted({*",".join(specifiers).split(",")} - {""}, key=_lower_bounds_first)
        pins = [clause for clause in clauses if clause.startswith("==") and "*" not in clause]
        deciding = [one for one in together if not pins or pins[0] in ",".join(one.versions)]
        files = " and ".join(dict.fromkeys(shown_path(one.origin.path) for one in deciding))
        reason = f"{'pinned' if pins else 'required'} in {files}{remark}"
        try:
            choice = choose(dialect, ",".join(clauses), reason)
        except UsageError:
            continue
        choices.append(choice._replace(specifier=pins[0]) if pins else choice)
    return choices


def _conflict(dialect: str, together: list[Declaration]) -> list[Choice]:
    """No version satisfies them all, so they cannot be meant for one environment."""
    return [choice for one in together for choice in _intersection(dialect, [one], " alone")]


def _lower_bounds_first(clause: str) -> tuple[int, str]:
    return ">~=!<".find(clause[0]), clause
