"""A cluster that lacks the workers which the job asks for."""

from diagnose.analyzers.attribution.view import View
from diagnose.analyzers.engines import graph_calls
from diagnose.analyzers.findings.failures._stuck import STILL_S, Deadlock, Stuck, last_line
from diagnose.analyzers.remedy import Remedy
from diagnose.analyzers.source import call_at, statement_at
from diagnose.analyzers.words import counted

_SOME_TASK = 0.5  # The mean number of such tasks at the end.


def unmet_restriction(view: View, stuck: Stuck) -> Deadlock | None:
    unrunnable_s = view.between(view.sum([view.run.gauges.get("unrunnable")]), view.wall_s - STILL_S, view.wall_s)
    if unrunnable_s < _SOME_TASK * STILL_S or not view.run.workers:
        return None
    for entry in view.submissions:
        statement = statement_at(view.run, entry.place)
        for call in statement.calls if statement else ():
            for keyword in graph_calls.RESTRICTIONS:
                if given := call.argument(keyword):
                    advice = (
                        f"No worker fits `{keyword}={call.text_of(given)}`, so the tasks wait for one that does. Start "
                        f"such a worker, or drop the demand:\n{call.without_keyword(keyword)}"
                    )
                    return Deadlock(Remedy("drop-restriction", None, entry.place, setting=keyword), advice)
    advice = (
        "The tasks ask for a worker or a resource that the cluster does not have, and wait for it. Start such a "
        "worker, or drop the demand where the tasks are made or annotated."
    )
    return Deadlock(Remedy("drop-restriction", None, None), advice)


def too_few_workers(view: View, stuck: Stuck) -> Deadlock | None:
    place = last_line(view, stuck.drivers[0]) if stuck.drivers else None
    call = call_at(view.run, place, graph_calls.WAIT_FOR_WORKERS)
    count = sum(worker.end >= stuck.late for worker in view.run.workers)
    if not (call and count):
        return None
    advice = (
        f"The cluster has only {counted(count, 'worker')}, and `{call.name}` starts none. If no more are on their "
        f"way, start them, or wait for fewer:\n{call.with_keyword('n_workers', count, position=0)}"
    )
    return Deadlock(Remedy("wait-for-fewer", None, place, count), advice)
