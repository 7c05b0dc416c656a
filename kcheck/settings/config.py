"""One configuration file: `kcheck.toml`, or `[tool.kcheck]` in `pyproject.toml`."""

import os
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, NamedTuple, get_args

from kcheck.device import architectures
from kcheck.diagnostics.model import Severity
from kcheck.diagnostics.render.report import shown_path
from kcheck.dialects.registry import DIALECTS
from kcheck.settings.errors import UsageError, unknown
from kcheck.settings.patterns import Patterns
from kcheck.settings.selection import ALL, RuleSeverities, Selection, check_selectors
from kcheck.settings.targets import Choice, parse_targets
from kcheck.settings.text import parse_toml, read_text

FILE_NAMES = (".kcheck.toml", "kcheck.toml", "pyproject.toml")
KEYS = (
    "architecture",
    "baseline",
    "capabilities",
    "exclude",
    "extend-select",
    "ignore",
    "jit-decorators",
    "kernel-decorators",
    "per-file-ignores",
    "select",
    "severity",
    "source-roots",
    "targets",
)
_RUFF_SPELLINGS = {"extend-exclude": "exclude", "extend-ignore": "ignore", "src": "source-roots"}


class FileIgnore(NamedTuple):
    patterns: Patterns
    negated: bool
    rules: frozenset[str]


class Config(NamedTuple):
    path: str | None = None
    targets: Mapping[str, Choice] = {}
    selection: Selection = Selection()
    exclude: Patterns | None = None
    per_file_ignores: tuple[FileIgnore, ...] = ()
    source_roots: tuple[str, ...] = ()
    jit_decorators: tuple[str, ...] = ()
    kernel_decorators: tuple[str, ...] = ()
    capabilities: tuple[tuple[str, bool], ...] = ()
    baseline: str | None = None
    architecture: str | None = None

    def excludes(self, path: str, is_folder: bool = False) -> bool:
        return self.exclude is not None and self.exclude.covers(path, is_folder)

    def ignores(self, path: str, rule: str) -> bool:
        return any(
            entry.rules & {rule, ALL} and entry.patterns.covers(path) != entry.negated
            for entry in self.per_file_ignores
        )


def load_config(path: str, rules: Callable[[], RuleSeverities]) -> Config | None:
    """None if there is no such file, or if it is a `pyproject.toml` without `[tool.kcheck]`."""
    text = read_text(path)
    if text is None:
        if os.path.isfile(path):
            raise UsageError(f"{shown_path(path)}: the file cannot be read")
        return None
    shared = os.path.basename(path) == "pyproject.toml"
    if shared and "kcheck" not in text:
        return None
    try:
        table: Any = parse_toml(text)
    except ValueError as error:
        at = re.fullmatch(r"(.*) \(at line (\d+), column (\d+)\)", str(error))
        place, reason = (f":{at[2]}:{at[3]}", at[1]) if at else ("", error)
        raise UsageError(f"{shown_path(path)}{place}: not valid TOML: {reason}") from None
    tool = table.get("tool")
    if isinstance(tool, dict) and "kcheck" in tool and (shared or len(table) == 1):
        table = tool["kcheck"]
    elif shared:
        return None
    return _Reader(path, text, table, rules).config()


