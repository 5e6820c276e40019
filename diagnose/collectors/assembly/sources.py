"""The text of the user's lines that a recording may cite, read once and with secrets masked."""

import ast
import tokenize
import warnings
from collections.abc import Iterable
from pathlib import Path

from diagnose.recording.model import SourceLine
from diagnose.recording.place import Place
from diagnose.recording.secrets import mask

MAX_FILE_BYTES = 2_000_000
MAX_LINE_CHARACTERS = 200
NAMELESS_FILE = "<dynamic-code>"
"""What cloudpickle calls the file of a function that it sends by value."""


class Sources:
    def __init__(self) -> None:
        self._files: dict[str, list[str]] = {}
        self._parsed: dict[str, list[ast.AST]] = {}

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

    def locate(self, place: Place) -> Place:
        """Gives a function that was sent by value its file back: the one that has that function at that line."""
        if place.file != NAMELESS_FILE:
            return place
        for file in self._files:
            for node in self._nodes(file):
                if isinstance(node, ast.FunctionDef | ast.Lambda) and node.lineno <= place.line <= (
                    node.end_lineno or 0
                ):
                    if place.function.startswith("<") or place.function == getattr(node, "name", None):
                        return Place(file, place.line, place.function, place.user)
        return place

    def _block_ends(self, file: str) -> dict[int, int]:
        return {node.lineno: node.end_lineno or 0 for node in self._nodes(file) if isinstance(node, ast.With)}

    def _nodes(self, file: str) -> list[ast.AST]:
        if file not in self._parsed:
            try:
                with warnings.catch_warnings():
                    warnings.simplefilter("ignore")
                    nodes = list(ast.walk(ast.parse("".join(self._files[file]))))
            except (SyntaxError, ValueError, RecursionError):
                nodes = []
            self._parsed[file] = [node for node in nodes if isinstance(node, ast.With | ast.FunctionDef | ast.Lambda)]
        return self._parsed[file]


def _read_lines(path: Path) -> list[str]:
    try:
        if not path.is_file() or path.stat().st_size > MAX_FILE_BYTES:
            return []
        with tokenize.open(path) as file:
            return file.readlines()
    except (OSError, SyntaxError, ValueError):
        return []
