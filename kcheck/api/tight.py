"""A text with no space inside a dotted name or before the parenthesis of a call."""

import re
from bisect import bisect_right

_SPACE = " \t\f\n\\"
_LOOSE_DOT = re.compile(r"\.(?:[\s\\]+|(?<=[\s\\]\.))")
_LOOSE_CALL = re.compile(r"\((?<=[\w\s\\]\s\()")


class Tight:
    def __init__(self, text: str) -> None:
        gaps: set[tuple[int, int]] = set()
        for match in (*_LOOSE_DOT.finditer(text), *_LOOSE_CALL.finditer(text)):
            start = end = match.start()
            while start and text[start - 1] in _SPACE:
                start -= 1
            if _ends_in_name(text, start):
                gaps.update(((start, end), (end + 1, match.end())))
        pieces: list[str] = []
        self._places, self._removed = [0], [0]
        done = 0
        for start, end in sorted(gaps):
            if done <= start < end:
                pieces.append(text[done:start])
                self._places.append(start - self._removed[-1])
                self._removed.append(self._removed[-1] + end - start)
                done = end
        self.text = "".join([*pieces, text[done:]])

    def original(self, offset: int) -> int:
        return offset + self._removed[bisect_right(self._places, offset) - 1]


def _ends_in_name(text: str, end: int) -> bool:
    """Whether code, not a comment or a number, comes before an offset."""
    line = text[text.rfind("\n", 0, end) + 1 : end]
    return line.rstrip("0123456789")[-1:].isidentifier() and "#" not in line
