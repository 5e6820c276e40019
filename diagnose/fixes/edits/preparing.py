"""Faster forms that prepare something once, such as a table or a matrix's factors, and use it in each pass."""

from collections.abc import Iterator

import libcst as cst
from libcst.metadata import ExpressionContext

from diagnose.fixes.outcome import Edit
from diagnose.fixes.request import Request
from diagnose.fixes.syntax import imports, nodes
from diagnose.fixes.syntax.nodes import Statement
from diagnose.fixes.syntax.rewrite import Rewrite, statements
from diagnose.fixes.syntax.source import Source

_CHANGING_METHODS = ("append", "extend", "insert", "pop", "remove", "sort", "reverse", "clear", "update")


def prepare_once(request: Request) -> Iterator[Edit]:
    """The advice's code is imports, the steps to take once, and last the statement or its header as it will read."""
    source, old = request.source, request.source.statement_at(request.line)
    *above, last = request.remedy.text.splitlines() or [""]
    if old is None or not above:
        return
    code = statements("\n".join(line.partition("  # ")[0] for line in above))
    needed = [each for each in code if imports.is_import(each)]
    steps = [each for each in code if each not in needed]
    made = {assigned[0] for each in steps if (assigned := nodes.assignment(each))}
    read = {name.value for each in steps for name in nodes.find(each, cst.Name)} - made
    converted = {name for name in made if source.fresh(name) != name}
    rewrite, top = Rewrite(source), _widest_steady_block(source, old, read, converted)
    if top is None or not all(map(_converts_itself, _assigning(steps, converted))) or not _restate(rewrite, old, last):
        return
    rewrite.before(top, steps)
    if needed:
        rewrite.before(imports.first_code(source.module)[0], needed)
    yield rewrite.edit(f"prepare {' and '.join(f'`{name}`' for name in sorted(made))} once, above the loop", old)


def _assigning(steps: list[Statement], names: set[str]) -> list[tuple[str, cst.BaseExpression]]:
    return [assigned for assigned in filter(None, map(nodes.assignment, steps)) if assigned[0] in names]


def _converts_itself(assigned: tuple[str, cst.BaseExpression]) -> bool:
    """`todo = deque(todo)`. Any other name that the file has already would be overwritten."""
    name, value = assigned
    return isinstance(value, cst.Call) and [nodes.code(each.value) for each in value.args] == [name]


def _widest_steady_block(source: Source, old: Statement, read: set[str], converted: set[str]) -> Statement | None:
    """The outermost loop around `old` that leaves the input as it is; else `old`, if it has a comprehension."""
    has_own_loop = isinstance(old, cst.SimpleStatementLine) and bool(nodes.find(old, cst.CompFor))
    found = old if has_own_loop else None
    for loop in source.loops_around(old):
        if _set_in(source, loop) & (read | converted) or _changed_in(source, loop) & read:
            break
        found = source.statement_of(loop)
    return found


def _set_in(source: Source, loop: cst.CSTNode) -> set[str]:
    """Without a comprehension's own variables."""
    own = {name for each in nodes.find(loop, cst.CompFor) for name in nodes.find(each.target, cst.Name)}
    names = (each for each in nodes.find(loop, cst.Name) if each not in own)
    return {each.value for each in names if source.context(each) is ExpressionContext.STORE}


def _changed_in(source: Source, loop: cst.CSTNode) -> set[str]:
    items = nodes.find(loop, cst.Subscript)
    stored = (each.value for each in items if source.context(each) is not ExpressionContext.LOAD)
    called = (nodes.receiver(call) for call in nodes.find(loop, cst.Call) if nodes.last_name(call) in _CHANGING_METHODS)
    return {nodes.code(each) for each in (*stored, *called) if each}


def _restate(rewrite: Rewrite, old: Statement, line: str) -> bool:
    """False if `line` is of another kind than `old`."""
    [new] = statements(f"{line} pass" if line.endswith(":") else line)
    match old, new:
        case cst.SimpleStatementLine(body=[_]), cst.SimpleStatementLine():
            rewrite.replace(old, [new])
        case (cst.If(test=test), cst.If(test=faster)) | (cst.For(iter=test), cst.For(iter=faster)):
            rewrite.swap(test, faster)
        case _:
            return False
    return True
