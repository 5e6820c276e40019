"""The recorded part of one source file, parsed."""

import ast
import re
import warnings
from collections.abc import Iterator, Mapping
from functools import lru_cache
from itertools import accumulate

Node = ast.stmt | ast.expr | ast.keyword
Span = tuple[int, int]
"""Offsets into the excerpt's bytes."""
_MAX_CHARACTERS = 500_000  # More than a recording's own excerpt can have; a stranger's file may hold anything.
_ONLY_HEADS = (ast.Try, ast.FunctionDef, ast.AsyncFunctionDef)  # Their header does no work.


class Excerpt:
    def __init__(self, text: str) -> None:
        self.tree = ast.parse(text)
        self._data = text.encode()
        self._line_starts = [0, *accumulate(map(len, self._data.splitlines(keepends=True)))]
        self._parents = {child: node for node in ast.walk(self.tree) for child in ast.iter_child_nodes(node)}
        self._own_expressions: dict[ast.stmt, list[ast.expr]] = {}

    def ancestors(self, node: ast.AST) -> Iterator[ast.AST]:
        """Innermost first."""
        while node in self._parents:
            node = self._parents[node]
            yield node

    def statement_on(self, line: int) -> ast.stmt | None:
        """The innermost one on a line; of `if done: break`, the `if`; after `try:` or `def f():`, the rest."""
        statements = (node for node in self._parents if isinstance(node, ast.stmt))
        covering = [node for node in statements if node.lineno <= line <= (node.end_lineno or 0)]
        found = max(
            covering, key=lambda node: (node.lineno, not isinstance(node, _ONLY_HEADS), -node.col_offset), default=None
        )
        if found and is_left_out(found):
            return None
        if found and self.own_span(found)[1] < self._line_starts[line - 1]:  # A gap in a block.
            return None
        return found

    def span(self, node: Node) -> Span:
        end = self._line_starts[(node.end_lineno or 0) - 1] + (node.end_col_offset or 0)
        return self._line_starts[node.lineno - 1] + node.col_offset, end

    def own_span(self, statement: ast.stmt) -> Span:
        """Of a compound statement, its header."""
        start, end = self.span(statement)
        inner = (node for node in ast.walk(statement) if isinstance(node, ast.stmt) and node is not statement)
        return start, min((self.span(node)[0] for node in inner), default=end)

    def own_expressions(self, statement: ast.stmt) -> list[ast.expr]:
        """Outermost first. Of a compound statement, those in its header."""
        if statement not in self._own_expressions:
            start, end = self.own_span(statement)
            nodes = (node for node in ast.walk(statement) if isinstance(node, ast.expr))
            self._own_expressions[statement] = [node for node in nodes if start <= self.span(node)[0] < end]
        return self._own_expressions[statement]

    def text(self, span: Span, changes: Mapping[Span, str] | None = None) -> str:
        """On one line."""
        done, end = span
        pieces = []
        for (start, stop), replacement in sorted((changes or {}).items()):
            pieces += [self._data[done:start].decode(), replacement]
            done = stop
        return _on_one_line("".join([*pieces, self._data[done:end].decode()]))


def last_name(node: ast.expr | None) -> str:
    """`score`, for `score` and `model.score`."""
    match node:
        case ast.Name(id=name) | ast.Attribute(attr=name):
            return name
    return ""


def is_left_out(statement: ast.stmt) -> bool:
    """Whether it stands for code that was not recorded."""
    return isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant)


def _on_one_line(code: str) -> str:
    # An excerpt has no comments and no strings of several lines, so each line break is mere layout.
    code = re.sub(r"\\\n", "\n", code.strip())
    code = re.sub(r"(?<=[(\[{])\s*\n\s*|,?\s*\n\s*(?=[)\]}])|\s*\n\s*(?=\.[^\d.])", "", code)
    return re.sub(r"\s*\n\s*", " ", code)


@lru_cache(maxsize=256)
def parsed(text: str) -> Excerpt | None:
    if len(text) > _MAX_CHARACTERS:
        return None
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return Excerpt(text)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None


def parsed_line(text: str, line: int) -> Excerpt | None:
    """One line alone, which is all that the first recordings hold. None unless it is a whole statement."""
    if line > _MAX_CHARACTERS:
        return None
    code = "\n" * (line - 1) + re.sub(r"""\s+#[^"']*$""", "", text.strip())
    if code.endswith(","):  # `chunksize=1,` is part of a call, though it parses alone.
        return None
    return parsed(code + " ..." if code.endswith(":") else code)
