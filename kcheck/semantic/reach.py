"""Which files matter, judged without parsing them."""

import os
import re
from collections.abc import Iterable, Sequence
from functools import lru_cache

from kcheck.source.files import Source, Sources
from kcheck.source.skimming import code_of, import_lines, once

_IMPORT = re.compile(rb"import(?=([\s\\]*\((?:[^)#]|#[^\r\n]*)*|(?:\\\s*|.)*))")
_BARE_RELATIVE = re.compile(rb"\.[\s\\]*import")
_GLOBAL = re.compile(r"(?m)(?:\b(?:def|class)\s+|^(?=\w+\s*[:=]))(?!__)(\w+)")
"""The name of each function or class at any depth, and of each variable that is plainly global."""
_DEFINITION = re.compile(r"(?m)^((?:def|class)\s+\w+).*(?:\n(?![\w@\f]).*)*")
"""One at the top level, with all that is surely within it, which no package can pass on."""
_PASSES_ALL_ON = re.compile(r"import[\s\\]*\*|__getattr__")
_FEW_NAMES = 50
_FEW_STEMS = 6
"""To search a file for more takes longer than to find its imports."""
_FILES_REMEMBERED = 128
_ALIAS, _WORD = re.compile(r"(\w+)\s+as\s+(\w+)"), re.compile(r"\w+")
_DECORATOR = re.compile(rb"(?:^|[\r\n])[ \t\f]*@[\s\\(]*(\w+)")
_ORDINARY_DECORATORS = re.compile(
    rb"(?:static|class|abstract)method|(?:cached_)?property|(?:lru_)?cache|wraps|contextmanager"
    rb"|dataclass(?:es)?|overload|override|abc|contextlib|functools|typing|pytest|unittest|torch"
)


def may_hold_kernels(source: Source, words: Iterable[str]) -> bool:
    """Whether a file has one of the words, or a decorator that another module may have got from a
    DSL under any name.
    """
    data = source.data
    if any(word.encode() in data for word in words):
        return True
    return b"@" in data and not all(map(_ORDINARY_DECORATORS.fullmatch, _DECORATOR.findall(data)))


def _stem(path: str) -> str:
    stem = os.path.splitext(path)[0]
    return os.path.dirname(stem) if os.path.basename(stem) == "__init__" else stem


@lru_cache(_FILES_REMEMBERED)
def _around_imports(data: bytes) -> bytes:
    """The lines of every import statement, among others. Far quicker than `import_lines`."""
    found = []
    for match in _IMPORT.finditer(data):
        start = data.rfind(b"\n", 0, match.start())
        while start > 0 and data.endswith((b"\\", b"\\\r"), 0, start):
            start = data.rfind(b"\n", 0, start)
        found.append(data[start + 1 : match.end(1)])
    return b"\n".join(found)


def _importing(stems: set[str], candidates: Sequence[str], sources: Sources) -> list[str]:
    names = sorted({os.fsencode(os.path.basename(stem)) for stem in stems})
    last_part = re.compile(rb"(?:%b)(?![\w.])" % b"|".join(map(re.escape, names)))
    folders = tuple(stem + os.sep for stem in stems)

    def may_import(path: str, data: bytes) -> bool:
        is_named = len(names) > _FEW_STEMS or any(name in data for name in names)
        if is_named and last_part.search(_around_imports(data)):
            return True
        # Only a relative import reaches a package without naming it.
        return path.startswith(folders) and bool(_BARE_RELATIVE.search(data))

    def imports(path: str) -> bool:
        source = may_import(path, sources.data(path) or b"") and sources.read(path)
        wanted = _imported_stems(source) if source else ()
        return any(stem.endswith(wanted) for stem in stems)

    return list(filter(imports, candidates)) if stems else []


