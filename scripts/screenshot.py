"""Draw a real run of `kcheck check FILE` as an SVG for the README."""

import argparse
import os
import shlex
import subprocess
import sys
from html import escape
from pathlib import Path

from rich.cells import cell_len
from rich.console import Console
from rich.terminal_theme import TerminalTheme
from rich.text import Text

# Black, red, green, yellow, blue, magenta, cyan and white.
COLOURS = [
    (72, 79, 88),
    (255, 123, 114),
    (86, 211, 100),
    (227, 179, 65),
    (121, 192, 255),
    (210, 168, 255),
    (86, 212, 221),
    (230, 237, 243),
]
THEME = TerminalTheme((22, 27, 34), COLOURS[-1], COLOURS)
FONTS = "ui-monospace, SFMono-Regular, Menlo, Consolas, 'DejaVu Sans Mono', monospace"
CELL, ROW, MARGIN = 8.4, 20, 20


def run(arguments: list[str]) -> Text:
    terminal = {"FORCE_COLOR": "1", "NO_COLOR": "", "COLUMNS": "100", "PYTHONIOENCODING": "utf-8"}
    environment = {**os.environ, **terminal}
    command = [sys.executable, "-m", "kcheck", *arguments]
    done = subprocess.run(command, env=environment, capture_output=True, encoding="utf-8")
    if done.returncode != 1 or not done.stdout:
        sys.exit(f"expected a finding, but kcheck's status is {done.returncode}\n{done.stderr}")
    return Text.from_ansi(f"$ {shlex.join(['kcheck', *arguments])}\n{done.stdout.rstrip()}")


def svg(screen: Text) -> str:
    """Each piece is placed and stretched to its cells, so columns line up in any installed font."""
    console = Console()
    rows = screen.split("\n", allow_blank=True)
    width = round(max(row.cell_len for row in rows) * CELL) + 2 * MARGIN
    height = len(rows) * ROW + 2 * MARGIN
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}" width="{width}"'
        f' font-family="{FONTS}" font-size="14">',
        f'<rect width="100%" height="100%" rx="8" fill="{THEME.background_color.hex}"/>',
    ]
    for number, row in enumerate(rows):
        column = 0
        for text, style, _ in row.render(console):
            if word := text.strip():
                fill = THEME.foreground_color
                if style and style.color:
                    fill = style.color.get_truecolor(THEME)
                weight = ' font-weight="bold"' if style and style.bold else ""
                x = MARGIN + (column + text.index(word)) * CELL
                shown = escape(word, quote=False).replace(" ", "&#160;")
                parts.append(
                    f'<text x="{x:.1f}" y="{MARGIN + 14 + number * ROW}" fill="{fill.hex}"{weight}'
                    f' textLength="{cell_len(word) * CELL:.1f}">{shown}</text>'
                )
            column += cell_len(text)
    return "\n".join([*parts, "</svg>\n"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, epilog="Other options go to kcheck.")
    parser.add_argument("file")
    default = Path(__file__).resolve().parents[1] / "docs" / "diagnostic.svg"
    parser.add_argument("--output", type=Path, default=default)
    options, rest = parser.parse_known_args()
    picture = svg(run(["check", options.file, *rest]))
    options.output.parent.mkdir(parents=True, exist_ok=True)
    options.output.write_text(picture, encoding="utf-8")


if __name__ == "__main__":
    main()
