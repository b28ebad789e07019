"""Text with formatting beside it, as Telegram takes it, but counted in characters."""

import re
from typing import NamedTuple

ASTRAL = re.compile("[\U00010000-\U0010ffff]")  # two UTF-16 units each
STYLES = frozenset(("bold", "italic", "strikethrough"))
CODE = frozenset(("code", "pre"))
# These cannot hold each other, and Telegram finds no mention inside them.
ATOMS = CODE | {"text_link"}
LONGEST_URL = 2000
# Telegram refuses a link whose host has no dot, and tg:// links can ping.
WEB_URL = re.compile(r"(?ai)https?://(?:[a-z0-9-]+\.)+[a-z0-9-]+(?::\d{1,5})?(?:[/?#][^\x00-\x20]*)?")


class Span(NamedTuple):
    start: int
    end: int
    kind: str  # an entity type
    detail: str = ""  # a link's URL or a code block's language


def is_linkable(url: str) -> bool:
    return len(url.encode()) <= LONGEST_URL and WEB_URL.fullmatch(url) is not None


class Styled:
    """Grows at its end. A kind that is opened inside itself counts once, as Telegram requires."""

    def __init__(self) -> None:
        self.length = 0
        self.spans: list[Span] = []
        self._pieces: list[str] = []
        self._newlines = 0
        self._open: dict[str, list[tuple[int, str]]] = {}

    @property
    def text(self) -> str:
        return "".join(self._pieces)

    def gap(self, newlines: int) -> None:
        """Asks for line breaks, which are written only if something follows."""
        if self.length and newlines > self._newlines:
            self._newlines = newlines

    def write(self, text: str, kind: str = "", detail: str = "") -> None:
        if self._newlines:
            self._pieces.append("\n" * self._newlines)
            self.length += self._newlines
            self._newlines = 0
        if kind and text:
            self.spans.append(Span(self.length, self.length + len(text), kind, detail))
        self._pieces.append(text)
        self.length += len(text)

    def append(self, other: "Styled") -> None:
        self.write(other.text)
        shift = self.length - other.length
        self.spans += (Span(start + shift, end + shift, kind, detail) for start, end, kind, detail in other.spans)

    def open(self, kind: str, detail: str = "") -> None:
        self._open.setdefault(kind, []).append((self.length + self._newlines, detail))

    def is_open(self, kind: str) -> bool:
        return bool(self._open.get(kind))

    def close(self, kind: str) -> None:
        start, detail = self._open[kind].pop()
        if not self._open[kind] and start < self.length:
            self.spans.append(Span(start, self.length, kind, detail))
