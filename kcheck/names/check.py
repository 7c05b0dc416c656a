"""Checks a file that holds or builds kernels for names that exist nowhere."""

import ast
import os
import re
from collections import defaultdict
from collections.abc import Collection, Iterator
from functools import partial

from kcheck.api.library import Library
from kcheck.diagnostics.model import Diagnostic, Label, Severity, Span
from kcheck.names import members, modules, variables
from kcheck.names.facts import Guess, Missing
from kcheck.names.paths import Reach
from kcheck.names.repeats import repeated_names
from kcheck.names.rules import UNDEFINED_NAME, UNKNOWN_ATTRIBUTE, UNRESOLVED_IMPORT
from kcheck.semantic.modules import Module
from kcheck.semantic.project import Package, Project
from kcheck.semantic.resolver import Resolver
from kcheck.support.spelling import is_slip, suggestions

_MAX_OTHER_USES = 3
_WORDS = {
    "variable": (UNDEFINED_NAME, "`{name}` is not defined anywhere", "unknown name"),
    "member": (UNKNOWN_ATTRIBUTE, "nothing gives `{owner}` an attribute `{name}`", "never set"),
    "export": (UNKNOWN_ATTRIBUTE, "module `{owner}` has no `{name}`", "unknown name"),
    "import": (UNRESOLVED_IMPORT, "module `{owner}` has no `{name}`", "unknown name"),
    "module": (UNRESOLVED_IMPORT, "package `{owner}` has no module `{name}`", "unknown module"),
}
_GUESSES: dict[Guess, tuple[Severity, str]] = {
    Guess.NO_SUBCLASS: (
        "note",
        "a subclass outside the project may be meant to set it",
    ),
    Guess.AS_DECLARED: ("warning", "the object is taken to be of the class it is declared with"),
    Guess.INSTANTIATED: ("note", "every subclass replaces this method"),
    Guess.BY_USE: ("warning", "the other attributes that are read from it are that class's fields"),
    Guess.NEEDED: ("note", "only a function imports it, so it may have been left out on purpose"),
    Guess.NO_TEMPLATE: (
        "note",
        "the module lacks many names and nothing imports it, so it is taken for a template",
    ),
    Guess.NOT_BUILT: ("note", "a build may make a module of that name"),
}
_REACHES: dict[Reach, tuple[Severity, str]] = {
    Reach.ALWAYS: ("error", ""),
    Reach.SOMETIMES: ("warning", ""),
    Reach.SWITCHED_OFF: ("note", "a flag that is only ever given one constant keeps it from here"),
}


def check_names(
    module: Module, project: Project, libraries: Collection[Library], has_kernels: bool
) -> Iterator[Diagnostic]:
    """`libraries` are the DSLs'. A file with no kernel counts if it, or a module that it imports,
    imports one of them.
    """
    yield from repeated_names(module)
    packages = frozenset(library.package for library in libraries)
    if not (has_kernels or _imports_dsl(project, module.path, packages, 1)):
        return
    resolver = Resolver(project)
    uses = defaultdict[object, list[Missing]](list)
    for find in (variables.undefined, partial(members.unset, libraries), modules.unresolved):
        for found in find(module, resolver):
            if found.reach is not Reach.NEVER:
                function = None if found.kind == "module" else found.site.function_name
                uses[found.kind, found.owner, found.name, function].append(found)
    for group in uses.values():
        yield _diagnostic(*sorted(group, key=lambda found: (-found.reach, _span(found))))


def _imports_dsl(project: Project, path: str, packages: frozenset[str], depth: int) -> bool:
    imports = project.imports_of(path)
    if any(not level and name.partition(".")[0] in packages for level, name, _ in imports):
        return True
    for level, name, taken in imports if depth else ():
        if package := project.find(os.path.dirname(path), name, level):
            for stem in (package.stem, *(os.path.join(package.stem, each) for each in taken)):
                file = project.file_of(Package(stem))
                if file and project.ask(_imports_dsl, file, packages, depth - 1):
                    return True
    return False


def _diagnostic(found: Missing, *others: Missing) -> Diagnostic:
    rule, message, label = _WORDS[found.kind]
    doubts = [_REACHES[found.reach]]
    if found.guess:
        ceiling, reason = _GUESSES[found.guess]
        doubts.append(("warning" if _is_misspelt(found) else ceiling, reason))
    severity, reason = max(doubts, key=lambda d: (("error", "warning", "note").index(d[0]), d[1]))
    return Diagnostic(
        rule.name,
        severity,
        message.format(name=found.name, owner=found.owner),
        _span(found),
        label,
        tuple(Label(_span(other), "also used here") for other in others[:_MAX_OTHER_USES]),
        _advice(found),
        (reason,) if reason else (),
        function=found.site.function_name,
    )


def _is_misspelt(found: Missing) -> bool:
    """Another number or another suffix makes a sibling, as `sm120` is of `sm100`."""
    letters = re.sub(r"\d", "", found.name)
    alike = (
        name
        for name in found.candidates
        if abs(len(name) - len(found.name)) <= 2 and re.sub(r"\d", "", name) != letters
    )
    return is_slip(found.name, alike)


def _advice(found: Missing) -> str | None:
    if found.kind == "variable":
        for method in found.site.scope.functions():
            if method.receiver and method.parent:
                if Resolver.own_members(method.parent, found.name):
                    return f"did you mean `{method.receiver}.{found.name}`?"
    meant = suggestions(found.name, found.candidates)
    return f"did you mean `{'` or `'.join(meant)}`?" if meant else None


def _span(found: Missing) -> Span:
    node, module = found.site.node, found.site.module
    span = module.span(node)
    if isinstance(node, ast.Attribute):
        return span._replace(line=span.end_line, column=max(span.end_column - len(found.name), 1))
    line = module.source.lines[module.source.line_of(span) - 1]
    if match := re.compile(rf"\b{found.name}\b").search(line, span.column - 1):
        if not isinstance(node, ast.Name):
            start, end = match.start() + 1, match.end() + 1
            return span._replace(column=start, end_line=span.line, end_column=end)
    return span
