"""Finds, from the text alone, the few places where a use of a DSL may be wrong.

A clean file has next to none, so its tree is hardly looked at. Scopes, comments and strings are
ignored here: that only adds suspects, which the tree then clears.
"""

import ast
import os
import re
from collections.abc import Iterator, Mapping
from functools import cache
from itertools import accumulate, compress

from kcheck.api.reference import CALL, INSTANCE, Absent, Found, Reference, follow
from kcheck.api.scopes import Scopes, assigned_value
from kcheck.api.sites import Site, offsets, sites_at
from kcheck.api.table import table
from kcheck.api.tight import Tight
from kcheck.api.uses import imported_names
from kcheck.api.words import accepted_keywords
from kcheck.semantic.modules import Module
from kcheck.semantic.project import Package

Releases = Mapping[str, tuple[str, ...]]
"""For each dialect, the releases to check against."""
Roots = dict[str, set[Reference]]
"""What each name of the file may stand for."""

_ONLY_CALLS = bytes(c if chr(c).isalnum() or c in b"_.(" else 32 for c in range(256))
_KEYWORD = re.compile(r"[\s(,](\w+)[\s\\]*=(?!=)")
_VALUE = {sign: re.compile(sign + r"[\s\\(]*(\w*)([\w.]{0,200}\(?)") for sign in "=:"}
"""Matches at each sign: the first name of what follows, and the rest of its dotted name."""
_ONLY_NAMES = bytes.maketrans(b"(,;\\", b"    ")
_OPTIONS = re.compile(r"options?[\s\\]*=")
_LONGEST_CALL = 20_000
_LONGEST_CHAIN = 12
_LONGEST_ALIASING = 2


class _Words:
    """The dotted names in a text."""

    def __init__(self, text: str) -> None:
        masked = text.encode("ascii", "replace").translate(_ONLY_CALLS).decode()
        self._pieces = masked.split("(")
        self.called = [piece.rpartition(" ")[2] for piece in self._pieces]
        self.chains: dict[str, list[str]] = {}
        """By their first name, those that are called or have a dot."""
        dotted = [word for word in set(masked.replace("(", " ").split()) if "." in word]
        for word in {*dotted, *self.called}:
            if word.count(".") < _LONGEST_CHAIN:
                self.chains.setdefault(word.partition(".")[0], []).append(word)

    def calls(self, callees: Mapping[str, object]) -> Iterator[tuple[str, int]]:
        """Each call of one of these, with the offset of its parenthesis."""
        calls = enumerate(zip(self.called, accumulate(map(len, self._pieces)), strict=True))
        for earlier, (callee, length) in compress(calls, map(callees.__contains__, self.called)):
            yield callee, length + earlier


def suspects(module: Module, scopes: Scopes, releases: Releases) -> set[int]:
    """Offsets into the module's text."""
    tight = Tight(module.source.text)
    words = _Words(tight.text)
    found: set[int] = set()
    roots: Roots = {}
    dialects: set[str] = set()
    for site in sites_at(module, offsets(module.source.text, "import"), statements=True):
        if isinstance(site.node, (ast.Import, ast.ImportFrom)):
            for use in imported_names(site, scopes):
                dialects.add(use.reference.dialect)
                if _risks(use.reference, use.first, releases[use.reference.dialect])[0]:
                    line = getattr(use.site.node, "lineno", site.node.lineno)
                    found.add(sum(map(len, module.source.lines[: line - 1])) + line - 1)
            for name, reference in _imported(site, site.node, scopes, words):
                dialects.add(reference.dialect)
                roots.setdefault(name, set()).add(reference)
    if dialects:
        _add_assigned(tight.text, roots, words, releases)
        found.update(map(tight.original, _uses(tight.text, words, roots, dialects, releases)))
    return found


def _uses(
    text: str, words: _Words, roots: Roots, dialects: set[str], releases: Releases
) -> set[int]:
    found: set[int] = set()
    callees: dict[str, frozenset[str]] = {}
    for root, references in roots.items():
        for chain in words.chains.get(root, ()):
            for reference in references:
                full = Reference(
                    reference.dotted + chain[len(root) :].rstrip("."), reference.modules
                )
                absent, keywords = _risks(full, len(reference.segments), releases[full.dialect])
                if absent:
                    found.update(start + len(chain) - 1 for start in offsets(text, chain))
                if keywords is not None:
                    callees[chain] = keywords & callees.get(chain, keywords)
    if "cute" in dialects and releases["cute"]:
        for callee in set(words.called):
            last = callee.rpartition(".")[2].removesuffix("_dynamic")
            if last in ("launch", "range"):
                callees[callee] = _special_keywords(last, releases["cute"])
        found.update(match.start() for match in _OPTIONS.finditer(text))
    if "tilelang" in dialects:
        found.update(offsets(text, "pass_configs"))
    for callee, position in words.calls(callees):
        if _passes_others(text, position, callees[callee]):
            found.add(position)
    return found


@cache
def _risks(
    reference: Reference, first: int, releases: tuple[str, ...]
) -> tuple[bool, frozenset[str] | None]:
    """Whether some release lacks a segment from `first` on; and, if a call's arguments can be
    wrong, the keywords that surely are not.
    """
    absent, safe = False, None
    for release in releases:
        found = follow(reference, release)
        if isinstance(found, Absent):
            absent |= found.position >= first
        elif found and not found.instance:
            keywords = accepted_keywords(reference.dialect, found.entry, release)
            if table(reference.dialect).choices(found.entry.name, release):
                safe = frozenset[str]()
            elif keywords is not None:
                safe = keywords.names if safe is None else safe & keywords.names
    return absent, safe


