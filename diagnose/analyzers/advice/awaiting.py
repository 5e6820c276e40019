"""Advice for coroutines."""

import ast

from diagnose.analyzers.advice.advice import Advice, Writer
from diagnose.analyzers.attribution.view import View
from diagnose.analyzers.engines import event_loop_profile
from diagnose.analyzers.lines.iteration import iteration_around
from diagnose.analyzers.lines.match import names_in
from diagnose.analyzers.lines.passes import results_fed_back
from diagnose.analyzers.remedy import Remedy
from diagnose.analyzers.source import Statement, statement_at
from diagnose.analyzers.source.statement import Comprehension
from diagnose.analyzers.timeline.stacks import short


def statements_run_by(start: Statement) -> list[Statement]:
    """Those of the coroutines that it calls, and that they call, as far as their source was recorded."""
    found, seen = [start], set()
    for statement in found:
        for definition in filter(None, (statement.definition(call.name) for call in statement.calls)):
            if isinstance(definition.node, ast.AsyncFunctionDef) and definition.node not in seen:
                seen.add(definition.node)
                found += [definition.at(node) for node in ast.walk(definition.node) if isinstance(node, ast.stmt)]
    return found


def awaited_in_each_pass(statement: Statement) -> ast.Call | None:
    """A call that a `for` loop or a comprehension awaits, and whose arguments do not come from the pass before."""
    if not isinstance(statement.node, ast.Expr | ast.Assign | ast.AugAssign | ast.Return):
        return None
    for node in ast.walk(statement.node):
        if isinstance(node, ast.Await) and (call := _awaited_call(statement, node.value)):
            iteration = iteration_around(statement, node)
            if iteration is None:
                continue
            carried = names_in(statement.node, ast.Store) - names_in(iteration.variable, ast.Store)
            if carried.isdisjoint(names_in(call)) and not results_fed_back(statement, call):
                return call
    return None


def _awaited_call(statement: Statement, awaited: ast.expr) -> ast.Call | None:
    """A task that is awaited right after it was made overlaps with nothing."""
    previous = statement.previous
    if isinstance(awaited, ast.Name) and previous and previous.target == awaited.id:
        made = previous.call()
        is_task = made and made.name in event_loop_profile().event_loop.spawning and len(made.node.args) == 1
        awaited = made.node.args[0] if made and is_task else awaited
    return awaited if isinstance(awaited, ast.Call) else None


def _await_together(view: View, remedy: Remedy) -> Advice | None:
    statement = statement_at(view.run, remedy.place)
    call = awaited_in_each_pass(statement) if statement else None
    iteration = iteration_around(statement, call) if statement and call else None
    if not (statement and call and iteration):
        return None
    text_of, gather = statement.text_of, event_loop_profile().say("gather", "")
    prose = "Start all the calls first, and await them together"
    made_in_loop = iteration.changing_names - names_in(iteration.variable, ast.Store)
    if isinstance(iteration.node, Comprehension):
        is_plain = iteration.is_plain
    else:
        is_plain = statement.enclosing[0].node is iteration.node and made_in_loop.isdisjoint(names_in(call))
    if is_plain:
        calls = f"({text_of(call)} for {text_of(iteration.variable)} in {text_of(iteration.items)})"
        return Advice(f"{prose}. The results come in order:", [gather.format(calls=calls)])
    code = [f"pending.append({text_of(call)})   # in the loop", f"{gather.format(calls='pending')}   # after it"]
    return Advice(f"{prose}:", code)


def _use_processes(view: View, remedy: Remedy) -> Advice | None:
    """For the calls that go to the loop's own threads."""
    engine, start = event_loop_profile(), statement_at(view.run, view.main_place)
    # A call that runs as a task of its own is seen only at the line that started the loop.
    statements = statements_run_by(start) if start else []
    calls = [(each, call) for each in statements if (call := each.call(*engine.event_loop.offloading))]
    if len(calls) != 1 or calls[0][1].node.keywords:
        return None
    [(statement, call)] = calls
    arguments = [call.text_of(each) for each in call.node.args]
    if arguments[:1] == ["None"]:
        del arguments[0]
    prose = (
        "Use processes, which each have a GIL of their own. Start the event loop below "
        f'`if __name__ == "__main__":`, make the executor once, and use it at {short(statement.place)}:'
    )
    moved = engine.say("in-executor", "").format(call=", ".join(arguments))
    return Advice(prose, [engine.say("make-executor", "").format(value=remedy.value), call.replaced_by(moved)])


WRITERS: dict[str, Writer] = {
    "await-together": _await_together,
    "submit-together": _await_together,
    "use-processes": _use_processes,
}
"""Tried where the usual writer of an action has nothing to say."""
