"""An engine that was not told how many workers to use, or told to use none, and so runs the tasks itself."""

from collections.abc import Callable, Iterator

from diagnose.analyzers.attribution.view import View
from diagnose.analyzers.engines import all_profiles, graph_calls, is_engine_code, runs_job_inline
from diagnose.analyzers.remedy import Remedy
from diagnose.analyzers.slips.slip import Slip
from diagnose.analyzers.source import Call, Statement, call_at, statement_at
from diagnose.analyzers.timeline.samples import time_by_line
from diagnose.analyzers.timeline.series import Array
from diagnose.analyzers.timeline.stacks import own_line
from diagnose.analyzers.words import counted, seconds
from diagnose.recording.place import Place

_START_S = 0.3  # Of the workers, which the job has not needed so far.
_LIBRARY_START_S = 2.0  # Each worker also imports the library.


def left_at_one_lane(view: View) -> Slip | None:
    if view.cores < 2 or view.run.workers:
        return None
    held = _time_by_caller(view, _depth_of_inline_call)
    for place in sorted(held, key=lambda place: -float(held[place].sum())):
        statement = statement_at(view.run, place)
        for asking, call, (keyword, value), is_starter in _calls_that_could_ask(statement) if statement else ():
            if call.argument(keyword, 0 if is_starter else None) or any(not each.arg for each in call.node.keywords):
                break
            lost = held[place] * (1 - 1 / view.cores)
            saves_s = max(float(lost.sum()) - (_START_S if is_starter else _LIBRARY_START_S), 0.0)
            if not (saves_s or is_starter):
                break
            evidence = (
                f"Without `{keyword}`, `{call.name}` starts no workers. The calls ran one after another for "
                f"{seconds(float(held[place].sum()))}, on 1 of {counted(view.cores, 'core')}."
            )
            remedy = Remedy("use-all-cores", "driver-work", asking.place, saves_s=saves_s)
            advice = f"Let it use all cores:\n{call.with_keyword(keyword, value)}"
            # A job that never asked for workers may be meant to leave the other cores free.
            return Slip(lost, remedy, "The job runs on one core", [evidence], advice, minor=not is_starter)
    return None


def left_without_workers(view: View) -> Slip | None:
    """`scheduler="synchronous"`, which is meant for debugging."""
    if view.cores < 2 or view.run.workers:
        return None
    held = _time_by_caller(view, _depth_of_own_task)
    if not held:
        return None
    place = max(held, key=lambda each: float(held[each].sum()))
    busy = sum(held.values(), 0 * view.widths)
    lost = busy * (1 - 1 / view.cores)
    evidence = (
        "The job is set to the synchronous scheduler, which is meant for debugging. The tasks ran one after "
        f"another for {seconds(float(busy.sum()))}, on 1 of {counted(view.cores, 'core')}."
    )
    advice = 'Use threads, or `"processes"` if the tasks run plain Python.'
    call = call_at(view.run, place, "compute", "persist")
    if call and call.argument("scheduler"):
        advice += "\n" + call.with_keyword("scheduler", '"threads"')
    else:
        advice += ' Change `scheduler=` to `"threads"` where the script sets it.'
    remedy = Remedy("use-workers", "driver-work", place, saves_s=float(lost.sum()))
    return Slip(lost, remedy, "The job runs on one core", [evidence], advice)


def _calls_that_could_ask(statement: Statement) -> Iterator[tuple[Statement, Call, tuple[str, int], bool]]:
    """The engine's own first; then a library's, here or where the object was made. With whether it is the engine's."""
    for name, starter in (each for profile in all_profiles() for each in profile.starters.items()):
        if starter.all_cores and (call := statement.call(name)):
            yield statement, call, starter.all_cores, True
    known = {name: option for profile in all_profiles() for name, option in profile.can_use_cores.items()}
    made = filter(None, (statement.definition(call.receiver) for call in statement.calls))
    for each in (statement, *made):
        yield from ((each, call, known[call.name], False) for call in each.calls if call.name in known)


def _depth_of_inline_call(stack: list[Place]) -> int:
    return next((depth for depth, place in enumerate(stack) if runs_job_inline(place)), 0)


def _depth_of_own_task(stack: list[Place]) -> int:
    depths = {place.function: depth for depth, place in reversed(list(enumerate(stack))) if is_engine_code(place)}
    return depths.get(graph_calls.ONE_THREAD_SCHEDULER, 0) if graph_calls.TASK_RUNNER in depths else 0


def _time_by_caller(view: View, depth_of: Callable[[list[Place]], int]) -> dict[Place, Array]:
    """Seconds in each bucket, by the line that called the engine. `depth_of` gives 0 for a stack that did not."""
    busy = (each for thread in view.drivers for each in thread.samples if each.state in ("compute", "io"))
    return time_by_line(view, busy, lambda stack: own_line(stack[: depth_of(stack)]))
