"""Code actions: a finding's fix, a comment that suppresses it, and all the safe fixes at once."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial

from lsprotocol import types

from kcheck.diagnostics.model import Diagnostic
from kcheck.fixes import add_ignores, apply_fixes
from kcheck.server.protocol import Translator
from kcheck.settings.selection import OPT_IN, UNCHECKED_CODE

QUICK_FIX = types.CodeActionKind.QuickFix.value
FIX_ALL = "source.fixAll.kcheck"


class Actions:
    """`versions` are those of the open files, or None if the client takes no versioned edits."""

    def __init__(self, translator: Translator, versions: Mapping[str, int] | None) -> None:
        self._translator = translator
        self._versions = versions

    def offered(
        self, found: Sequence[Diagnostic], at: types.Range, only: Sequence[str] | None
    ) -> list[types.CodeAction]:
        def asked_for(kind: str) -> bool:
            return any(f"{kind}.".startswith(f"{wanted}.") for wanted in only or ())

        actions: list[types.CodeAction] = []
        for one in found if not only or asked_for(QUICK_FIX) else ():
            own = self._translator.range(self._translator.anchor(one).span)
            if own.start.line <= at.end.line and at.start.line <= own.end.line:
                actions += self._quick_fixes(one)
        return [*actions, *(self._fix_all(found) if asked_for(FIX_ALL) else ())]

    def _quick_fixes(self, found: Diagnostic) -> Iterator[types.CodeAction]:
        texts, shown = self._translator.texts, [self._translator.diagnostic(found)]
        if (fix := found.fix) and fix.edits:
            path = fix.edits[0].span.path
            if edit := self._edit(path, apply_fixes(texts[path].python, [fix])[0]):
                title = fix.title[:1].upper() + fix.title[1:]
                title += "" if fix.safe else " (may change behaviour)"
                yield types.CodeAction(title, QUICK_FIX, shown, fix.safe, edit=edit)
        if found.rule not in UNCHECKED_CODE and found.rule not in OPT_IN:
            ignoring = add_ignores(texts[found.path].python, {found.line: [found.rule]})
            if edit := self._edit(found.path, ignoring):
                yield types.CodeAction(f"Suppress {found.rule} here", QUICK_FIX, shown, edit=edit)

    def _fix_all(self, found: Sequence[Diagnostic]) -> Iterator[types.CodeAction]:
        path = self._translator.path
        safe = [one.fix for one in found if one.fix and one.fix.safe and one.fix.edits]
        fixes = dict.fromkeys(fix for fix in safe if fix.edits[0].span.path == path)
        python = self._translator.texts[path].python
        if fixes and (edit := self._edit(path, apply_fixes(python, fixes)[0])):
            yield types.CodeAction("Make kcheck's safe fixes", FIX_ALL, edit=edit)

    def _edit(self, path: str, python: str) -> types.WorkspaceEdit | None:
        translator, uri = self._translator, self._translator.uri_of(path)
        at = partial(translator.position, path)
        edits = [
            types.TextEdit(types.Range(at(*start), at(*end)), text)
            for start, end, text in translator.texts[path].replacements(python)
        ]
        if not edits:
            return None
        if self._versions is None:
            return types.WorkspaceEdit(changes={uri: edits})
        document = types.OptionalVersionedTextDocumentIdentifier(uri, self._versions.get(path))
        return types.WorkspaceEdit(document_changes=[types.TextDocumentEdit(document, edits)])
