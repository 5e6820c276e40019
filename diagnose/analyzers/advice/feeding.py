"""Advice for a main process that keeps its workers waiting."""

import ast

from msgspec.structs import replace

from diagnose.analyzers.advice.advice import INDENT, Advice, Writer
from diagnose.analyzers.advice.expressions import (
    Iteration,
    iteration_around,
    last_name,
    origin,
    quoted,
)
from diagnose.analyzers.advice.handout import Handout, handout_at, start_of
from diagnose.analyzers.attribution.view import View
from diagnose.analyzers.engines import graph_calls
from diagnose.analyzers.lines.match import names_in
from diagnose.analyzers.remedy import Remedy
from diagnose.analyzers.source import Call, Statement, call_at, statement_at
from diagnose.analyzers.source.excerpt import Node
from diagnose.analyzers.source.statement import Comprehension
from diagnose.analyzers.timeline.stacks import callee_at, short


def _move_into_tasks(view: View, remedy: Remedy) -> Advice | None:
    statement = statement_at(view.run, remedy.place)
    if not statement:
        return None
    if writing := _write_in_tasks(view, statement):
        return writing
    step = callee_at(view, view.threads_in("driver"), statement.place)
    call = statement.call(step) if step else None
    advice = call and (_into_handout(view, statement, call) or _into_message(view, statement, call))
    advice = advice or _after_task(view, statement, step) or _in_parallel(view, statement, step)
    if not advice and step and any(step in names_in(each.node) for each in statement.calls):
        advice = Advice(
            f"Only the main process runs `{step}`. Cut its input into pieces, and let the workers run it on each."
        )
    return advice._replace(remedy=replace(remedy, subject=step)) if advice else None


def _write_in_tasks(view: View, statement: Statement) -> Advice | None:
    """`table.compute().to_csv(path)`, on one line or on two."""
    call = statement.call(*graph_calls.WRITE_FILES) if view.run.operations else None
    if not (call and isinstance(call.node.func, ast.Attribute)):
        return None
    match origin(statement, call.node.func.value):
        case made, ast.Call(func=ast.Attribute(value=lazy, attr="compute")):
            prose = "Let the workers write it, without `compute()`. The path then names a folder, with many files:"
            return Advice(prose, [statement.with_replaced(call.node.func.value, made.text_of(lazy))])
    return None


def _write_apart(view: View, remedy: Remedy) -> Advice | None:
    call = call_at(view.run, remedy.place, *graph_calls.WRITE_FILES)
    if not (call and call.argument(graph_calls.ONE_FILE)):
        return None
    prose = (
        "One file is written one partition after another. Write a file for each partition instead. The path then "
        "names a folder:"
    )
    return Advice(prose, [call.without_keyword(graph_calls.ONE_FILE)])


def _into_handout(view: View, statement: Statement, step: Call) -> Advice | None:
    """`submit(check, parse(record))`, or `map(check, [parse(record) for record in records])`."""
    handout = handout_at(view, statement.place)
    if not handout or len(step.node.args) != 1 or step.node.keywords:
        return None
    raw = step.text_of(step.node.args[0])
    items, iteration = handout.items, iteration_around(statement, step.node)
    if handout.arguments == [step.node]:
        inputs = raw
    elif iteration and iteration.node is items and getattr(items, "elt", None) is step.node:
        is_variable = iteration.is_plain and raw == step.text_of(iteration.variable)
        inputs = step.text_of(iteration.items) if is_variable else step.text_of(items)
        inputs = inputs.replace(step.text_of(step.node), raw, 1)
    else:
        return None
    both, star = f"{step.name}_and_{handout.task}", "*" * (handout.method.maps and handout.method.packs_arguments)
    return Advice(
        f"Let the workers run `{step.name}` too: hand them {quoted(raw, 'its input')} as it is. Define the new "
        "function at the top level of the file:",
        [
            f"def {both}(raw): return {step.text_of(handout.function)}({star}{step.callee}(raw))",
            handout.with_task(both, [inputs]),
        ],
    )


def _into_message(view: View, statement: Statement, step: Call) -> Advice | None:
    """`inbox.put(decode(blob))`."""
    sending = statement.call("put", "put_nowait", "send")
    if not (sending and sending.node.args[:1] == [step.node] and len(step.node.args) == 1 and view.groups):
        return None
    raw = step.text_of(step.node.args[0])
    consumer = view.commonest_group.name
    prose = f"Send {quoted(raw, 'the input')} as it is, and call `{step.callee}` on each item in `{consumer}`:"
    return Advice(prose, [step.replaced_by(raw)])