class _Reader:
    def __init__(
        self, path: str, text: str, table: Any, rules: Callable[[], RuleSeverities]
    ) -> None:
        self.path = path
        self.root = os.path.dirname(path)
        self.text = text
        self.table = table
        self.rules = rules

    def config(self) -> Config:
        if not isinstance(self.table, dict):
            with self.at():
                raise UsageError("`tool.kcheck` must be a table")
        for key in self.table:
            with self.at(key):
                if key in _RUFF_SPELLINGS:
                    raise UsageError(f"unknown key `{key}`; did you mean `{_RUFF_SPELLINGS[key]}`?")
                if key not in KEYS:
                    raise unknown("key", key, KEYS)
        return Config(
            path=self.path,
            targets=self.targets(),
            selection=Selection(
                self.selectors("select") if "select" in self.table else None,
                self.selectors("extend-select"),
                self.selectors("ignore"),
                self.severities(),
            ),
            exclude=self.patterns("exclude", found) if (found := self.strings("exclude")) else None,
            per_file_ignores=tuple(map(self.file_ignore, self.subtable("per-file-ignores"))),
            source_roots=tuple(map(self.source_root, self.strings("source-roots"))),
            jit_decorators=self.dotted_names("jit-decorators"),
            kernel_decorators=self.dotted_names("kernel-decorators"),
            capabilities=self.capabilities(),
            baseline=self.baseline(),
            architecture=self.architecture(),
        )

    @contextmanager
    def at(self, *words: str) -> Iterator[None]:
        """Give an error the place of the last of `words`, each found after the one before."""
        try:
            yield
        except UsageError as error:
            # A TOML parser keeps no positions, so they are looked up in the text.
            code = re.sub(r"(?m)(^|\s)#.*", lambda m: m[1].ljust(len(m[0])), self.text)
            header = re.search(r"(?m)^\s*\[?\s*tool\s*\.\s*kcheck", code)
            start = end = header.end() if header else 0
            for word in words:
                match = re.compile(rf"(?<![\w-]){re.escape(word)}(?![\w-])").search(code, end)
                if match:
                    start, end = match.span()
            line, column = code.count("\n", 0, start) + 1, start - code.rfind("\n", 0, start)
            raise UsageError(f"{shown_path(self.path)}:{line}:{column}: {error}") from None

    def strings(self, *keys: str) -> list[str]:
        """The list at a key, or at a key of a subtable. A lone string is a list of one."""
        value = (self.table[keys[0]] if len(keys) > 1 else self.table).get(keys[-1], [])
        values = [value] if isinstance(value, str) else value
        with self.at(*keys):
            if not isinstance(values, list) or not all(isinstance(item, str) for item in values):
                raise UsageError(f"`{keys[-1]}` must be a list of strings")
        return values

    def subtable(self, key: str) -> dict[str, Any]:
        value = self.table.get(key, {})
        with self.at(key):
            if not isinstance(value, dict):
                raise UsageError(f"`{key}` must be a table")
        return value

    def targets(self) -> dict[str, Choice]:
        texts = self.strings("targets")
        for text in texts:
            with self.at("targets", text):
                parse_targets([text], "")
        return parse_targets(texts, f"set in {shown_path(self.path)}")

    def selectors(self, *keys: str) -> frozenset[str]:
        selectors = self.strings(*keys)
        for selector in selectors:
            with self.at(*keys, selector):
                check_selectors([selector], self.rules())
        return frozenset(selectors)

    def severities(self) -> dict[str, Severity]:
        table = self.subtable("severity")
        for rule, severity in table.items():
            with self.at("severity", rule):
                if rule not in self.rules():
                    raise unknown("rule", rule, self.rules(), "`kcheck explain` lists the rules")
                if severity not in get_args(Severity):
                    raise unknown("severity", str(severity), get_args(Severity))
        return table

    def patterns(self, key: str, texts: list[str]) -> Patterns:
        with self.at(key):
            try:
                return Patterns.written(self.root, texts)
            except ValueError as error:
                raise UsageError(f"bad pattern in `{key}`: {error}") from None

    def file_ignore(self, pattern: str) -> FileIgnore:
        patterns = self.patterns("per-file-ignores", [pattern.removeprefix("!")])
        rules = self.selectors("per-file-ignores", pattern)
        return FileIgnore(patterns, pattern.startswith("!"), rules)

    def source_root(self, text: str) -> str:
        # A missing folder is no error: it may be a submodule that is not checked out.
        return os.path.normpath(os.path.join(self.root, os.path.expanduser(text)))

    def dotted_names(self, key: str) -> tuple[str, ...]:
        names = self.strings(key)
        for name in names:
            with self.at(key, name):
                if not all(part.isidentifier() for part in name.split(".")):
                    raise UsageError(f"`{name}` is not a dotted name such as `mylib.utils.jit`")
        return tuple(names)

    def capabilities(self) -> tuple[tuple[str, bool], ...]:
        table = self.subtable("capabilities")
        for name, value in table.items():
            known = [name for dialect in DIALECTS.values() for name in dialect.capabilities]
            with self.at("capabilities", name):
                if name not in known:
                    raise unknown("capability", name, known)
                if not isinstance(value, bool):
                    raise UsageError(f"capability `{name}` must be true or false")
        return tuple(sorted(table.items()))

    def architecture(self) -> str | None:
        given = self.table.get("architecture")
        if given is None:
            return None
        with self.at("architecture"):
            if not isinstance(given, str):
                raise UsageError('`architecture` must be a string, such as "sm_90"')
            if (found := architectures.named_in(given)) and given.rstrip("af") == found:
                return found
            raise unknown("architecture", given, architectures.KNOWN)

    def baseline(self) -> str | None:
        value = self.table.get("baseline")
        with self.at("baseline"):
            if value is not None and not isinstance(value, str):
                raise UsageError("`baseline` must be a path")
        return os.path.normpath(os.path.join(self.root, value)) if value else None
