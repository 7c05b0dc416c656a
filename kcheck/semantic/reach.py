"""Which files matter, judged from their text alone so that the rest need not be parsed."""

import os
import re
from collections.abc import Iterable, Sequence
from typing import Protocol

from kcheck.source.files import Source, Sources

# A file that names neither DSL can still get `cute` or `T` from a module of its project.
_KERNEL_WORDS = re.compile(rb"@[\w. \t]*(?:jit|kernel|prim_func|macro)\b")
_IMPORT = re.compile(
    r"[\s\\\ufeff]*(?:from\b[\s\\]*([. ]*)([\w.]*)[\s\\]+)?import\b[ \t]*"
    r"(\((?:[^)#]|#[^\n]*\n)*\)|(?:[^\n#;\\]|\\\n)*)",
)
_NEXT_FRONTEND = re.compile(rb"(?m)^[^#\n]*(?:compile\s*\[[^]]*FrontendNext|\.enable_pyir\s*\()")
_COMMENT = re.compile(r"#[^\n]*")


class _Decorators(Protocol):
    @property
    def jit_decorators(self) -> tuple[str, ...]: ...

    @property
    def kernel_decorators(self) -> tuple[str, ...]: ...


def may_hold_kernels(source: Source, options: _Decorators) -> bool:
    data = source.data
    if b"cutlass" in data or b"tilelang" in data or b"cute." in data or _KERNEL_WORDS.search(data):
        return True
    own = (*options.jit_decorators, *options.kernel_decorators)
    return any(name.rpartition(".")[2].encode() in data for name in own)


def selects_next_frontend(source: Source) -> bool:
    data = source.data
    named = b"FrontendNext" in data or b"enable_pyir" in data
    return named and bool(_NEXT_FRONTEND.search(data))


def import_lines(source: Source) -> Iterable[tuple[int, str, list[str]]]:
    """Each import, at any depth, as (leading dots, module, names taken from it)."""
    text = source.data.decode(errors="replace").replace("\r\n", "\n").replace("\r", "\n")
    position = text.find("import")
    while position >= 0:
        start = text.rfind("\n", 0, position) + 1
        while start > 1 and text[start - 2] == "\\":
            start = text.rfind("\n", 0, start - 1) + 1
        before = text[start:position]
        start += max(before.rfind(";"), before.rfind(":")) + 1
        if "#" not in before and (match := _IMPORT.match(text, start)):
            dots, module, listed = match.groups()
            entries = _COMMENT.sub("", listed).strip("()").replace("\\", " ").split(",")
            names = [entry.split()[0] for entry in entries if entry.strip()]
            if dots is None:
                yield from ((0, name, []) for name in names)
            else:
                yield dots.count("."), module, names
            position = max(position, match.end() - 1)
        position = text.find("import", position + 1)


def _stem(path: str) -> str:
    stem = os.path.splitext(path)[0]
    return os.path.dirname(stem) if os.path.basename(stem) == "__init__" else stem


def _imports_any(source: Source, stems: set[str]) -> bool:
    if not any(os.fsencode(os.path.basename(stem)) in source.data for stem in stems):
        return b"from ." in source.data and any(
            source.path.startswith(stem + os.sep) for stem in stems
        )
    wanted = tuple(_imported_stems(source))
    return any(stem.endswith(wanted) for stem in stems)


def _imported_stems(source: Source) -> Iterable[str]:
    """How the path of each module that a file may import ends."""
    for level, module, names in import_lines(source):
        base = os.sep
        if level:
            base = source.path
            for _ in range(level):
                base = os.path.dirname(base)
        parent = os.path.join(base, *module.split(".")).rstrip(os.sep)
        yield from (parent, *(os.path.join(parent, name) for name in names))


def imported_by(importer: Source, candidates: Iterable[Source]) -> list[Source]:
    """The candidates that a file imports, directly or through others of them."""
    left = {_stem(source.path): source for source in candidates if source.path != importer.path}
    reached = [importer]
    for source in reached:
        wanted = tuple(_imported_stems(source))
        reached += [left.pop(stem) for stem in list(left) if stem.endswith(wanted)]
    return reached[1:]


def importers(paths: Iterable[str], candidates: Sequence[str], sources: Sources) -> list[str]:
    """The candidates that import one of `paths`, directly or through its packages' re-exports."""
    stems = {_stem(path) for path in paths}
    for stem in sorted(stems):
        folder = os.path.dirname(stem)
        while package := sources.read(os.path.join(folder, "__init__.py")):
            if _imports_any(package, stems):
                stems.add(folder)
            if folder == os.path.dirname(folder):
                break
            folder = os.path.dirname(folder)
    return [
        candidate
        for candidate in candidates
        if (source := sources.read(candidate)) and _imports_any(source, stems)
    ]
