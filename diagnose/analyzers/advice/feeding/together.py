"""Advice for a loop that waits for each result before it hands out the next task."""

import ast

from msgspec.structs import replace

from diagnose.analyzers.advice.advice import INDENT, Advice
from diagnose.analyzers.advice.feeding.messages import send_together
from diagnose.analyzers.advice.handout import Handout, Start, handout_at, start_of
from diagnose.analyzers.attribution.calling_loop import CallingLoop, calling_loop
from diagnose.analyzers.attribution.view import View
from diagnose.analyzers.lines.iteration import Iteration, iteration_around
from diagnose.analyzers.lines.match import called_name, calls_in, names_in
from diagnose.analyzers.lines.passes import results_fed_back
from diagnose.analyzers.remedy import PIECES_PER_LANE, Remedy
from diagnose.analyzers.source import Call, Statement, statement_at
from diagnose.analyzers.source.excerpt import Node
from diagnose.analyzers.source.statement import Comprehension
from diagnose.analyzers.timeline.stacks import short
from diagnose.analyzers.words import quoted_names

_ENDING_METHODS = ("close", "join", "shutdown", "terminate")


def submit_together(view: View, remedy: Remedy) -> Advice | None:
    handout = handout_at(view, remedy.place)
    if not handout:
        return _compute_together(view, remedy) or send_together(view, remedy)
    remedy = replace(remedy, subject=handout.task)
    is_in_loop = handout.statement.repeats(handout.call.node)
    caller = None if is_in_loop else calling_loop(view, handout.statement.place)
    repeated = caller or handout
    if carried := results_fed_back(repeated.statement, repeated.call.node):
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
    if iteration and iteration.can_stop_early:
        prose = (
            f"The loop can stop early, so hand over the calls of `{handout.task}` {PIECES_PER_LANE * view.peak_lanes} "
            "at a time. Go through their results in order, and stop as now. The last few calls may be in vain."
        )
        return Advice(prose, remedy=replace(remedy, action="submit-ahead"))
    prose = f"Hand over every call of `{handout.task}` before you wait for the first result"
    start = start_of(view, remedy.place)
    if not is_in_loop and (lock := _lock_around(handout.statement)):
        return Advice(
            f"Each thread waits for its result while it holds `{lock}`, so only one call of `{handout.task}` runs at a "
            f"time. Hand over the call and wait for it above the block, and take `{lock}` only to store the result.",
            remedy=replace(remedy, action="shorten-lock", subject=lock),
        )
    if caller:
        return Advice(f"{prose}. {_in_helper(handout, caller, start, sent)}", remedy=remedy)
    if iteration and start and iteration.node in start.statement.excerpt.ancestors(start.statement.node):
        # The end of its `with` block would wait for each call, as before.
        moving, ending = f"Move `{start.statement.text}` above the loop", _ending_calls(start, iteration.node)
        moving += f", and {ending} below it" if ending else ""
        waits = any(called_name(each) == method.result for each in calls_in(iteration.node))
        if not waits and method.without_waiting in ("", call.name):
            why = "each pass now waits for its" if ending else "the end of its block waits for each"
            return Advice(f"{moving}: {why} call of `{handout.task}`.", remedy=remedy)
        prose = f"{moving}. {prose}"
    if iteration and _needs_only_the_variable(handout.statement, call, iteration):
        return Advice(f"{prose}:", _in_two_passes(handout, iteration, sent), remedy)
    gather = f"results = [each.{method.result}() for each in pending]"
    code = [f"pending.append({sent})   # in the loop", f"{gather}   # after it"]
    return Advice(f"{prose}. Begin with `pending = []`:", code, remedy)


def _lock_around(statement: Statement) -> str:
    blocks = (each.node for each in statement.enclosing if isinstance(each.node, ast.With))
    names = (statement.text_of(item.context_expr) for block in blocks for item in block.items)
    return next((name for name in names if (made := statement.definition(name)) and made.call("Lock", "RLock")), "")


def _ending_calls(start: Start, scope: ast.AST) -> str:
    """Those in `scope` that end the workers, quoted."""
    ending = {f"{start.statement.target}.{name}" for name in _ENDING_METHODS}
    calls = sorted((call for call in calls_in(scope) if ast.unparse(call.func) in ending), key=lambda call: call.lineno)
    return quoted_names([start.call.text_of(call) for call in calls])


def _in_helper(handout: Handout, caller: CallingLoop, start: Start | None, sent: str) -> str:
    """The loop is in another function than the wait."""
    helper, loop = handout.statement.place.function, short(caller.statement.place)
    words = (
        f"`{helper}` waits each time that the line {loop} calls it. Let it return `{sent}` at once. Call it for all "
        f"items, and only then ask each for its `{handout.method.result}()`."
    )
    if start and start.statement.function is handout.statement.function:
        made = start.call.text_of(start.call.node)
        words += f" Make `{made}` only once, above that line, and end it after the last result."
    return words


def share_in_one_call(view: View, remedy: Remedy) -> Advice | None:
    """Results that share steps, where each is computed by itself."""
    advice = _compute_together(view, remedy)
    prose = "Ask for all results in one call, which computes what they share only once:"
    return advice._replace(prose=prose) if advice and advice.code else None


def _compute_together(view: View, remedy: Remedy) -> Advice | None:
    """`[piece.compute() for piece in pieces]`, or the same in a `for` statement."""
    statement, template = statement_at(view.run, remedy.place), view.engine.code.get("compute-all")
    calls = [each for each in statement.calls if each.name == "compute"] if statement else []
    if not (statement and template and len(calls) == 1 and calls[0].receiver and not calls[0].node.args):
        return None
    call, iteration = calls[0], iteration_around(statement, calls[0].node)
    caller = None if statement.repeats(call.node) else calling_loop(view, statement.place)
    repeated = caller or CallingLoop(statement, call)
    if carried := results_fed_back(repeated.statement, repeated.call.node):
        prose = (
            f"Each `compute()` needs the `{min(carried)}` of the one before, so they cannot run together. Cut the work "
            f"of each into {view.peak_lanes} or more chunks or tasks."
        )
        return Advice(prose, remedy=replace(remedy, action="break-chain"))
    if caller:
        prose = (
            f"`{statement.place.function}` waits each time that the line {short(caller.statement.place)} calls it. Let "
            f"it return `{call.receiver}` without `compute()`. Collect those in a list, `lazy`, and compute it at once:"
        )
        return Advice(prose, [f"values = {template.format(lazy='lazy')}"])
    if iteration and iteration.can_stop_early:
        prose = (
            f"The loop can stop early, so compute {PIECES_PER_LANE * view.peak_lanes} passes in one call, and go "
            f"through their results in order. Or cut the work of each into {view.peak_lanes} or more chunks or tasks."
        )
        return Advice(prose, remedy=replace(remedy, action="submit-ahead"))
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


def _needs_only_the_variable(statement: Statement, call: Call, iteration: Iteration) -> bool:
    if isinstance(iteration.node, Comprehension):
        return iteration.is_plain
    others = iteration.changing_names - names_in(iteration.variable, ast.Store)
    return iteration.always_reaches(statement) and others.isdisjoint(names_in(call.node))