def _after_task(view: View, statement: Statement, step: str) -> Advice | None:
    """The main process works on each result as it comes."""
    for loop in statement.loops[-1:]:
        if (handout := handout_at(view, loop.place)) and handout.method.maps:
            what = f"`{step}`" if step else "this line"
            return Advice(
                f"The main process runs {what} on each result of `{handout.task}`, one after another. Do that at the "
                f"end of `{handout.task}`, and return only what is left to combine."
            )
    return None


def _in_parallel(view: View, statement: Statement, step: str) -> Advice | None:
    """A plain `map`, comprehension or loop, which the job's own workers could run."""
    start = start_of(view, view.main_place)
    found = _serial_calls(statement, step)
    if not (start and start.starter.map and found):
        return None
    node, function, items = found
    text_of = statement.text_of
    pool = start.statement.target or text_of(start.call.node)
    mapped = start.starter.map.format(pool=pool, function=text_of(function), items=text_of(items))
    prose = f"Let the workers run `{step}` on {quoted(text_of(items), 'the items')}"
    is_open = start.statement.node in statement.excerpt.ancestors(statement.node)
    if statement.has_context and isinstance(start.statement.node, ast.With) and not is_open:
        prose += f", inside the `with` block at {short(start.statement.place)}"
    if not isinstance(node, ast.For):
        mapped = f"list({mapped})" if isinstance(node, ast.ListComp) else mapped
        return Advice(f"{prose}:", [statement.with_replaced(node, mapped)])
    call = statement.call(step)
    header = f"for {text_of(node.target)}, result in zip({text_of(items)}, {mapped}):"
    return Advice(f"{prose}:", [header, f"    {call.replaced_by('result')}"]) if call else None


def _serial_calls(statement: Statement, step: str) -> tuple[ast.expr | ast.For, ast.expr, ast.expr] | None:
    """What calls `step` on each item and with nothing else; the function; and the items."""
    for call in statement.calls:
        match call.node.args:
            case [function, items] if step and last_name(function) == step and "map" in names_in(call.node.func):
                return call.node, function, items
            case [argument] if call.name == step and not call.node.keywords:
                loop = iteration_around(statement, call.node)
                if not loop or call.text_of(argument) != call.text_of(loop.variable):
                    continue
                if isinstance(loop.node, ast.For):
                    return loop.node, call.node.func, loop.items
                if isinstance(loop.node, ast.ListComp | ast.GeneratorExp) and loop.is_plain:
                    return (loop.node, call.node.func, loop.items) if loop.node.elt is call.node else None
    return None


def _submit_together(view: View, remedy: Remedy) -> Advice | None:
    handout = handout_at(view, remedy.place)
    if not handout:
        return _compute_together(view, remedy)
    remedy = replace(remedy, subject=handout.task)
    if carried := _carried_names(handout):
        prose = (
            f"Each call of `{handout.task}` needs the `{min(carried)}` of the one before, so the calls cannot run "
            f"together. Cut each call into {view.peak_lanes} or more pieces, or run the loop without workers."
        )
        return Advice(prose, remedy=replace(remedy, action="break-chain"))
    if handout.method.maps or handout.method.wraps:
        prose = f"Each call gives `{handout.task}` too few items. Collect those of all passes, and make one call."
        return Advice(prose, remedy=remedy)
    call, method, iteration = handout.call, handout.method, handout.iteration
    sent = call.text_of(call.node).replace(call.callee, f"{call.receiver}.{method.without_waiting or call.name}", 1)
    prose = f"Hand over every call of `{handout.task}` before you wait for the first result"
    start = start_of(view, remedy.place)
    if iteration and start and iteration.node in start.statement.excerpt.ancestors(start.statement.node):
        # The end of its `with` block would wait for each call, as before.
        prose = f"Move `{start.statement.text}` above the loop. {prose}"
    if iteration and _needs_only_the_variable(handout.statement, call, iteration):
        return Advice(f"{prose}:", _in_two_passes(handout, iteration, sent), remedy)
    gather = f"results = [each.{method.result}() for each in pending]"
    return Advice(f"{prose}:", [f"pending.append({sent})   # in the loop", f"{gather}   # after it"], remedy)