@cache
def _special_keywords(callee: str, releases: tuple[str, ...]) -> frozenset[str]:
    sets = [table("cute").choices("cutlass", release)[callee] for release in releases]
    return frozenset(set.intersection(*sets))


def _imported(
    site: Site, statement: ast.Import | ast.ImportFrom, scopes: Scopes, words: _Words
) -> Iterator[tuple[str, Reference]]:
    """The names that a statement binds to a DSL's objects, directly or through the project."""
    module, project = site.module, scopes.project
    package = None
    if isinstance(statement, ast.ImportFrom):
        package = project.find(module.folder, statement.module or "", statement.level)
    for alias in statement.names:
        name = alias.asname or alias.name.partition(".")[0]
        if name == "*":
            other = project.load(package) if package else None
            for offered in other.bindings.keys() & words.chains.keys() if other else ():
                use = Site(module, module.tree).child(ast.Name(offered, ast.Load()))
                if reference := scopes.reference(use):
                    yield offered, reference
        elif package is None:
            source = getattr(statement, "module", None) or alias.name
            if source.startswith(("cutlass", "tilelang")):
                meanings = scopes.imported(module, statement, alias)
                yield from ((name, m) for m in meanings if isinstance(m, Reference))
        elif name in words.chains and _may_hand_on(scopes, package, alias.name):
            for meaning in scopes.imported(module, statement, alias):
                value = assigned_value(meaning) if isinstance(meaning, Site) else None
                handed_on = scopes.reference(value) if value else meaning
                if isinstance(handed_on, Reference):
                    yield name, handed_on


def _may_hand_on(scopes: Scopes, package: Package, name: str) -> bool:
    """Whether a name taken from the project is worth parsing its module for."""
    project = scopes.project
    path = project.file_of(package)
    source = project.sources.read(path) if path else None
    definitions = (f"\ndef {name}(", f"\nclass {name}(", f"\nclass {name}:")
    if source is None or any(definition.encode() in source.data for definition in definitions):
        return False
    return not project.file_of(Package(os.path.join(package.stem, name)))


def _add_assigned(text: str, roots: Roots, words: _Words, releases: Releases) -> None:
    """Add each name that is assigned, or annotated with, something that starts at a root."""
    bindings = [(sign, text.split(sign), _VALUE[sign].findall(text)) for sign in "=:"]
    fresh = dict(roots)
    for _ in range(_LONGEST_ALIASING):
        aliases: Roots = {}
        for sign, targets, values in bindings:
            meant = {v: _meanings(sign, v, fresh, releases) for v in set(values) if v[0] in fresh}
            pairs = zip(targets, values, strict=False)
            for target, value in compress(pairs, map(meant.get, values)):
                if (name := _last_word(target)) and name in words.chains:
                    aliases.setdefault(name, set()).update(meant[value])
        for name, references in aliases.items():
            roots.setdefault(name, set()).update(references)
        if not (fresh := aliases):
            return


def _meanings(
    sign: str, value: tuple[str, str], roots: Roots, releases: Releases
) -> list[Reference]:
    """What a name stands for that is bound to a dotted name, or to a call of one."""
    root, rest = value
    step = f".{CALL}" if rest[-1:] == "(" else f".{INSTANCE}" if sign == ":" else ""
    found = (Reference(r.dotted + rest.rstrip("(") + step, r.modules) for r in roots[root])
    return [meaning for meaning in found if _leads_on(meaning, releases[meaning.dialect])]


def _last_word(text: str) -> str:
    return "".join(text[-80:].encode(errors="ignore").translate(_ONLY_NAMES).decode().split()[-1:])


@cache
def _leads_on(reference: Reference, releases: tuple[str, ...]) -> bool:
    """Whether anything can be said about the attributes or the arguments of this object."""
    ends = (follow(reference, release) for release in releases)
    kinds = ("module", "class", "function")
    return any(isinstance(end, Found) and end.entry.kind in kinds for end in ends)


def _passes_others(text: str, start: int, accepted: frozenset[str]) -> bool:
    """Whether a call may pass a keyword that is not accepted, or any string if none is."""
    call, nested = _call_patterns()
    match = call.match(text, start, start + _LONGEST_CALL)
    if match is None:
        return True
    arguments = match[0]
    if not accepted and ('"' in arguments or "'" in arguments):
        return True
    if "=" not in arguments or accepted.issuperset(_KEYWORD.findall(arguments)):
        return False
    return not accepted.issuperset(_KEYWORD.findall(" " + nested.sub(" ", arguments[1:-1])))


@cache
def _call_patterns() -> tuple[re.Pattern[str], re.Pattern[str]]:
    """A balanced pair of parentheses; and any such pair, string or comment."""
    plain = r"""[^()"'#]*"""
    opaque = r"""#[^\n]*\n|"[^"\\\n]*(?:\\.[^"\\\n]*)*"|'[^'\\\n]*(?:\\.[^'\\\n]*)*'"""
    pair = rf"\({plain}(?:(?:{opaque}){plain})*\)"
    for _ in range(3):
        pair = rf"\({plain}(?:(?:{opaque}|{pair}){plain})*\)"
    return re.compile(pair), re.compile(f"{opaque}|{pair}")
