"""Lines of text that fit a terminal's width and its encoding."""

from __future__ import annotations

import re
from typing import TextIO

from rich.console import Console
from rich.text import Text

from diagnose.reports.text import code_spans, plain

CODE_STYLE = "cyan"
CODE_INDENT = 6  # Sets code off from the prose above it.
_NARROWEST, _WIDEST = 20, 100  # Prose is hard to read outside these.
MARGIN_PARTS = 3  # A name or an indent takes at most a third of a line, and leaves the rest to the content.
_LEAST_ROOM = 8  # However deep the indent, a word must fit.
_BEFORE_UNIT = re.compile(r"(?<=\d) (?=(?:m?s|min|h|[kMGT]B)\b)")
_GLUE = "\u2800"
"""Stands in for a space at which no line may break: rich breaks even at a no-break space."""
_ASCII = str.maketrans(
    dict(zip("×–—·•‘’“”≈±µ✖▲✔█▓▒░▁▂▃▄▅▆▇", "x--.*''\"\"~~ux!+#=+?_.-~=+*", strict=True))
    | {"→": "->", "…": "...", "≥": ">=", "≤": "<="}
)

_CONTINUATION = 4  # One level of Python's indentation.


def console_for(stream: TextIO) -> Console:
    return Console(file=stream, force_jupyter=False, markup=False, emoji=False, highlight=False)


class Lines:
    """Collects a report. All text enters through `text`, so none is read as markup or reaches the terminal raw."""

    def __init__(self, console: Console, width: int, encoding: str) -> None:
        self.width = max(_NARROWEST, min(width, _WIDEST))
        self.lines: list[Text] = []
        self._console = console
        self._encoding = encoding

    @classmethod
    def on(cls, stream: TextIO) -> Lines:
        console = console_for(stream)
        return cls(console, console.width, console.encoding)

    def print(self) -> None:
        self._console.print(*self.lines, sep="\n")

    def text(self, content: str, style: str = "") -> Text:
        content = plain(content)
        if not self._encoding.startswith("utf"):
            content = content.translate(_ASCII).encode(self._encoding, "backslashreplace").decode(self._encoding)
        return Text.assemble((content, style))

    def prose(self, sentence: str, style: str = "") -> Text:
        """Backticks stay, since without colour nothing else marks code."""
        spans = code_spans(sentence)
        return Text.assemble(*(self.text(f"`{s}`", CODE_STYLE) if code else self.text(s, style) for s, code in spans))

    def cell(self, content: str, width: int, style: str = "") -> Text:
        """Exactly `width` wide. The middle is dropped, since names tend to differ at their end."""
        text = self.text(content, style)
        if text.cell_len > width:
            dots = self.text("…", style)
            kept = max(2, width - len(dots))
            text = text[: kept // 2] + dots + text[-(kept - kept // 2) :]
        text.truncate(width, overflow="crop", pad=True)
        return text

    def add(self, *parts: Text, indent: int = 0, hang: int = 0) -> None:
        """A paragraph; lines after its first are indented by `hang` more."""
        text = Text.assemble(*parts)
        room = max(_LEAST_ROOM, self.width - indent - hang)
        first, rest = text[:hang], text[hang:]
        rest.plain = _BEFORE_UNIT.sub(_GLUE, rest.plain)
        for number, line in enumerate(rest.wrap(self._console, room, overflow="fold")):
            line.plain = line.plain.replace(_GLUE, " ")
            whole = Text(" " * indent) + (Text(" " * hang) if number else first) + line
            whole.rstrip()
            if whole.plain.lstrip().startswith("::"):
                # GitHub Actions would obey this line of its log as a command.
                whole = Text("\\") + (whole[1:] if whole.plain[0] == " " else whole)
            self.lines.append(whole)

    def code(self, line: str, indent: int) -> None:
        """If it must be broken, the rest is indented, as a programmer would do."""
        depth = len(line) - len(line.lstrip(" "))
        self.add(
            self.text(line, CODE_STYLE), indent=indent, hang=min(depth + _CONTINUATION, self.width // MARGIN_PARTS)
        )

    def flow(self, items: list[Text], separator: str, indent: int = 0) -> None:
        """As many items on a line as fit, breaking only between them."""
        row = Text()
        for item in items:
            joined = row + self.text(separator, "dim") + item if row else item
            if row and joined.cell_len > self.width - indent:
                self.add(row, indent=indent)
                joined = item
            row = joined
        self.add(row, indent=indent)

    def gap(self) -> None:
        if self.lines and self.lines[-1]:
            self.lines.append(Text())
