"""Advice for a value that every task is sent, and that changes while the workers live. A copy of it would go stale."""

import ast

from msgspec.structs import replace

from diagnose.analyzers.advice.advice import Advice
from diagnose.analyzers.advice.handout import Handout, Start
from diagnose.analyzers.lines.match import names_in
from diagnose.analyzers.remedy import Remedy
from diagnose.analyzers.source import Statement
from diagnose.analyzers.timeline.stacks import short
from diagnose.recording.model import Payload

_CHANGING_METHODS = frozenset(
    "append extend insert add update pop remove clear sort fit partial_fit step set_params load_state_dict".split()
)


def send_changes(
    handout: Handout, start: Start, names: list[str], payload: Payload | None, remedy: Remedy
) -> Advice | None:
    """None if all of `names` stay as they were when the workers started."""
    scope = _between_calls(handout.statement, start)
    paths = _paths_changed_in(scope.node) if scope else set()
    changed = [name for name in names if any(_overlap(name, path) for path in paths)]
    if not (scope and changed):
        return None
    name, remedy = changed[0], replace(remedy, action="send-changes", subject=changed[0])
    where = f"in `{scope.node.name}`" if isinstance(scope.node, ast.FunctionDef) else "in the loop"
    why = f"`{name}` changes {where} at {short(scope.place)}, so a copy that the workers keep would go stale."
    part = payload.part.partition(".")[0] if payload and payload.part else ""
    read = _attributes_read(handout) if part and name == "self" else None
    if read is not None and part not in read:
        return Advice(
            f"{why} But `{handout.task}` does not use its `{part}`. Add this to the class, so that pickle leaves that "
            "out, also where you save the object:",
            [f'def __getstate__(self): return {{k: v for k, v in vars(self).items() if k != "{part}"}}'],
            remedy,
        )
    fixed = f"`{part}`, if that stays the same," if part else "its large parts that stay the same"
    return Advice(
        f"{why} Send {fixed} once, through the `initializer` at {short(start.statement.place)}, and pass "
        f"`{handout.task}` only what changes. If all of it changes, keep its data in a `SharedMemory` block.",
        remedy=remedy,
    )


def _between_calls(statement: Statement, start: Start) -> Statement | None:
    """The widest block around `statement` that runs again and again for the same workers."""
    function = statement.function
    if function and function is not start.statement.function and "self" in names_in(statement.node):
        return statement.at(function)
    outside = [each for each in statement.loops if start.statement.node not in ast.walk(each.node)]
    return outside[-1] if outside else None


def _paths_changed_in(scope: ast.stmt) -> set[str]:
    """`model.weights`, for `model.weights[0] = 1`."""
    changed: list[ast.expr] = []
    for node in ast.walk(scope):
        match node:
            case ast.Name(ctx=ast.Store()) | ast.Attribute(ctx=ast.Store()) | ast.Subscript(ctx=ast.Store()):
                changed.append(node)
            case ast.Call(func=ast.Attribute(value=owner, attr=method)) if method in _CHANGING_METHODS:
                changed.append(owner)
    return {ast.unparse(node).partition("[")[0] for node in changed}


def _overlap(one: str, other: str) -> bool:
    """`self.table` stays as it is when only `self.weights` is set."""
    return f"{one}.".startswith(f"{other}.") or f"{other}.".startswith(f"{one}.")


def _attributes_read(handout: Handout) -> set[str] | None:
    """Of `self`, by the task's method and those that it calls. None if it may read any."""
    ancestors = handout.statement.excerpt.ancestors(handout.statement.node)
    body = next((each.body for each in ancestors if isinstance(each, ast.ClassDef)), [])
    methods = {each.name: each for each in body if isinstance(each, ast.FunctionDef)}
    if handout.task not in methods:
        return None
    read = [handout.task]
    for name in read:
        nodes = list(ast.walk(methods[name])) if name in methods else []
        used = [node for node in nodes if isinstance(node, ast.Attribute) and ast.unparse(node.value) == "self"]
        if sum(isinstance(node, ast.Name) and node.id == "self" for node in nodes) > len(used):
            return None
        read += sorted({node.attr for node in used} - set(read))
    # What is neither may be a method or a property that was not recorded.
    stores = (node for each in body for node in ast.walk(each) if isinstance(node, ast.Attribute))
    fields = {node.attr for node in stores if isinstance(node.ctx, ast.Store)}
    return set(read) if set(read) <= {*methods, *fields} else None
