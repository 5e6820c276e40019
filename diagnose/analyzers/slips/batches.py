"""A loop that hands out a list in batches, and so waits for the slowest task of each."""

import ast
import re
from typing import NamedTuple

from diagnose.analyzers.attribution.view import View
from diagnose.analyzers.lines.match import called_name, names_in
from diagnose.analyzers.lines.passes import carried_names
from diagnose.analyzers.source import Statement, statement_at
from diagnose.recording.place import Place

_CUTTERS = re.compile("batch|chunk|grouper|partition_all|array_split")


class BatchLoop(NamedTuple):
    loop: Statement
    handing_out: Statement
    whole: str
    """The code of all items."""
    batch: list[ast.expr]
    """Where `handing_out` names one batch of them."""


def batch_loop(view: View, place: Place | None) -> BatchLoop | None:
    """The one around the line that hands out tasks, unless a batch needs the results of an earlier one."""
    statement = statement_at(view.run, place)
    for loop in statement.loops if statement else []:
        if statement and (found := _cut_by(loop, statement)):
            return None if carried_names(loop, statement) else found
    return None


def _cut_by(loop: Statement, statement: Statement) -> BatchLoop | None:
    match loop.node:
        case ast.For(target=ast.Name(id=name), iter=ast.Call(args=[whole, *_]) as call) if _CUTTERS.search(
            called_name(call)
        ):
            uses = [node for node in statement.expressions if isinstance(node, ast.Name) and node.id == name]
            return BatchLoop(loop, statement, loop.text_of(whole), list(uses))
        case ast.For(target=ast.Name(id=name)):
            for node in ast.walk(loop.node):
                match node:
                    case ast.Subscript(value=whole, slice=ast.Slice(lower=ast.expr() as lower), ctx=ast.Load()):
                        if name in names_in(lower) and node.lineno <= (statement.node.end_lineno or 0):
                            here: list[ast.expr] = [node] if node in statement.expressions else []
                            return BatchLoop(loop, statement, loop.text_of(whole), here)
    return None
