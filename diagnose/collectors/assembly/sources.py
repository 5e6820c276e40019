"""The text of the user's lines that a recording may cite, read once and with secrets masked."""

import ast
import tokenize
from collections.abc import Iterable
from pathlib import Path

from diagnose.collectors.excerpts import excerpt, parse
from diagnose.recording.model import SourceLine
from diagnose.recording.place import NAMELESS_FILE, Place
from diagnose.recording.secrets import mask

MAX_FILE_BYTES = 2_000_000
MAX_LINE_CHARACTERS = 200
MAX_EXCERPT_CHARACTERS = 400_000  # Of all files together.
_CODE_NAMES: dict[type[ast.AST], str] = {
    ast.Lambda: "<lambda>",
    ast.ListComp: "<listcomp>",
    ast.SetComp: "<setcomp>",
    ast.DictComp: "<dictcomp>",
    ast.GeneratorExp: "<genexpr>",
}
_KEPT_NODES: tuple[type[ast.stmt | ast.expr], ...] = (ast.With, ast.FunctionDef, *_CODE_NAMES)


class Sources:
    def __init__(self) -> None:
        self._files: dict[str, list[str]] = {}
        self._trees: dict[str, ast.Module | None] = {}
        self._excerpts: dict[str, tuple[set[int], str]] = {}
        self._parsed: dict[str, list[ast.stmt | ast.expr]] = {}

    def read(self, file: str) -> list[str]:
        """Call this when a file is first seen: the user may edit it while a long job runs."""
        if file not in self._files:
            self._files[file] = _read_lines(Path(file))
        return self._files[file]

    def cite(self, places: Iterable[Place]) -> dict[str, dict[int, SourceLine]]:
        cited: dict[str, dict[int, SourceLine]] = {}
        for file, number in sorted({(place.file, place.line) for place in places}):
            lines = self.read(file)
            if 0 < number <= len(lines):
                text = lines[number - 1].strip()
                block_end = self._block_ends(file).get(number) if text.startswith("with ") else None
                cited.setdefault(file, {})[number] = SourceLine(mask(text[:2000])[:MAX_LINE_CHARACTERS], block_end)
        return cited

    def excerpts(self, places: Iterable[Place]) -> dict[str, str]:
        """The user's code around `places`. If there is too much, the files that come first are kept."""
        lines_by_file: dict[str, set[int]] = {}
        for place in places:
            if place.user:
                lines_by_file.setdefault(place.file, set()).add(place.line)
        kept = {}
        room = MAX_EXCERPT_CHARACTERS
        for file, lines in lines_by_file.items():
            if 0 < len(text := self._excerpt(file, lines)) <= room:
                kept[file] = text
                room -= len(text)
        return kept

    def locate(self, place: Place) -> Place:
        """Gives a function that was sent by value its file back: the one that has that function at that line."""
        if place.file != NAMELESS_FILE:
            return place
        for file in self._files:
            for node in self._nodes(file):
                name = node.name if isinstance(node, ast.FunctionDef) else _CODE_NAMES.get(type(node))
                if name == place.function and node.lineno <= place.line <= (node.end_lineno or 0):
                    return Place(file, place.line, place.function, place.user)
        return place

    def _block_ends(self, file: str) -> dict[int, int]:
        return {node.lineno: node.end_lineno or 0 for node in self._nodes(file) if isinstance(node, ast.With)}

    def _excerpt(self, file: str, lines: set[int]) -> str:
        # A live view builds the run again and again.
        if file not in self._excerpts or self._excerpts[file][0] != lines:
            tree = self._tree(file)
            self._excerpts[file] = lines, excerpt("".join(self.read(file)), tree, lines) if tree else ""
        return self._excerpts[file][1]

    def _tree(self, file: str) -> ast.Module | None:
        if file not in self._trees:
            self._trees[file] = parse("".join(self.read(file)))
        return self._trees[file]

    def _nodes(self, file: str) -> list[ast.stmt | ast.expr]:
        if file not in self._parsed:
            tree = self._tree(file)
            nodes = ast.walk(tree) if tree else []
            self._parsed[file] = [node for node in nodes if isinstance(node, _KEPT_NODES)]
        return self._parsed[file]


def _read_lines(path: Path) -> list[str]:
    try:
        if not path.is_file() or path.stat().st_size > MAX_FILE_BYTES:
            return []
        with tokenize.open(path) as file:
            return file.readlines()
    except (OSError, SyntaxError, ValueError):
        return []
