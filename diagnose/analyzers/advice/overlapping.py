"""Advice for waits that come one after another, however many workers there are."""

import ast
from itertools import pairwise
from typing import NamedTuple

from diagnose.analyzers.advice.advice import INDENT, Advice
from diagnose.analyzers.attribution.view import View
from diagnose.analyzers.engines import profile_of
from diagnose.analyzers.lines.iteration import Iteration, iteration_around
from diagnose.analyzers.lines.match import names_in
from diagnose.analyzers.lines.passes import results_fed_back
from diagnose.analyzers.remedy import Remedy
from diagnose.analyzers.source import Call, Statement, statement_at
from diagnose.analyzers.timeline.stacks import seconds_by_stack, short
from diagnose.analyzers.timeline.totals import Totals
from diagnose.recording.place import Place

THREADS = 4  # A step that shows a clear gain, and that most disks and servers can take.
_NEARLY_ALL = 0.8


class WaitingLoop(NamedTuple):
    """A `for` loop or a comprehension that makes a waiting call for each item."""

    statement: Statement
    call: Call
    iteration: Iteration


def waiting_loop(view: View) -> WaitingLoop | None:
    """The outermost one in the stack that waits the most."""
    for caller, callee in pairwise([*_longest_wait(view), None]):
        statement = statement_at(view.run, caller) if caller and caller.user else None
        call = _waiting_call(statement, callee) if statement else None
        iteration = iteration_around(statement, call.node) if statement and call else None
        if statement and call and iteration and _is_independent(statement, call, iteration):
            return WaitingLoop(statement, call, iteration)
    return None


def waiting_task(view: View) -> str:
    """The user's outermost function in the stack that waits the most."""
    return next((place.function for place in _longest_wait(view) if place.user), "")


def may_wait_in_a_loop(view: View, task: str) -> bool:
    """False only where the source shows that `task` waits once. A library that calls back may hold the loop."""
    own = [place for place in _longest_wait(view) if place.user]
    if not own or own[0].function != task.rpartition(".")[2]:
        return True
    for caller, callee in pairwise([*own, None]):
        statement = statement_at(view.run, caller)
        if not (statement and statement.has_context) or (callee and not statement.call(callee.function)):
            return True
        if statement.loops or any(statement.repeats(call.node) for call in statement.calls):
            return True
    return False


def waits_once(view: View) -> bool:
    """Whether nearly all the waiting is at one place, which is in no loop."""
    longest_s = max(_waits_by_stack(view).values(), default=0.0)
    return longest_s > _NEARLY_ALL * view.total("io") and not may_wait_in_a_loop(view, waiting_task(view))


def in_threads(view: View, loop: WaitingLoop) -> Advice:
    return _advice(view, loop.statement.place, loop.call.callee, _submitted_first(loop))


def map_in_threads(view: View) -> Advice | None:
    """For `map(fetch, urls)`, and for `table["page"] = table.url.apply(fetch)`."""
    stack = _longest_wait(view)
    is_column = any(place.file.endswith("series.py") for place in stack if not place.user)
    for caller, callee in pairwise(place for place in stack if place.user):
        statement = statement_at(view.run, caller)
        call = statement.call("map", "apply") if statement else None
        if not (statement and call and call.node.args) or call.node.keywords:
            continue
        function, *items = map(call.text_of, call.node.args)
        if function.rpartition(".")[2] != callee.function:
            continue
        if call.callee == "map":
            return _advice(view, caller, function, [call.replaced_by(f"threads.{call.text_of(call.node)}")])
        fills_column = statement.target.endswith("]") and getattr(statement.node, "value", None) is call.node
        if is_column and fills_column and not items:
            line = call.replaced_by(f"list(threads.map({function}, {call.receiver}))")
            return _advice(view, caller, function, [line])
    return None


def in_a_chain(view: View) -> Advice | None:
    """For `cursor = fetch(cursor)`, where no thread could begin before the last has ended."""
    for caller, callee in pairwise(_longest_wait(view)):
        statement = statement_at(view.run, caller) if caller.user else None
        call = statement.call(callee.function) if statement else None
        if statement and call and (needed := results_fed_back(statement, call.node)):
            prose = (
                f"Each call of `{call.callee}` needs the `{min(needed)}` of the one before, so threads cannot help. "
                "Ask for more in each call, or cut the range into parts that can be walked side by side."
            )
            return Advice(prose, remedy=Remedy("break-chain", "rounds", caller))
    return None


