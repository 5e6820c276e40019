"""Advice for a value that every task is sent, and that changes while the workers live. A copy of it would go stale."""

import ast

from msgspec.structs import replace

from diagnose.analyzers.advice.advice import Advice
from diagnose.analyzers.advice.handout import Handout, Start
from diagnose.analyzers.lines.match import names_in
from diagnose.analyzers.lines.paths import changed_among
from diagnose.analyzers.remedy import Remedy
from diagnose.analyzers.source import Statement
from diagnose.analyzers.timeline.stacks import short
from diagnose.recording.model import Payload


def rounds_around(handout: Handout, start: Start | None) -> Statement | None:
    """The widest block around the call that runs again and again for the same workers."""
    statement, function = handout.statement, handout.statement.function
    if function and start and function is not start.statement.function and "self" in names_in(statement.node):
        return statement.at(function)
    outside = [each for each in statement.loops if not start or start.statement.node not in ast.walk(each.node)]
    return outside[-1] if outside else None


def changed_in_rounds(rounds: Statement | None, names: list[str]) -> list[str]:
    return changed_among(names, rounds.node) if rounds else []


def send_changes(handout: Handout, rounds: Statement, name: str, payload: Payload | None, remedy: Remedy) -> Advice:
    remedy = replace(remedy, action="send-changes", subject=name)
    where = f"in `{rounds.node.name}`" if isinstance(rounds.node, ast.FunctionDef) else "in the loop"
    why = f"`{name}` changes {where} at {short(rounds.place)}, so a copy that the workers keep would go stale."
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
    prose = f"{why} Send {fixed} to each worker once, and pass `{handout.task}` only what changes."
    return Advice(f"{prose} If all of it changes, give the workers fewer, larger tasks.", remedy=remedy)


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
