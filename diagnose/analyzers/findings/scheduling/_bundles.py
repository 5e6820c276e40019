"""An engine that hands a process several ready tasks at a time, so that a few long ones leave other processes idle."""

from bisect import bisect_right
from heapq import heapreplace
from itertools import groupby

from diagnose.analyzers.attribution.view import View
from diagnose.analyzers.engines import advise
from diagnose.analyzers.remedy import Remedy
from diagnose.analyzers.slips.slip import Slip
from diagnose.analyzers.source import statement_at
from diagnose.analyzers.timeline.series import Span, merged
from diagnose.analyzers.words import seconds
from diagnose.recording.model import Task

_SHORTEST_TASK_S = 0.02  # For shorter ones, the round trips that a bundle spares are worth more.
_BACK_TO_BACK_S = 0.005
_LEAST_SHARE = 0.1  # Of the wall time.


def sent_in_bundles(view: View) -> Slip | None:
    bundling, tasks = view.engine.bundling, view.own_tasks
    if not bundling or view.uses_threads or len(tasks) < view.task_count or not view.tasks_outlast(_SHORTEST_TASK_S):
        return None
    statement = statement_at(view.run, view.main_place)
    call = statement.call(*view.engine.starters) if statement else None
    if statement and call and statement.constant(call.argument(bundling.keyword)) == 1:
        return None
    lanes = int(view.parallelism)
    if lanes < 2:
        return None
    calls = [list(own) for _, own in groupby(tasks, lambda task: bisect_right(view.submission_times, task.start))]
    idle = (lanes * view.widths - view.busy_lanes - view.states["startup"]).clip(0, view.widths)
    held_up = idle * view.within(merged((span for own in calls for span in _waits_in_bundle(own)), margin=0.0))
    gain_s = min(sum(_span_s(own) - _singly_s(own, lanes) for own in calls), float(held_up.sum()))
    if gain_s < _LEAST_SHARE * view.wall_s:
        return None
    evidence = [
        f"{view.engine.say('name', 'The engine')} hands each process several tasks at a time ({bundling.default}, "
        f"unless told otherwise). That suits many short tasks. Here some waited in line at one worker "
        f"for {seconds(float(held_up.sum()))}, while a core stood idle."
    ]
    remedy = Remedy("send-singly", "rounds", view.main_place, saves_s=gain_s)
    prose = "Hand them out one by one."
    advice = advise(view.engine, prose, remedy)
    if call:
        remedy = Remedy("set-option", "rounds", remedy.place, 1, call.name, bundling.keyword, saves_s=gain_s)
        advice = f"{prose}\n{call.with_keyword(bundling.keyword, 1)}"
    return Slip(held_up * gain_s / held_up.sum(), remedy, "Tasks go to the workers in bundles", evidence, advice)


def _waits_in_bundle(tasks: list[Task]) -> list[Span]:
    """From when a task could have run until it did, for those that followed another on its worker at once."""
    ends: dict[int | None, float] = {}
    free_at: dict[int, float] = {}
    waits = []
    for task in tasks:
        ready = max((ends[need] for need in task.needs if need in ends), default=tasks[0].start)
        if task.worker in free_at and task.start - free_at[task.worker] < _BACK_TO_BACK_S:
            waits.append((ready, task.start))
        ends[task.key] = free_at[task.worker] = task.end
    return waits


def _span_s(tasks: list[Task]) -> float:
    return max(task.end for task in tasks) - tasks[0].start


def _singly_s(tasks: list[Task], lanes: int) -> float:
    """The time that they would take if each went to the first free lane."""
    ends: dict[int | None, float] = {}
    free = [0.0] * lanes
    for task in tasks:
        start = max([free[0], *(ends[need] for need in task.needs if need in ends)])
        ends[task.key] = start + task.end - task.start
        heapreplace(free, ends[task.key])
    return max(free)
