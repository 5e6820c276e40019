"""An event loop that one call holds up, or that waits for one thing at a time."""

import ast
from collections.abc import Iterator

from diagnose.analyzers.advice import tailor
from diagnose.analyzers.advice.awaiting import awaited_in_each_pass, statements_run_by
from diagnose.analyzers.attribution.pipelines.event_loop import OVERLAPPING, EventLoop
from diagnose.analyzers.attribution.view import View
from diagnose.analyzers.diagnosis import Finding
from diagnose.analyzers.engines import advise, event_loop_profile
from diagnose.analyzers.findings.pipelines.loop_locks import behind_one_lock
from diagnose.analyzers.remedy import Remedy
from diagnose.analyzers.source import Call, Statement, statement_at
from diagnose.analyzers.source.excerpt import last_name
from diagnose.analyzers.timeline.series import Array
from diagnose.analyzers.words import counted, percent, seconds
from diagnose.recording.model import State
from diagnose.recording.place import Place

_SOME_PENDING = 0.8  # With less, nothing else wanted the loop for much of the time.
_MANY_PENDING = 3  # Fewer may be a timeout or a heartbeat, and no work that could overlap.
_BLUR = 0.5  # A mean of counts is no whole number.
_ONE_LINE = 0.5  # Of the run. Computing that is spread over many lines is just the job's work.


def find(view: View) -> Iterator[Finding]:
    loop = view.pacing.loop
    if loop is None:
        return
    if loop.calls:
        (place, state), held = max(loop.calls.items(), key=lambda call: call[1].sum())
        is_costly = state == "io" or (view.cores > 1 and held.sum() > _ONE_LINE * view.wall_s and not view.run.workers)
        if is_costly and loop.pending_during(held) >= _SOME_PENDING and not _is_in_an_await(view, loop, place):
            yield _blocked(view, loop, place, state, held)
    if view.run.workers:
        return
    if finding := behind_one_lock(view, loop):
        yield finding
    elif statement := _serial_await(view, loop):
        yield _one_at_a_time(view, loop, statement)


def _blocked(view: View, loop: EventLoop, place: Place, state: State, held: Array) -> Finding:
    held_s, others, engine = float(held.sum()), loop.pending_during(held), event_loop_profile()
    doing = "waits on disk, network or sleep" if state == "io" else "computes"
    evidence = [
        f"This line {doing} for {seconds(held_s)} without an `await`, so the event loop stands still for "
        f"{percent(held_s / view.wall_s)} of the run.",
        f"Meanwhile about {counted(round(others), 'step')} of other coroutines had to wait.",
    ]
    if state == "io":
        id, action, at_once = "io-bound", "offload-call", min(others + 1, view.cores + 4)
        prose = "Let a thread make the call, or use a library whose call can be awaited."
    else:
        id, action, at_once = "starvation", "offload-computing", min(others + 1, view.cores)
        prose = f"Make {engine.say('process-executor', 'a pool of processes')} at the start, and let it compute."
    call = _blocking_call(view, loop, place)
    remedy = Remedy(action, None, place, api=call.name if call else "")
    if call and call.name == "sleep":
        prose = "Sleep in a way that lets the other coroutines run."
        advice = f"{prose}\n{call.replaced_by(engine.say('sleep', '').format(call=', '.join(call.arguments)))}"
    elif call and (state == "io" or not call.node.keywords):
        offloaded = engine.code[action].format(call=", ".join([call.callee, *call.arguments]))
        is_operand = isinstance(next(iter(call.excerpt.ancestors(call.node))), ast.Attribute | ast.Subscript)
        advice = f"{prose}\n{call.replaced_by(f'({offloaded})' if is_operand else offloaded)}"
    else:
        advice = advise(engine, prose, remedy, call="function, *arguments")
    finding = Finding(id, "One call blocks the event loop", evidence, advice, place=place, remedy=remedy)
    finding.lost_s, finding.spans = held_s, view.spans(held)
    if others >= _MANY_PENDING:
        finding.saving_s = held_s * (1 - 1 / at_once)
    return finding


def _blocking_call(view: View, loop: EventLoop, place: Place) -> Call | None:
    """In `pages.append(download(url).text)` it is `download`. None where the line cannot simply await it."""
    statement = statement_at(view.run, place)
    if not statement or not isinstance(statement.function, ast.AsyncFunctionDef):
        return None
    seen = [name for (line, name), _ in loop.callees.most_common(len(loop.callees)) if line == place]
    if call := statement.call(*seen[:1], "sleep"):
        return call
    return statement.calls[0] if len(statement.calls) == 1 else None


def _is_in_an_await(view: View, loop: EventLoop, place: Place) -> bool:
    """Then a library's coroutine spends the time, and that cannot be handed to a thread."""
    statement = statement_at(view.run, place)
    if not statement:
        return False
    if isinstance(statement.node, ast.AsyncWith | ast.AsyncFor):
        return True
    call = _blocking_call(view, loop, place)
    awaited = [node.value for node in ast.walk(statement.node) if isinstance(node, ast.Await)]
    return call.node in awaited if call else bool(awaited)


def _one_at_a_time(view: View, loop: EventLoop, statement: Statement) -> Finding:
    idle_s = float(loop.idle.sum())
    evidence = [
        f"This loop awaits each call before it makes the next. The event loop had nothing to do for {seconds(idle_s)}, "
        f"{percent(idle_s / view.wall_s)} of the run."
    ]
    remedy = Remedy("await-together", None, statement.place)
    finding = Finding("io-bound", "The waits do not overlap", evidence, "", place=remedy.place, remedy=remedy)
    finding.lost_s, finding.spans = idle_s, view.spans(loop.idle)
    return tailor(view, finding)


def _serial_await(view: View, loop: EventLoop) -> Statement | None:
    """A suspended coroutine is on no stack, so the source must tell."""
    start, pending = statement_at(view.run, loop.started_at), loop.pending_during(loop.idle)
    if start is None or not 0 < pending < _MANY_PENDING + _BLUR:
        return None
    statements = statements_run_by(start)
    called = {call.name for statement in statements for call in statement.calls}
    if pending >= OVERLAPPING and not called.isdisjoint(event_loop_profile().event_loop.spawning):
        return None
    for statement in statements:
        call = awaited_in_each_pass(statement)
        # A loop that sleeps is slow on purpose.
        if call and last_name(call.func) != "sleep":
            return statement
    return None
