"""An editor: pytest-lsp's client, talking to a `kcheck server` process."""

import asyncio
import sys
from collections import defaultdict

import pytest
import pytest_asyncio
from lsprotocol import types
from pytest_lsp import LanguageClient, client_capabilities

PATIENCE = 60


class Editor:
    def __init__(self, root):
        self.root = root
        self.client = LanguageClient()
        self.texts = {}
        self.versions = defaultdict(int)
        self.history = defaultdict(list)
        """Everything published, by URI."""
        self.messages = []
        self.watched = []
        self.refreshes = 0
        self._news = asyncio.Event()

        @self.client.feature(types.TEXT_DOCUMENT_PUBLISH_DIAGNOSTICS)
        def published(params):
            self.history[params.uri].append(params)
            self._news.set()

        @self.client.feature(types.WINDOW_SHOW_MESSAGE)
        def shown(params):
            self.messages.append(params.message)
            self._news.set()

        @self.client.feature(types.CLIENT_REGISTER_CAPABILITY)
        def register(params):
            for one in params.registrations:
                assert one.method == types.WORKSPACE_DID_CHANGE_WATCHED_FILES
                self.watched += [each["globPattern"] for each in one.register_options["watchers"]]
            self._news.set()

        @self.client.feature(types.WORKSPACE_INLAY_HINT_REFRESH)
        def refresh(params):
            self.refreshes += 1
            self._news.set()

    async def start(self, encodings=None, capabilities=None):
        capabilities = capabilities or client_capabilities("neovim@v0.11.0")
        capabilities.general = types.GeneralClientCapabilities(position_encodings=encodings)
        await self.client.start_io(sys.executable, "-m", "kcheck", "server")
        params = types.InitializeParams(capabilities, root_uri=self.root.as_uri())
        self.server = (await self.client.initialize_session(params)).capabilities

    def uri(self, name):
        return (self.root / name).as_uri()

    def id(self, name):
        return types.TextDocumentIdentifier(self.uri(name))

    def write(self, name, text):
        (self.root / name).write_bytes(text.encode())

    def open(self, name, text=None):
        self.texts[name] = (self.root / name).read_bytes().decode() if text is None else text
        item = types.TextDocumentItem(self.uri(name), "python", 0, self.texts[name])
        self.client.text_document_did_open(types.DidOpenTextDocumentParams(item))

    def type(self, name, text):
        self.texts[name] = text
        self.versions[name] += 1
        self.client.text_document_did_change(
            types.DidChangeTextDocumentParams(
                types.VersionedTextDocumentIdentifier(self.versions[name], self.uri(name)),
                [types.TextDocumentContentChangeWholeDocument(text)],
            )
        )

    def close(self, name):
        self.client.text_document_did_close(types.DidCloseTextDocumentParams(self.id(name)))

    def changed_on_disk(self, name, text):
        self.write(name, text)
        event = types.FileEvent(self.uri(name), types.FileChangeType.Changed)
        self.client.workspace_did_change_watched_files(types.DidChangeWatchedFilesParams([event]))

    async def until(self, condition):
        while not condition():
            self._news.clear()
            try:
                await asyncio.wait_for(self._news.wait(), PATIENCE)
            except asyncio.TimeoutError:
                pytest.fail(f"the server fell silent after {dict(self.history)} {self.messages}")

    async def shows(self, name, *rules):
        """The diagnostics of the present text, as soon as they are of these rules."""
        history = self.history[self.uri(name)]
        await self.until(
            lambda: (
                history
                and history[-1].version in (None, self.versions[name])
                and sorted(one.code for one in history[-1].diagnostics) == sorted(rules)
            )
        )
        return history[-1].diagnostics

    def find(self, name, text):
        """Where ASCII text first occurs, after ASCII text."""
        before = self.texts[name][: self.texts[name].index(text)]
        return types.Position(before.count("\n"), len(before.rpartition("\n")[2]))

    async def hover(self, name, at):
        position = self.find(name, at) if isinstance(at, str) else at
        return await self.client.text_document_hover_async(
            types.HoverParams(self.id(name), position)
        )

    async def hints(self, name, first=0, last=999):
        shown = types.Range(types.Position(first, 0), types.Position(last, 0))
        found = await self.client.text_document_inlay_hint_async(
            types.InlayHintParams(self.id(name), shown)
        )
        return [(hint.position.line, hint.position.character, hint.label) for hint in found]

    async def actions(self, name, at, only=None):
        position = self.find(name, at)
        return await self.client.text_document_code_action_async(
            types.CodeActionParams(
                self.id(name), types.Range(position, position), types.CodeActionContext([], only)
            )
        )

    def apply(self, name, action):
        """For a file of ASCII text."""
        if action.edit.changes:
            edits = action.edit.changes[self.uri(name)]
        else:
            (change,) = action.edit.document_changes
            assert change.text_document.uri == self.uri(name)
            assert change.text_document.version == self.versions[name]
            edits = change.edits
        text = self.texts[name]
        lines = text.splitlines(keepends=True)
        for edit in reversed(edits):
            start, end = (
                sum(map(len, lines[: p.line])) + p.character
                for p in (edit.range.start, edit.range.end)
            )
            text = text[:start] + edit.new_text + text[end:]
        self.type(name, text)
        return text


@pytest_asyncio.fixture
async def unstarted(tmp_path, monkeypatch):
    monkeypatch.delenv("KCHECK_CACHE_DIR", raising=False)
    root = tmp_path / "my project"
    (root / ".git").mkdir(parents=True)
    (root / "kcheck.toml").write_text('targets = ["cute==4.9.0"]\n')
    editor = Editor(root)
    yield editor
    if editor.client._server.returncode is None:
        await asyncio.wait_for(editor.client.shutdown_session(), PATIENCE)
        assert editor.client._server.returncode == 0
    await editor.client.stop()
    assert not [message for message in editor.messages if "failed" in message]


@pytest_asyncio.fixture
async def editor(unstarted):
    await unstarted.start()
    return unstarted