def _compute_together(view: View, remedy: Remedy) -> Advice | None:
    """`[piece.compute() for piece in pieces]`, or the same in a `for` statement."""
    statement, template = statement_at(view.run, remedy.place), view.engine.code.get("compute-all")
    calls = [each for each in statement.calls if each.name == "compute"] if statement else []
    if not (statement and template and len(calls) == 1 and calls[0].receiver and not calls[0].node.args):
        return None
    call, iteration = calls[0], iteration_around(statement, calls[0].node)
    if not (iteration and _needs_only_the_variable(statement, call, iteration)):
        return None
    variable, items = call.text_of(iteration.variable), call.text_of(iteration.items)
    options = "".join(f", {call.text_of(each)}" for each in call.node.keywords)

    def computed(source: str) -> str:
        lazy = source if call.receiver == variable else f"[{call.receiver} for {variable} in {source}]"
        return template.format(lazy=lazy + options)

    module = template.partition(".")[0]
    code = [] if statement.definitions(module) else [f"import {module}"]
    if isinstance(iteration.node, ast.ListComp | ast.GeneratorExp) and iteration.node.elt is call.node:
        values = f"list({computed(items)})" if isinstance(iteration.node, ast.ListComp) else f"({computed(items)})"
        code.append(statement.with_replaced(iteration.node, values))
    else:
        pair = f"{_as_one(variable)}, value"
        code += [f"todo = list({items})", f"values = {computed('todo')}"]
        if isinstance(iteration.node, ast.For):
            code += [
                f"for {pair} in zip(todo, values):   # the rest of the loop stays",
                INDENT + call.replaced_by("value"),
            ]
        else:
            changes: dict[Node, str] = {
                call.node: "value",
                iteration.variable: pair,
                iteration.items: "zip(todo, values)",
            }
            code.append(statement.with_all_replaced(changes))
    return Advice("Each `compute()` waits for its result. Ask for all of them in one call:", code)


def _as_one(variable: str) -> str:
    """A loop's variables, ready to stand beside another."""
    return variable if variable.isidentifier() or variable.startswith("(") else f"({variable})"


def _in_two_passes(handout: Handout, iteration: Iteration, sent: str) -> list[str]:
    """One that hands out every call, and then the user's own loop over the handles."""
    statement, call, method = handout.statement, handout.call, handout.method
    variable, items = call.text_of(iteration.variable), call.text_of(iteration.items)
    key = _as_one(variable)
    waits = method.without_waiting not in ("", call.name)
    handle = f"handle.{method.result}()" if waits else "handle"
    first = f"pending = [({key}, {sent}) for {variable} in {items}]"
    if isinstance(iteration.node, ast.For):
        if not waits and statement.text == f"{statement.target} = {call.text_of(call.node)}":
            return [first, f"for {key}, {statement.target} in pending:   # the rest of the loop stays"]
        return [first, f"for {key}, handle in pending:", INDENT + call.replaced_by(handle)]
    pair = f"{key}, handle"
    return [
        first,
        statement.with_all_replaced({call.node: handle, iteration.variable: pair, iteration.items: "pending"}),
    ]


def _carried_names(handout: Handout) -> set[str]:
    """What the statement both passes to the task and assigns, unless each pass makes it anew."""
    statement = handout.statement
    if not (statement.loops and isinstance(statement.node, ast.Assign)):
        return set()
    assigned = {name for target in statement.node.targets for name in names_in(target, ast.Store)}
    for node in ast.walk(statement.loops[0].node):
        if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store) and node.lineno < statement.node.lineno:
            assigned.discard(node.id)
    return assigned & names_in(handout.call.node)


def _needs_only_the_variable(statement: Statement, call: Call, iteration: Iteration) -> bool:
    if isinstance(iteration.node, Comprehension):
        return iteration.is_plain
    others = iteration.changing_names - names_in(iteration.variable, ast.Store)
    is_always_run = statement.enclosing[0].node is iteration.node
    return is_always_run and others.isdisjoint(names_in(call.node))


WRITERS: dict[str, Writer] = {
    "move-into-tasks": _move_into_tasks,
    "submit-together": _submit_together,
    "break-chain": _write_apart,
}
