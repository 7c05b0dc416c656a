"""Rows of styled text, and writing them so that nothing in them can steer the terminal."""

import os
import re
import unicodedata
from collections.abc import Iterable
from typing import TextIO

Row = list[tuple[str, str]]
"""The pieces of one line: text, and its rich style."""

SEVERITY = {"error": "bold bright_red", "warning": "bold yellow", "note": "bold bright_green"}
FRAME = "bold bright_blue"
_MAX_COLUMNS = 120


def printable(text: str) -> str:
    """`text` on one line, with control characters and undecodable bytes spelled out."""
    return text if text.isprintable() else "".join(map(_spelled, text))


def _spelled(character: str) -> str:
    if character.isprintable() or unicodedata.category(character) in ("Zs", "Cn"):
        return character
    if "\udc80" <= character <= "\udcff":
        return f"\\x{ord(character) - 0xDC00:02x}"
    return ascii(character)[1:-1]


def one_line(text: str) -> str:
    """A message that quotes code of several lines, joined."""
    return " ".join(line.strip() for line in text.split("\n"))


def width(text: str) -> int:
    """The terminal cells that printable `text` takes."""
    if text.isascii():
        return len(text)
    return sum(
        2 if unicodedata.east_asian_width(character) in "WF" else 1
        for character in text
        if unicodedata.category(character) not in ("Mn", "Me")
    )


def prose(text: str, style: str = "") -> Row:
    """A message, with the code between its backticks set off."""
    parts = text.split("`")
    if len(parts) % 2 == 0:
        return [(text, style)]
    return [
        (f"`{part}`", f"{style} bright_cyan") if index % 2 else (part, style)
        for index, part in enumerate(parts)
    ]


def unstyled(row: Row) -> str:
    return printable("".join(text for text, _ in row)).rstrip()


def has_colour(file: TextIO) -> bool:
    if os.environ.get("NO_COLOR"):
        return False
    if os.environ.get("FORCE_COLOR", "0") not in ("", "0"):
        return True
    return file.isatty() and os.environ.get("TERM") != "dumb"


def columns(file: TextIO) -> int | None:
    """The width to wrap prose at. Output that no one is looking at is not wrapped."""
    if not (file.isatty() or has_colour(file)):
        return None
    import shutil

    return min(max(shutil.get_terminal_size((_MAX_COLUMNS, 0)).columns, 60), _MAX_COLUMNS)


def wrapped(line: str, limit: int | None) -> list[str]:
    """`line` broken at spaces, but not inside backticks, to fit in `limit` cells."""
    if limit is None or width(line) <= limit or line.startswith(" "):
        return [line]
    first, *words = re.findall(r"(?:`[^`]*`|[^ ])+", line)
    lines = [first]
    for word in words:
        if width(f"{lines[-1]} {word}") <= limit:
            lines[-1] += f" {word}"
        else:
            lines.append(word)
    return lines


def encodable(text: str, file: TextIO) -> str:
    encoding = getattr(file, "encoding", None) or "utf-8"
    return text.encode(encoding, "backslashreplace").decode(encoding)


def draw(rows: Iterable[Row], file: TextIO) -> None:
    rows = list(rows)
    # Loading rich would be a good part of a clean run, whose output has no style.
    if has_colour(file) and any(style for row in rows for _, style in row):
        from rich.color import ColorSystem
        from rich.style import Style

        lines = [
            "".join(
                Style.parse(style).render(printable(text), color_system=ColorSystem.STANDARD)
                for text, style in row
            )
            for row in rows
        ]
    else:
        lines = [unstyled(row) for row in rows]
    file.write(encodable("".join(f"{line}\n" for line in lines), file))
