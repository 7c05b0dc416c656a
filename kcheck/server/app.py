"""The server's end of the protocol: each message, handed to the scheduler."""

import asyncio
import gc
import os
import threading
import traceback
from collections.abc import Mapping
from typing import Any

from lsprotocol import types
from pygls.lsp.server import LanguageServer
from pygls.uris import from_fs_path, to_fs_path

from kcheck.runner.memory import tuned_interpreter
from kcheck.runner.moving import spans_of
from kcheck.server.actions import FIX_ALL, QUICK_FIX, Actions
from kcheck.server.lifecycle import LifecycleProtocol
from kcheck.server.protocol import Translator
from kcheck.server.scheduler import Document, Scheduler
from kcheck.server.session import Session
from kcheck.server.text import Text
from kcheck.server.watching import Watchers
from kcheck.settings.errors import UsageError
from kcheck.version import __version__

_STACK_BYTES = 255 * 2**20
"""The analysis recurses deeply, and a thread's own stack may be as small as 512 kB. Windows takes
a size under 256 MB only."""


class Server(LanguageServer):
    def __init__(self, cache_folder: str | None) -> None:
        # Whole texts, because pygls would split lines at a form feed to apply a partial change.
        super().__init__(
            "kcheck", __version__, types.TextDocumentSyncKind.Full, protocol_cls=LifecycleProtocol
        )
        self.cache_folder = cache_folder
        self.scheduler: Scheduler | None = None
        self.watchers: Watchers | None = None
        self.was_shut_down = False
        self.shows_hints = False
        self.said: set[str] = set()
        """The failures that have been shown."""

    def client(self, capability: str) -> Any:
        """What the client declared under a dotted name, or None."""
        found: Any = self.client_capabilities
        for name in capability.split("."):
            found = getattr(found, name, None)
        return found

    def document(self, uri: str) -> Document | None:
        return self.scheduler.documents.get(uri) if self.scheduler else None

    def translator(self, document: Document, texts: Mapping[str, Text]) -> Translator:
        assert self.scheduler
        uris = {other.path: other.uri for other in self.scheduler.documents.values()}
        encoding = types.PositionEncodingKind(self.workspace.position_encoding).value
        return Translator(
            document.path, texts, encoding, lambda path: uris.get(path) or from_fs_path(path) or ""
        )

    def publish(self, document: Document) -> None:
        assert document.findings
        translator = self.translator(document, document.findings.texts)
        related = self.client("text_document.publish_diagnostics.related_information")
        found = [translator.diagnostic(one, related) for one in document.findings.diagnostics]
        self.text_document_publish_diagnostics(
            types.PublishDiagnosticsParams(document.uri, found, document.version)
        )

    def depends_on(self, paths: frozenset[str]) -> None:
        if self.watchers and (registration := self.watchers.by_name(paths)):
            self.client_register_capability(registration)

    def staging_changed(self) -> None:
        if self.shows_hints and self.client("workspace.inlay_hint.refresh_support"):
            self.workspace_inlay_hint_refresh(None)

    def failed(self, error: Exception) -> None:
        message = f"kcheck: {error}"
        if not isinstance(error, UsageError):
            traceback.print_exception(error)
            message = f"kcheck failed: {error!r}. Please report it with the server's log."
        if message not in self.said:
            self.said.add(message)
            self.window_show_message(types.ShowMessageParams(types.MessageType.Error, message))


def _initialize(ls: Server, params: types.InitializeParams) -> None:
    """The workspace is to the server what the working directory is to `kcheck check`."""
    folders = [folder.uri for folder in params.workspace_folders or ()]
    root = os.path.realpath(to_fs_path(params.root_uri or next(iter(folders), "")) or os.curdir)
    ls.scheduler = Scheduler(Session(ls.cache_folder, root), ls)
    if ls.client("workspace.did_change_watched_files.dynamic_registration"):
        is_relative = ls.client("workspace.did_change_watched_files.relative_pattern_support")
        ls.watchers = Watchers(root, bool(is_relative))


def _initialized(ls: Server, params: types.InitializedParams) -> None:
    if ls.watchers:
        ls.client_register_capability(ls.watchers.by_kind())


def _shutdown(ls: Server, params: None) -> None:
    ls.was_shut_down = True


