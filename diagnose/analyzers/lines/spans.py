"""Which lines may have spent the time that the probe saw at a later one.

The probe gets the GIL only at a backward jump, at a function's start, and after a call of compiled code.
"""

import ast

from diagnose.analyzers.lines.profile import Profile, Seen
from diagnose.analyzers.source import Statement

# The interpreter runs these in line, and does not offer the GIL after them.
_INLINED = ("len", "isinstance", "type", "append")
_LOOPS = (ast.For, ast.AsyncFor, ast.While)


def suspects(profile: Profile, seen: Seen) -> list[Statement]:
    """The statements since the last such point, in order. Empty where the source does not tell."""
    statements = [profile.statement(seen.stack[depth]) for depth in seen.user_depths[-2:]]
    last = statements[-1] if statements else None
    if last and isinstance(last.node, ast.FunctionDef) and len(statements) > 1:
        last = statements[0]  # A function that has only just begun has spent nothing yet.
    if last is None or last.place.file not in profile.view.run.excerpts:
        return []
    if isinstance(last.node, _LOOPS):  # The jump back may carry the line of the loop's head.
        return [last, *map(last.at, _statements_in(last.node.body))]
    found = [last]
    for node in _before(last):
        if _ends_with_handover(last.at(node)):
            break
        found = [*map(last.at, _statements_in([node])), *found]
    earlier = {each.node: each for each in found if each.node.lineno <= last.node.lineno}
    return sorted(earlier.values(), key=lambda each: each.node.lineno)


def with_callees(statements: list[Statement]) -> list[Statement]:
    """A function of the user's returns without handing over the GIL, so its time lands in its caller."""
    callees = (callee for each in statements for call in each.calls for callee in each.definitions(call.name))
    bodies = ((each, each.node.body) for each in callees if isinstance(each.node, ast.FunctionDef))
    return [*statements, *(callee.at(node) for callee, body in bodies for node in _statements_in(body))]


def _before(statement: Statement) -> list[ast.stmt]:
    """What runs before it in the same pass through its loop or function, nearest first."""
    earlier: list[ast.stmt] = []
    child: ast.AST = statement.node
    for parent in statement.excerpt.ancestors(child):
        for _, block in ast.iter_fields(parent):
            if isinstance(block, list) and child in block:
                earlier += [node for node in reversed(block[: block.index(child)]) if isinstance(node, ast.stmt)]
        if isinstance(parent, (*_LOOPS, ast.FunctionDef, ast.AsyncFunctionDef)):
            break
        if isinstance(parent, ast.If):
            earlier.append(parent)
        child = parent
    return earlier


def _statements_in(block: list[ast.stmt]) -> list[ast.stmt]:
    return [node for each in block for node in ast.walk(each) if isinstance(node, ast.stmt)]


def _ends_with_handover(statement: Statement) -> bool:
    match statement.node:
        case ast.Assign(value=ast.Call()) | ast.Expr(value=ast.Call()):
            call = statement.calls[0]
            is_users = any(isinstance(each.node, ast.FunctionDef) for each in statement.definitions(call.name))
            return call.name not in _INLINED and call.receiver != "self" and not is_users
        case ast.Expr(value=ast.Constant()) | ast.FunctionDef() | ast.ClassDef() | ast.Import() | ast.ImportFrom():
            return True
    return isinstance(statement.node, _LOOPS)
