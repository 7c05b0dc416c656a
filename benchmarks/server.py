#!/usr/bin/env python3
"""Time the language server on edits to FlashAttention 4, beside pyflakes, and print a table.

Each edit adds or removes a fault, and counts as answered only by diagnostics that show as much.
Times run from sending the message to receiving the answer, so they include the debounce.
"""

import argparse
import asyncio
import compileall
import os
import platform
import re
import shutil
import statistics
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path

from lsprotocol import types
from pygls.lsp.client import LanguageClient
from speed import FLASH_ATTENTION, PYFLAKES, downloaded, megabytes_in_use, timed

import kcheck

EDITED = "flash_fwd_sm100.py"
PAUSE_SECONDS = 5
KEY_SECONDS = 0.15


class Buffer:
    def __init__(self, client, path):
        self.client, self.uri, self.version = client, path.as_uri(), 0
        self.lines = path.read_text().split("\n")
        kernel = self.lines.index("    @cute.kernel")
        self.row = next(n for n in range(kernel, len(self.lines)) if "warp_idx =" in self.lines[n])
        self.published = asyncio.Queue()

        @client.feature(types.TEXT_DOCUMENT_PUBLISH_DIAGNOSTICS)
        def receive(params):
            self.published.put_nowait(params)

    async def open(self):
        item = types.TextDocumentItem(self.uri, "python", 0, "\n".join(self.lines))
        self.client.text_document_did_open(types.DidOpenTextDocumentParams(item))
        await self.answer(faulty=False)

    def edit(self, faulty):
        """Put a line below the kernel's `warp_idx`, making a text that the server has not seen."""
        self.version += 1
        test = f"warp_idx == {self.version}"
        line = f"        probe = {f'cutlass.const_expr({test})' if faulty else test}"
        text = "\n".join([*self.lines[: self.row + 1], line, *self.lines[self.row + 1 :]])
        self.client.text_document_did_change(
            types.DidChangeTextDocumentParams(
                types.VersionedTextDocumentIdentifier(self.version, self.uri),
                [types.TextDocumentContentChangeWholeDocument(text)],
            )
        )

    async def answer(self, faulty):
        params = None
        while params is None or params.version != self.version:
            params = await asyncio.wait_for(self.published.get(), 120)
        if faulty != any(one.range.start.line == self.row + 1 for one in params.diagnostics):
            sys.exit(f"the diagnostics do not follow the edit: {params}")

    async def retype(self, faulty):
        self.edit(faulty)
        await self.answer(faulty)

    async def hover(self):
        position = types.Position(self.row, re.search(r"\S", self.lines[self.row]).start())
        params = types.HoverParams(types.TextDocumentIdentifier(self.uri), position)
        hover = await self.client.text_document_hover_async(params)
        if not hover or "runtime" not in hover.contents.value:
            sys.exit(f"the hover is wrong: {hover}")


async def measure(tree, runs):
    times = defaultdict(list)

    async def case(name, action):
        start = time.perf_counter()
        await action
        times[name].append(time.perf_counter() - start)

    client = LanguageClient("benchmark", "1")
    buffer = Buffer(client, next(tree.rglob(EDITED)))
    await client.start_io(sys.executable, "-m", "kcheck", "server")
    capabilities = types.ClientCapabilities()
    await client.initialize_async(types.InitializeParams(capabilities, root_uri=tree.as_uri()))
    client.initialized(types.InitializedParams())
    await case("opening the file, with no cache", buffer.open())
    await buffer.hover()
    for run in range(runs):
        await asyncio.sleep(PAUSE_SECONDS)
        times["pyflakes on the package"].append(timed(PYFLAKES, tree, (0, 1))[0])
        await case("an edit, to its diagnostics", buffer.retype(faulty=run % 2 == 0))
        await asyncio.sleep(PAUSE_SECONDS)
        await case(f"a hover {PAUSE_SECONDS} s after an edit", buffer.hover())
        for _ in range(8):
            buffer.edit(faulty=run % 2 == 0)
            await asyncio.sleep(KEY_SECONDS)
        await case("the last key of a burst, to its diagnostics", buffer.retype(run % 2 == 1))
        await case("a hover right after an edit's diagnostics", buffer.hover())
    memory = megabytes_in_use(client._server.pid)
    await client.shutdown_async(None)
    client.exit(None)
    await client.stop()
    return times, memory


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=6)
    runs = parser.parse_args().runs

    compileall.compile_dir(Path(kcheck.__file__).parent, quiet=1)
    with tempfile.TemporaryDirectory() as scratch:
        tree = shutil.copytree(downloaded(FLASH_ATTENTION), Path(scratch, "tree"))
        (tree / "kcheck.toml").write_text('targets = ["cute==4.9.0"]\n')
        times, memory = asyncio.run(measure(tree, runs))
    pyflakes = statistics.median(times["pyflakes on the package"])
    print(f"{os.cpu_count()} cores, {platform.machine()}, Python {platform.python_version()}\n")
    print(f"| `{EDITED}` | Median | Slowest | Median as a share of pyflakes' |\n|---|---|---|---|")
    for name, all_of in times.items():
        median = statistics.median(all_of)
        print(f"| {name} | {median:.3f} s | {max(all_of):.3f} s | {median / pyflakes:.2f} |")
    if memory:
        print(f"\nMemory at the end: {memory:,.0f} MB")


if __name__ == "__main__":
    main()
