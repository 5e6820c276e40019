"""The loop or comprehension around an expression."""

import ast
from typing import NamedTuple

from diagnose.analyzers.lines.match import names_in
from diagnose.analyzers.source import Statement
from diagnose.analyzers.source.statement import Comprehension


class Iteration(NamedTuple):
    """A `for` statement or a comprehension."""

    variable: ast.expr
    items: ast.expr
    node: ast.AST

    @property
    def changing_names(self) -> set[str]:
        """Those that get a new value in each pass."""
        return names_in(self.node, ast.Store)

    @property
    def can_stop_early(self) -> bool:
        return any(isinstance(node, ast.Break | ast.Return) for node in ast.walk(self.node))

    @property
    def is_plain(self) -> bool:
        """A comprehension with one `for` and no `if`."""
        loops = self.node.generators if isinstance(self.node, Comprehension) else []
        return len(loops) == 1 and not loops[0].ifs

    def always_reaches(self, statement: Statement) -> bool:
        """Of a `for` statement: no branch or `continue` lets a pass skip `statement`."""
        skips = (node for node in ast.walk(self.node) if isinstance(node, ast.Continue))
        is_in_body = bool(statement.enclosing) and statement.enclosing[0].node is self.node
        return is_in_body and not any(node.lineno < statement.node.lineno for node in skips)


def iteration_around(statement: Statement, node: ast.AST) -> Iteration | None:
    """The innermost one that evaluates `node` in each pass."""
    for parent in statement.excerpt.ancestors(node):
        if isinstance(parent, ast.FunctionDef | ast.AsyncFunctionDef):
            break
        if isinstance(parent, Comprehension | ast.For):
            loop = parent if isinstance(parent, ast.For) else parent.generators[-1]
            if node not in ast.walk(loop.iter):
                return Iteration(loop.target, loop.iter, parent)
    return None
