"""Moves what a loop works out anew in each pass to above that loop."""

import ast
from collections.abc import Iterator

import libcst as cst

from diagnose.fixes.outcome import Edit
from diagnose.fixes.request import Request
from diagnose.fixes.syntax import nodes
from diagnose.fixes.syntax.rewrite import Rewrite, statements
from diagnose.fixes.syntax.source import Source


def hoist(request: Request) -> Iterator[Edit]:
    """The advice's code is the whole statement, or a name for each part of it and then the statement."""
    source, statement = request.source, request.source.statement_at(request.line)
    if statement is None:
        return
    rewrite, loops = Rewrite(source), source.loops_around(statement)
    *naming, _ = request.remedy.text.splitlines()
    if not naming and loops and (assigned := nodes.assignment(statement)):
        rewrite.replace(statement, [])
        rewrite.before(source.statement_of(loops[0]), [statement.with_changes(leading_lines=[])])
        if _is_set_only_here(source, loops[0], assigned[0]):
            yield rewrite.edit(f"work out `{assigned[0]}` once, above the loop", statement)
        return
    names = []
    for name, value in filter(None, map(nodes.assignment, statements("\n".join(naming)))):
        parts = [part for part in source.at(request.line, type(value)) if _reads_alike(part, value)]
        if not parts:
            return
        is_in_own_loop = any(isinstance(each, nodes.Comprehension | cst.Lambda) for each in source.ancestors(parts[0]))
        above = statement if is_in_own_loop or not loops else source.statement_of(loops[0])
        names.append(source.fresh(name))
        rewrite.before(above, f"{names[-1]} = {nodes.code(parts[0])}")
        for part in parts:
            rewrite.swap(part, names[-1])
    if names:
        yield rewrite.edit(f"work out {' and '.join(f'`{name}`' for name in names)} once, above the loop", statement)


def _reads_alike(one: cst.BaseExpression, other: cst.BaseExpression) -> bool:
    return len({ast.dump(ast.parse(f"({nodes.code(each)})")) for each in (one, other)}) == 1


def _is_set_only_here(source: Source, loop: cst.CSTNode, name: str) -> bool:
    uses = [each for each in nodes.find(loop, cst.Name) if each.value == name and source.context(each)]
    return [each for each in source.bindings(uses[0]) if source.is_within(each, loop)] == uses[:1]
