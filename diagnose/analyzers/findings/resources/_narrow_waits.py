"""What to tell a job that waits, where more workers would have no task to run."""

from msgspec.structs import replace

from diagnose.analyzers.advice.handout import handout_at
from diagnose.analyzers.advice.overlapping import THREADS, in_threads, may_wait_in_a_loop, waiting_loop, waiting_task
from diagnose.analyzers.attribution.view import View
from diagnose.analyzers.attribution.work_shape import is_chain
from diagnose.analyzers.diagnosis import Finding
from diagnose.analyzers.engines import graph_calls
from diagnose.analyzers.graphs.resizing import resize
from diagnose.analyzers.timeline.stacks import short
from diagnose.analyzers.words import counted

_CALLS_OF_A_LOOP = 4  # Fewer calls from one line are steps of the job.
_IDLE_SHARE = 0.2  # Of the time. Then `starvation` tells how to get more tasks, and more workers come after that.


def widen(view: View, finding: Finding) -> None:
    """`finding` comes with the advice to add workers."""
    if not finding.remedy or finding.remedy.removes != "io" or view.shape.narrow.sum() > _IDLE_SHARE * view.wall_s:
        return
    priced = replace(finding.remedy, action="more-tasks-and-threads", saves_s=finding.lost_s * (1 - 1 / THREADS))
    if loop := waiting_loop(view):
        why = "each task makes its waits one after another, and no other task is ready"
        advice = in_threads(view, loop)
        finding.advice, finding.remedy = advice.text, advice.remedy
    elif not view.groups and may_wait_in_a_loop(view, waiting_task(view)):
        # The tasks of threads that were started by hand are not seen, so more threads may well find some.
        finding.remedy = replace(priced, action=finding.remedy.action)
        return
    elif view.groups and (change := _more_tasks(view)):
        why, first = change
        finding.advice, finding.remedy = first if _has_spare_lanes(view) else _both(first, finding.advice), priced
    else:
        finding.severity = "note"  # No wait could start sooner, and a note that saves nothing is left out.
        return
    finding.evidence.append(f"More workers alone would gain nothing: {why}.")


def _more_tasks(view: View) -> tuple[str, str] | None:
    """Why too few are ready, and the advice."""
    group, wanted = view.groups[0], THREADS * view.peak_lanes
    handout = handout_at(view, group.place)
    if handout and handout.method.batch and group.items >= THREADS * group.count:
        line = handout.call.with_keyword(handout.method.batch, 1, handout.method.batch_position)
        why = f"the {counted(group.items, 'item')} are sent in only {counted(group.count, 'chunk')}"
        return why, f"Send the items one by one.\n{line}"
    if group.count > view.peak_lanes and is_chain(view, wanted):
        return None
    calls = max((entry.calls for entry in view.submissions if entry.place == group.place), default=0)
    if group.place and calls >= _CALLS_OF_A_LOOP and group.count > view.peak_lanes:
        why = f"{short(group.place)} hands out only a few tasks, and waits for them before it sends more"
        return why, "If no pass of that loop needs the one before, hand out the work of all before you wait for any."
    why = "the work came as only " + counted(group.count, f"`{group.name}` task")
    operations = view.run.operations
    cuts = [index for index, each in enumerate(operations) if each.call in graph_calls.TAKE_NPARTITIONS]
    if cuts:
        advice = resize(view, cuts[-1], wanted).advice
        # One line must not be shown in two forms.
        return why, advice.splitlines()[0] if operations[cuts[-1]].place == view.main_place else advice
    is_partitioned = any(each.output and each.call not in (*graph_calls.DELAYED, "compute") for each in operations)
    if is_partitioned or may_wait_in_a_loop(view, group.name):
        return why, f"Cut the work into at least {wanted} tasks that do not need each other."
    return None


def _has_spare_lanes(view: View) -> bool:
    """An executor starts a worker only when a task needs one."""
    return len(view.pool_starts) <= 1 and view.executor_size >= 2 * view.peak_lanes


def _both(first: str, second: str) -> str:
    """Each is a line of prose, and then code."""
    (prose, *code), (more_prose, *more_code) = first.splitlines(), second.splitlines()
    return "\n".join([f"{prose.rstrip(':.')}. Also add workers. {more_prose}", *more_code, *code])
