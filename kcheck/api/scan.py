"""Finds, from the text alone, the few places where a use of a DSL may be wrong.

A clean file has next to none, so its tree is hardly looked at. Scopes, comments and strings are
ignored here: that only adds suspects, which the tree then clears.
"""

import ast
import os
import re
from collections.abc import Iterator, Mapping
from functools import cache

from kcheck.api.reference import CALL, INSTANCE, Absent, Found, Reference, follow
from kcheck.api.scopes import Scopes, assigned_value
from kcheck.api.sites import Site, offsets, sites_at
from kcheck.api.table import table
from kcheck.api.uses import imported_names
from kcheck.api.words import accepted_keywords
from kcheck.project.modules import Module
from kcheck.project.project import Package

Releases = Mapping[str, tuple[str, ...]]
"""For each dialect, the releases to check against."""

_ONLY_NAMES = bytes(c if chr(c).isalnum() or c in b"_." or c > 127 else 32 for c in range(256))
_KEYWORD = re.compile(r"(?<![\w.])(\w+)\s*=(?!=)")
_TARGET = re.compile(r"(\w+)(?:: *[\w.]+)? *\Z")
_LONGEST_CALL = 20_000


def suspects(module: Module, scopes: Scopes, releases: Releases) -> set[int]:
    """Offsets into the module's text."""
    text = module.source.text
    tokens = set(text.encode(errors="replace").translate(_ONLY_NAMES).decode().split())
    chains: dict[str, list[str]] = {}
    for token in tokens:
        chains.setdefault(token.partition(".")[0], []).append(token)

    found: set[int] = set()
    roots = _imported_roots(module, scopes, releases, chains, found)
    dialects = {reference.dialect for references in roots.values() for reference in references}
    fresh = set(roots)
    while fresh:
        fresh = _assigned_roots(text, fresh, roots, chains, releases)
    for root, references in roots.items():
        for token in chains.get(root, ()):
            for reference in references:
                full = Reference(reference.dotted + token[len(root) :], reference.modules)
                absent, keywords = _risks(full, releases[full.dialect])
                if absent:
                    found.update(offsets(text, token))
                elif keywords is not None:
                    found.update(_calls_with_others(text, token, keywords))
    if "cute" in dialects:
        sets = [table("cute").choices("cutlass", release) for release in releases["cute"]]
        for callee, key in (("launch", "launch"), ("range", "range"), ("range_dynamic", "range")):
            if sets:
                accepted = frozenset.intersection(*(frozenset(words[key]) for words in sets))
                found.update(_calls_with_others(text, callee, accepted))
        found.update(match.start() for match in re.finditer(r"options? *=", text))
    if "tilelang" in dialects:
        found.update(offsets(text, "pass_configs"))
    return found


@cache
def _risks(reference: Reference, releases: tuple[str, ...]) -> tuple[bool, frozenset[str] | None]:
    """Whether some release lacks the name; and the keywords that need no closer look, if any do."""
    if reference.dotted.endswith("."):
        reference = Reference(reference.dotted.rstrip("."), reference.modules)
    safe = None
    for release in releases:
        found = follow(reference, release)
        if isinstance(found, Absent):
            return True, None
        if found and not found.instance:
            keywords = accepted_keywords(reference.dialect, found.entry, release)
            if keywords is not None:
                names = keywords.names
                if table(reference.dialect).choices(found.entry.name, release):
                    names = frozenset()
                safe = names if safe is None else safe & names
    return False, safe


def _imported_roots(
    module: Module,
    scopes: Scopes,
    releases: Releases,
    chains: Mapping[str, list[str]],
    found: set[int],
) -> dict[str, set[Reference]]:
    """The names that imports bind to a DSL's objects. Doubtful imports are added to `found`."""
    text = module.source.text
    roots: dict[str, set[Reference]] = {}
    for site in sites_at(module, offsets(text, "import"), statements=True):
        statement = site.node
        if not isinstance(statement, ast.Import | ast.ImportFrom):
            continue
        for use in imported_names(site, scopes):
            if _risks(use.reference, releases[use.reference.dialect])[0]:
                line = getattr(use.site.node, "lineno", statement.lineno)
                found.add(sum(map(len, module.source.lines[: line - 1])) + line - 1)
        for alias in statement.names:
            for name, reference in _bound_references(site, alias, scopes, chains):
                roots.setdefault(name, set()).add(reference)
    return roots