def _did_open(ls: Server, params: types.DidOpenTextDocumentParams) -> None:
    item = params.text_document
    path = to_fs_path(item.uri) if item.uri.startswith("file:") else None
    if not (ls.scheduler and path) or path.lower().endswith(".ipynb") or os.path.isdir(path):
        return
    if item.language_id == "python" or path.endswith(".py"):
        document = Document(item.uri, os.path.abspath(path), Text(item.text), item.version)
        ls.scheduler.documents[item.uri] = document
        ls.scheduler.changed()


def _did_change(ls: Server, params: types.DidChangeTextDocumentParams) -> None:
    if ls.scheduler and (document := ls.document(params.text_document.uri)):
        document.text = Text(ls.workspace.get_text_document(document.uri).source)
        document.version = params.text_document.version
        ls.scheduler.changed(document)


def _did_close(ls: Server, params: types.DidCloseTextDocumentParams) -> None:
    uri = params.text_document.uri
    if ls.scheduler and ls.scheduler.documents.pop(uri, None):
        ls.text_document_publish_diagnostics(types.PublishDiagnosticsParams(uri, []))
        ls.scheduler.changed()


def _disk_changed(ls: Server, params: object) -> None:
    if ls.scheduler:
        ls.scheduler.changed()


async def _hover(ls: Server, params: types.HoverParams) -> types.Hover | None:
    document = ls.document(params.text_document.uri)
    if not (ls.scheduler and document and (revealed := await ls.scheduler.staging(document))):
        return None
    formats = ls.client("text_document.hover.content_format") or ()
    translator = ls.translator(document, {document.path: document.text})
    return translator.hover(revealed, params.position, types.MarkupKind.Markdown in formats)


async def _inlay_hints(ls: Server, params: types.InlayHintParams) -> list[types.InlayHint] | None:
    ls.shows_hints = True
    document = ls.document(params.text_document.uri)
    if not (ls.scheduler and document and (revealed := await ls.scheduler.staging(document))):
        return None
    translator = ls.translator(document, {document.path: document.text})
    return sorted(translator.hints(revealed, params.range), key=lambda hint: hint.position)


async def _code_actions(ls: Server, params: types.CodeActionParams) -> list[types.CodeAction]:
    document = ls.document(params.text_document.uri)
    if not (ls.scheduler and document):
        return []
    text, findings = document.text, await ls.scheduler.findings(document)
    if not findings or findings.texts[document.path] is not text:
        return []
    buffers = ls.scheduler.documents.values()
    # An edit to another file is worked out on the text that was analysed.
    stale = {b.path for b in buffers if findings.texts.get(b.path, b.text).lines != b.text.lines}
    found = [one for one in findings.diagnostics if stale.isdisjoint(s.path for s in spans_of(one))]
    versioned = ls.client("workspace.workspace_edit.document_changes")
    versions = {buffer.path: buffer.version for buffer in buffers} if versioned else None
    actions = Actions(ls.translator(document, findings.texts), versions)
    return await asyncio.to_thread(actions.offered, found, params.range, params.context.only)


def serve(cache_folder: str | None) -> int:
    """Speak the protocol on standard input and output. Returns the exit status."""
    server = Server(cache_folder)
    server.feature(types.INITIALIZE)(_initialize)
    server.feature(types.INITIALIZED)(_initialized)
    server.feature(types.SHUTDOWN)(_shutdown)
    server.feature(types.TEXT_DOCUMENT_DID_OPEN)(_did_open)
    server.feature(types.TEXT_DOCUMENT_DID_CHANGE)(_did_change)
    server.feature(types.TEXT_DOCUMENT_DID_CLOSE)(_did_close)
    server.feature(types.TEXT_DOCUMENT_DID_SAVE)(_disk_changed)
    server.feature(types.WORKSPACE_DID_CHANGE_WATCHED_FILES)(_disk_changed)
    server.feature(types.TEXT_DOCUMENT_HOVER)(_hover)
    server.feature(types.TEXT_DOCUMENT_INLAY_HINT)(_inlay_hints)
    kinds = types.CodeActionOptions(code_action_kinds=[QUICK_FIX, FIX_ALL])
    server.feature(types.TEXT_DOCUMENT_CODE_ACTION, kinds)(_code_actions)
    threading.stack_size(_STACK_BYTES)
    with tuned_interpreter():
        gc.freeze()
        server.start_io()
        if server.scheduler:
            server.scheduler.stop()
        gc.freeze()  # Or the interpreter would take every syntax tree apart on its way out.
    return 0 if server.was_shut_down else 1