def _advice(view: View, place: Place, function: str, code: list[str]) -> Advice:
    plain = profile_of("")  # A plain script's threads work inside any engine's task.
    prose = (
        f"Waiting needs no core, so let {THREADS} calls of `{function}` wait at once, if the disk or server can take "
        "it and they share no file or connection. "
    )
    if code:
        prose += f"At {short(place)}:"
        code = [plain.say("make-threads", "").format(value=THREADS), *code]
    else:
        prose += (
            f"Move the body of the loop around {short(place)} into a function, and run that on the items with "
            f"{plain.say('map-in-threads', 'threads').format(value=THREADS)}."
        )
    return Advice(prose, code, _priced(view, place))


def _longest_wait(view: View) -> list[Place]:
    waits = _waits_by_stack(view).most_common(1)
    return view.stack(waits[0][0]) if waits else []


def _waits_by_stack(view: View) -> Totals[int]:
    return seconds_by_stack(view.lane_owners, "io")


def _waiting_call(statement: Statement, callee: Place | None) -> Call | None:
    """Not a method of a library's object: a file, a cursor or a connection serves one thread at a time."""
    if isinstance(statement.function, ast.AsyncFunctionDef):
        return None
    if callee and callee.user:
        return statement.call(callee.function)
    call = statement.call(callee.function) if callee else None
    made = statement.definition(call.receiver.partition(".")[0] or call.name) if call else None
    return call if made and isinstance(made.node, ast.Import | ast.ImportFrom) else None


def _is_independent(statement: Statement, call: Call, iteration: Iteration) -> bool:
    """The call takes something of each pass, and nothing that is left from the pass before."""
    taken = names_in(call.node) & iteration.changing_names
    if not isinstance(iteration.node, ast.For):
        return bool(taken) and not statement.call("any", "all", "next")  # Those stop early.
    if iteration.can_stop_early:
        return False
    nodes = list(ast.walk(iteration.node))
    stores = [node for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)]
    carried = {node.id for node in stores if node.lineno >= statement.node.lineno}
    carried |= {name for node in nodes if isinstance(node, ast.AugAssign) for name in names_in(node, ast.Store)}
    return bool(taken) and taken.isdisjoint(carried) and not results_fed_back(statement, call.node)


def _submitted_first(loop: WaitingLoop) -> list[str]:
    """The loop as it would read. Empty unless each pass makes the call, and on its item alone."""
    statement, call, iteration = loop
    text_of, node = statement.text_of, iteration.node
    variable = text_of(iteration.variable)
    if isinstance(iteration.variable, ast.Tuple) and not variable.startswith("("):
        variable = f"({variable})"
    arguments = [call.callee, *map(text_of, call.node.args), *map(text_of, call.node.keywords)]
    submit = f"threads.submit({', '.join(arguments)})"
    for_each = f"for {variable} in {text_of(iteration.items)}"
    if isinstance(node, ast.ListComp | ast.GeneratorExp) and iteration.is_plain and node.elt is call.node:
        brackets = "[{}]" if isinstance(node, ast.ListComp) else "({})"
        results = statement.with_replaced(node, brackets.format("future.result() for future in started"))
        return [f"started = [{submit} {for_each}]", results]
    if not isinstance(node, ast.For) or statement.enclosing[0].node is not node:
        return []
    made_in_loop = iteration.changing_names - names_in(iteration.variable, ast.Store)
    may_skip = any(isinstance(each, ast.Continue | ast.IfExp | ast.BoolOp) for each in ast.walk(node))
    if may_skip or made_in_loop & names_in(call.node):
        return []
    header = f"for {variable}, future in started:"
    return [f"started = [({variable}, {submit}) {for_each}]", header, INDENT + call.replaced_by("future.result()")]


def _priced(view: View, loop: Place) -> Remedy:
    def is_beneath(stack: int) -> bool:
        return any((place.file, place.line) == (loop.file, loop.line) for place in view.stack(stack))

    stacks = tuple((stack, 1 - 1 / THREADS) for stack in _waits_by_stack(view) if is_beneath(stack))
    return Remedy("overlap-waits", "slow-line", loop, THREADS, stacks=stacks)
