"""Markdown in which text from the job stays text."""

import re
from collections.abc import Sequence

from diagnose.reports import text

_SYNTAX = re.compile(r"[\\`*_\[\]|~$#!]")
_ENTITIES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;"})
# Whatever the escaping, GitHub would notify the user of this name, link to this issue, or load this address.
_LIVE_WORD = re.compile(r"((?<!\S)\S*?(?:@\w|#\d|://|www\.)\S*)")


def bullets(sentences: list[str]) -> str:
    return "\n".join(f"- {paragraph(sentence)}" for sentence in sentences)


def table(rows: Sequence[Sequence[str]]) -> str:
    # In a table a bar ends the cell even inside code.
    head, *body = ("| " + " | ".join(prose(cell.replace("|", "¦")) for cell in row) + " |" for row in rows)
    return "\n".join([head, "|:--" + "|--:" * (len(rows[0]) - 1) + "|", *body])


def paragraph(sentence: str) -> str:
    """Its start opens no list, and is no quick action of GitLab's."""
    return re.sub(r"^(\d*)([-+/=]|(?<=\d)[.)](?= ))", r"\1\\\2", prose(sentence).lstrip())


def prose(sentence: str) -> str:
    pieces: list[tuple[str, bool]] = []
    for span, is_code in text.code_spans(text.plain(sentence)):
        parts = [(span, True)] if is_code else [(p, n % 2 == 1) for n, p in enumerate(_LIVE_WORD.split(span)) if p]
        for part, is_literal in parts:
            # The backticks of two spans in a row would run together.
            joins = is_literal and pieces and pieces[-1][1]
            pieces.append((pieces.pop()[0] + part if joins else part, is_literal))
    return "".join(
        code(p) if is_literal else _SYNTAX.sub(r"\\\g<0>", p).translate(_ENTITIES) for p, is_literal in pieces
    )


def _ticks(content: str, fewest: int) -> str:
    return "`" * max([fewest, *(len(run) + 1 for run in re.findall("`+", content))])


def code(content: str) -> str:
    ticks, pad = _ticks(content, 1), " " * ("`" in content)
    return f"{ticks}{pad}{text.plain(content)}{pad}{ticks}"


def fenced(lines: list[str], language: str = "python") -> str:
    content = "\n".join(map(text.plain, lines))
    return f"{_ticks(content, 3)}{language}\n{content}\n{_ticks(content, 3)}"