@once
def _imported_stems(source: Source) -> tuple[str, ...]:
    """How the path of each module that a file may import ends."""
    found: list[str] = []
    for level, module, names in import_lines(source):
        base = os.sep
        if level:
            base = source.path
            for _ in range(level):
                base = os.path.dirname(base)
        parent = os.path.join(base, *module.split(".")).rstrip(os.sep)
        found += parent, *(f"{parent}{os.sep}{name}" if parent else name for name in names)
    return tuple(found)


def imported_by(importer: Source, candidates: Iterable[Source]) -> list[Source]:
    """The candidates that a file imports, directly or through others of them."""
    left = {_stem(source.path): source for source in candidates if source.path != importer.path}
    reached = [importer]
    for source in reached:
        wanted = _imported_stems(source)
        reached += [left.pop(stem) for stem in list(left) if stem.endswith(wanted)]
    return reached[1:]


def importers(paths: Iterable[str], candidates: Sequence[str], sources: Sources) -> list[str]:
    """The candidates that import one of `paths`, directly or through its packages' re-exports."""
    stems = {_stem(path) for path in paths}
    stems.update(_stem(package.path) for package in _relays(stems, sources))
    return _importing(stems, candidates, sources)


def users(paths: Sequence[str], candidates: Sequence[str], sources: Sources) -> list[str]:
    """The `importers` that may use what `paths` define. One that imports only a package, which
    offers much else, has to name some of what the package passes on."""
    if not candidates:
        return []
    modules = {_stem(path) for path in paths if os.path.basename(path) != "__init__.py"}
    found = set(_importing(modules, candidates, sources))
    names: set[str] = set()
    for source in filter(None, map(sources.read, paths)):
        names.update(
            _GLOBAL.findall(_DEFINITION.sub(r"\1", code_of(source))),
            [os.path.basename(_stem(source.path))],
        )
    stems = {_stem(path) for path in paths}
    relays = _relays(stems, sources)
    if stems == modules and not any(_PASSES_ALL_ON.search(code_of(each)) for each in relays):
        names &= {word for package in relays for word in _WORD.findall(code_of(package))}
    for package in relays:
        stems.add(_stem(package.path))
        names.update(alias for name, alias in _ALIAS.findall(code_of(package)) if name in names)
    others = [candidate for candidate in candidates if candidate not in found]
    if len(names) <= _FEW_NAMES:  # Else it is quicker to read a file's imports.
        others = _mentioning_any(names, others, sources)
    for path in _importing(stems - modules, others, sources):
        if (user := sources.read(path)) and not names.isdisjoint(_WORD.findall(code_of(user))):
            found.add(path)
    return [candidate for candidate in candidates if candidate in found]


def _mentioning_any(names: set[str], paths: Sequence[str], sources: Sources) -> list[str]:
    """Every file is searched only for the names that hold no other."""
    roots = [n.encode() for n in names if not any(other in n for other in names - {n})]
    near = [path for path in paths if any(root in (sources.data(path) or b"") for root in roots)]
    found = {path for name in names for path in mentioning(name, near, sources)}
    return [path for path in near if path in found]


def _relays(stems: set[str], sources: Sources) -> list[Source]:
    """The `__init__.py` files above some modules that import them, or import one that does."""
    stems, found, asked = set(stems), [], set[tuple[str, int]]()
    for stem in sorted(stems):
        folder = os.path.dirname(stem)
        while package := sources.read(os.path.join(folder, "__init__.py")):
            is_new = folder not in stems and (folder, len(stems)) not in asked
            asked.add((folder, len(stems)))
            if is_new and _importing(stems, [package.path], sources):
                stems.add(folder)
                found.append(package)
            if folder == os.path.dirname(folder):
                break
            folder = os.path.dirname(folder)
    return found


def mentioning(word: str, paths: Iterable[str], sources: Sources) -> tuple[str, ...]:
    """The files whose text holds a word anywhere."""
    wanted = word.encode()
    whole = re.compile(rb"%b(?!\w)(?<!\w%b)" % (wanted, wanted))
    texts = ((path, sources.data(path) or b"") for path in paths)
    return tuple(path for path, data in texts if wanted in data and whole.search(data))