def _bound_references(
    site: Site, alias: ast.alias, scopes: Scopes, chains: Mapping[str, list[str]]
) -> Iterator[tuple[str, Reference]]:
    statement, project = site.node, scopes.project
    name = alias.asname or alias.name.partition(".")[0]
    package = None
    if isinstance(statement, ast.ImportFrom):
        package = project.find(site.module.folder, statement.module or "", statement.level)
    if alias.name == "*":
        other = project.load(package) if package else None
        for offered in other.bindings.keys() & chains.keys() if other else ():
            use = Site(site.module, site.module.tree).child(ast.Name(offered, ast.Load()))
            if reference := scopes.reference(use):
                yield offered, reference
    elif package is None or _may_hand_on(scopes, package, alias.name, name, site.module):
        assert isinstance(statement, ast.stmt)
        for meaning in scopes.imported(site.module, statement, alias):
            value = assigned_value(meaning) if isinstance(meaning, Site) else None
            handed_on = scopes.reference(value) if value else meaning
            if isinstance(handed_on, Reference):
                yield name, handed_on


def _may_hand_on(scopes: Scopes, package: Package, name: str, alias: str, user: Module) -> bool:
    """Whether a name taken from the project is worth parsing its module for."""
    if f"{alias}." not in user.source.text and f"{alias}(" not in user.source.text:
        return False
    project = scopes.project
    path = project.file_of(package)
    source = project.sources.read(path) if path else None
    if source is None or project.file_of(Package(os.path.join(package.stem, name))):
        return False
    definitions = (f"\ndef {name}(", f"\nclass {name}(", f"\nclass {name}:")
    return not any(definition.encode() in source.data for definition in definitions)


def _assigned_roots(
    text: str,
    fresh: set[str],
    roots: dict[str, set[Reference]],
    chains: Mapping[str, list[str]],
    releases: Releases,
) -> set[str]:
    """Add each name that is assigned, or annotated with, something rooted at a fresh root."""
    pattern = rf"[=:] ?(({'|'.join(sorted(fresh))})\b[\w.]*)(\(?)"
    added, seen = set(), set()
    for match in re.finditer(pattern, text):
        start = match.start()
        target = _TARGET.search(
            text, text.rfind("\n", max(start - 80, 0), start) + 1 or max(start - 80, 0), start
        )
        if target is None or (key := (target[1], match[0])) in seen:
            continue
        seen.add(key)
        name, chain, root = target[1], match[1], match[2]
        suffix = f".{CALL}" if match[3] else f".{INSTANCE}" * (text[start] == ":")
        if len(chains.get(name, ())) < 1 + bool(suffix):
            continue
        for reference in list(roots[root]):
            value = Reference(reference.dotted + chain[len(root) :] + suffix, reference.modules)
            if value not in roots.get(name, ()) and _leads_on(value, releases[value.dialect]):
                roots.setdefault(name, set()).add(value)
                if not suffix:
                    added.add(name)
    return added


def _leads_on(reference: Reference, releases: tuple[str, ...]) -> bool:
    """Whether anything can be said about the attributes or the arguments of this object."""
    ends = (follow(reference, release) for release in releases)
    kinds = ("module", "class", "function")
    return len(reference.segments) < 10 and any(
        isinstance(end, Found) and end.entry.kind in kinds for end in ends
    )


def _calls_with_others(text: str, callee: str, accepted: frozenset[str]) -> Iterator[int]:
    """The calls that may pass a keyword that is not accepted, or any string if none is."""
    call, parentheses = _call_patterns()
    for position in offsets(text, callee + "("):
        start = position + len(callee)
        match = call.match(text, start, start + _LONGEST_CALL)
        if match is None:
            yield position
            continue
        arguments = match[0][1:-1]
        if not accepted and ('"' in arguments or "'" in arguments):
            yield position
        elif "=" in arguments and not accepted.issuperset(_KEYWORD.findall(arguments)):
            if not accepted.issuperset(_KEYWORD.findall(parentheses.sub("", arguments))):
                yield position


@cache
def _call_patterns() -> tuple[re.Pattern[str], re.Pattern[str]]:
    """A balanced pair of parentheses; and any such pair, string or comment."""
    plain = r"""[^()"'#]*"""
    opaque = r"""#[^\n]*\n|"[^"\\\n]*(?:\\.[^"\\\n]*)*"|'[^'\\\n]*(?:\\.[^'\\\n]*)*'"""
    pair = rf"\({plain}(?:(?:{opaque}){plain})*\)"
    for _ in range(3):
        pair = rf"\({plain}(?:(?:{opaque}|{pair}){plain})*\)"
    return re.compile(pair), re.compile(f"{opaque}|{pair}")
