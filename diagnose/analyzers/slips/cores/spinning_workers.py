"""Workers that ask an empty queue again and again, and so take the cores or the GIL from those that have work."""

import ast

from diagnose.analyzers.attribution.view import View
from diagnose.analyzers.lines.match import called_name, calls_in
from diagnose.analyzers.remedy import Remedy
from diagnose.analyzers.slips.slip import Slip
from diagnose.analyzers.source import Call, Statement, statement_at
from diagnose.analyzers.timeline.stacks import own_line, seconds_by_line
from diagnose.analyzers.words import seconds
from diagnose.recording.model import STATES, Sample, Thread, Worker
from diagnose.recording.place import Place

_LINES_TRIED = 4  # The work itself may hold more time than the asking.
_ASKING_SHARE = 0.2  # Of the lanes' lives.
_BUSY_CORES = 0.3  # Workers that wait for their items use far less.
_ASKING_PER_ITEM_S = 0.002  # To take an item that is there costs far less.
_IDLE_STEPS = (ast.Continue, ast.Pass, ast.Try, ast.While)


def spinning_workers(view: View) -> Slip | None:
    lines = seconds_by_line(view, view.run.workers, *STATES)
    statements = (statement_at(view.run, place) for place, _ in lines.most_common(_LINES_TRIED))
    found = next(filter(None, (_question_in(statement) for statement in statements if statement)), None)
    if not found:
        return None
    asking, question = found
    idle = {place for place in lines if _is_idle_step(view, place, asking)}
    asked_s = sum(lines[place] for place in idle)
    if asked_s < max(_ASKING_SHARE * float(view.lanes.sum()), _ASKING_PER_ITEM_S * view.task_count):
        return None
    owners: list[Worker | Thread] = [*view.run.workers, *view.drivers]
    useful = [[each for each in owner.samples if own_line(view.stack(each.stack)) not in idle] for owner in owners]
    worked_s = sum(_seconds(samples, "compute") for samples in useful[: len(view.run.workers)])
    spun_s = sum(worker.cpu_s or 0.0 for worker in view.run.workers) - worked_s
    if spun_s < _BUSY_CORES * view.wall_s:
        return None
    saves_s = _time_lost(view, useful)
    held_up = "its turn to run Python (the GIL)" if view.uses_threads else "a core"
    evidence = (
        f"While they have no work, the workers ask `{question.callee}()` again and again, with no pause. That took "
        f"{seconds(spun_s)} of CPU time, so the code that had work waited for {held_up}."
    )
    remedy = Remedy("stop-spinning", "spinning", asking.place, saves_s=saves_s)
    lost = view.widths * saves_s / view.wall_s
    return Slip(lost, remedy, "Workers spin while they wait for work", [evidence], _advice(question))


def _question_in(statement: Statement) -> tuple[Statement, Call] | None:
    """The call that asks without waiting, in the `while` loop that is or holds the statement, if that never sleeps."""
    loop = next((each for each in (statement, *statement.loops) if isinstance(each.node, ast.While)), None)
    calls = calls_in(loop.node) if loop else []
    if any(called_name(call) in ("sleep", "wait") for call in calls):
        return None
    for node in calls:
        holder = statement.holding(node)
        call = Call(holder.excerpt, holder.node, node)
        if call.receiver and _does_not_wait(holder, call):
            return holder, call
    return None


def _does_not_wait(statement: Statement, call: Call) -> bool:
    if call.name == "get":
        return statement.constant(call.argument("block", 0)) is False
    return call.name in ("get_nowait", "empty", "qsize", "poll") and not call.arguments


def _is_idle_step(view: View, place: Place, asking: Statement) -> bool:
    """The question, or a step of its loop that does no work."""
    statement = statement_at(view.run, place)
    if not statement or statement.excerpt is not asking.excerpt or statement.function is not asking.function:
        return False
    return statement.node is asking.node or isinstance(statement.node, _IDLE_STEPS)


def _seconds(samples: list[Sample], *states: str) -> float:
    return sum(sample.seconds for sample in samples if sample.state in states)


def _time_lost(view: View, useful: list[list[Sample]]) -> float:
    """The longest that one thread's work was held up, but no more than the work itself would leave of the run."""
    held_up_s = max(_seconds(samples, "cpu_wait", "gil_wait") for samples in useful)
    shared_s = sum(_seconds(samples, "compute") for samples in useful) / (1 if view.uses_threads else view.cores)
    longest_s = max(_seconds(samples, "compute", "io") for samples in useful)
    return max(min(held_up_s, view.wall_s - max(shared_s, longest_s)), 0.0)


def _advice(question: Call) -> str:
    taking = f"{question.receiver}.{'recv' if question.name == 'poll' else 'get'}()"
    if question.name in ("get", "get_nowait"):
        change = f"Use `{taking}` in its place"
    else:
        change = f"Drop the test of `{question.callee}()`, and just call `{taking}`"
    return (
        f"{change}: that waits, and uses no CPU time meanwhile. If the loop must also look at something else, such as "
        "a flag to stop, pause whenever there is no item:\ntime.sleep(0.01)"
    )
