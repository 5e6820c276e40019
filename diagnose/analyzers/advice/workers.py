"""Advice on how many workers to have, and of which kind."""

import ast
import math

from msgspec.structs import replace

from diagnose.analyzers.advice.advice import Advice, Writer
from diagnose.analyzers.advice.crossing import results_to_send, steps_before_processes
from diagnose.analyzers.advice.expressions import started_by_hand, task_in_words
from diagnose.analyzers.advice.handout import start_of, with_layout
from diagnose.analyzers.advice.overlapping import in_a_chain, in_threads, map_in_threads, waiting_loop, waiting_task
from diagnose.analyzers.attribution.passing import too_much_to_pass
from diagnose.analyzers.attribution.view import View
from diagnose.analyzers.engines import advise, api_of, profile_of
from diagnose.analyzers.engines.calls import Layout
from diagnose.analyzers.remedy import PIECES_PER_LANE, Remedy
from diagnose.analyzers.source import call_at, statement_at
from diagnose.analyzers.source.excerpt import last_name
from diagnose.analyzers.timeline.stacks import short
from diagnose.analyzers.words import counted, size

_MOST_PROCESSES_PER_CORE = 4  # Each needs its own copy of the job's libraries and data.


def _use_processes(view: View, remedy: Remedy) -> Advice | None:
    if view.unused_workers and (advice := _on_unused_cluster(view, remedy)):
        return advice
    if advice := _in_outer_pool(view, remedy):
        return advice
    if (remedy.value or 1) > _MOST_PROCESSES_PER_CORE * view.cores:
        if any(worker.threads > 1 for worker in view.run.workers):
            return _threads_in_more_workers(view, remedy)
        if "add-processes" in view.engine.code:
            return _processes_beside_threads(view, remedy)
    if passed := too_much_to_pass(view):
        return _on_local_cluster(view, remedy, passed)
    change = with_layout(view, Layout(int(remedy.value or 1), threads=None))
    if not change:
        return _in_place_of_threads(view, remedy) or _in_place_of_scheduler(view, remedy)
    place, code = change
    prose = (
        f"Run {task_in_words(remedy.place)} in processes, which each have a GIL of their own. They share no "
        f'variables, and must be started below `if __name__ == "__main__":`. At {short(place)}:'
    )
    return Advice(_first_steps(view, remedy) + prose, code)


def _in_outer_pool(view: View, remedy: Remedy) -> Advice | None:
    """The workers of some pools may start no processes."""
    if not (view.nesting and view.is_work_inside) or any(each.is_thread for each in view.nesting.outer_workers):
        return None
    outer, cores = view.run.groups[view.nesting.outer_tasks[0].group], _whole_cores(view)
    where = f" at {short(outer.place)}" if outer.place else ""
    prose = (
        f"These threads run inside a call of `{outer.name}`, in a process of its own. Use a plain loop in their place. "
        f"Then cut the work{where} into at least {PIECES_PER_LANE * cores} such calls, and run those in "
        f"{counted(cores, 'process', 'processes')}, which each have a GIL of their own."
    )
    return Advice(prose, remedy=replace(remedy, action="more-outer-processes"))


def _on_unused_cluster(view: View, remedy: Remedy) -> Advice | None:
    entries = [entry for entry in view.submissions if api_of(entry.api).computes_graph]
    is_cluster = all(profile_of(worker.engine).spans_hosts for worker in view.unused_workers)
    if not (entries and is_cluster) or any(worker.threads > 1 for worker in view.unused_workers):
        return None
    prose = "The cluster's workers each have a GIL of their own, but get no task: `scheduler=` overrules the cluster."
    for entry in entries:
        call = call_at(view.run, entry.place, "compute", "persist")
        if call and call.argument("scheduler"):
            remedy = replace(remedy, action="drop-option", place=entry.place, api=call.name, setting="scheduler")
            return Advice(f"{prose} Drop it:", [call.without_keyword("scheduler")], remedy, entry.place)
    return Advice(f"{prose} Drop it where the script sets it.", remedy=replace(remedy, action="use-own-cluster"))


def _on_local_cluster(view: View, remedy: Remedy, passed_bytes: int) -> Advice:
    prose = (
        f"Use processes, which each have a GIL of their own. The scheduler for processes would pass "
        f"{size(passed_bytes)} of results through the main process, so take a local cluster, below "
        '`if __name__ == "__main__":`.'
    )
    remedy = replace(remedy, action="use-cluster")
    return Advice(_first_steps(view, remedy) + advise(view.engine, prose, remedy), remedy=remedy)


def _whole_cores(view: View) -> int:
    """A quota can be less than one."""
    return max(round(view.cores), 1)


def _processes_beside_threads(view: View, remedy: Remedy) -> Advice:
    """The threads also hide many waits, which a few processes could not."""
    function, cores = remedy.place.function if remedy.place else "", _whole_cores(view)
    is_apart = function.isidentifier() and all(group.name != function for group in view.groups)
    moved = f"`{function}`" if is_apart else f"the computing of {task_in_words(remedy.place)}, as a function `compute`,"
    prose = (
        f"Keep the threads for the waiting, and let them hand {moved} to {counted(cores, 'process', 'processes')}, "
        'which each have a GIL of their own. Start those before the threads, below `if __name__ == "__main__":`:'
    )
    code = view.engine.code["add-processes"].format(value=cores, function=function if is_apart else "compute")
    return Advice(prose, code.splitlines(), replace(remedy, action="add-processes", value=cores))


def _threads_in_more_workers(view: View, remedy: Remedy) -> Advice:
    """For an engine whose worker processes each have several threads."""
    cores = _whole_cores(view)
    threads = math.ceil((remedy.value or 1) / cores)
    prose = (
        f"Keep the threads for the waiting, but share them among {counted(cores, 'worker process', 'worker processes')}"
        f" of {threads} each: every process has a GIL of its own."
    )
    change = with_layout(view, Layout(cores * threads, threads))
    place, code = (f" At {short(change[0])}:", change[1]) if change else ("", [])
    return Advice(prose + place, code, replace(remedy, action="add-processes", value=cores))


def _first_steps(view: View, remedy: Remedy) -> str:
    statement = statement_at(view.run, remedy.place)
    return steps_before_processes(view, statement) if statement else ""


def _in_place_of_threads(view: View, remedy: Remedy) -> Advice | None:
    """The user starts each thread by hand, with a `target`."""
    statement = statement_at(view.run, remedy.place)
    if not statement or view.engine.has_tasks or "replace-threads" not in view.engine.code:
        return None
    started = started_by_hand(statement, "Thread")
    if not started:
        return None
    target, call, _ = started
    if any(isinstance(node, ast.Call) and last_name(node.func) == "Queue" for node in ast.walk(statement.excerpt.tree)):
        return Advice(
            f"Run `{target}` in {int(remedy.value or 1)} processes, which each have a GIL of their own: "
            f"{view.engine.say('processes-on-a-queue', 'give them a queue that works between processes')}. "
            'They share no other variables, and must be started below `if __name__ == "__main__":`.'
            + results_to_send(statement, target)
        )
    prose = (
        f"Run `{target}` in processes, which each have a GIL of their own. They share no variables, so let it "
        'return its result. Below `if __name__ == "__main__":`, write:'
    )
    code = view.engine.code["replace-threads"]
    return Advice(prose, code.format(value=int(remedy.value or 1), call=call).splitlines())


def _in_place_of_scheduler(view: View, remedy: Remedy) -> Advice | None:
    """No line starts the threads of a graph. The finding's advice stands, unless something must change first."""
    if not (view.engine.has_graph and (steps := _first_steps(view, remedy))):
        return None
    prose = f'{steps}Then use processes in place of threads, below `if __name__ == "__main__":`.'
    return Advice(advise(view.engine, prose, remedy))


def _more_threads(view: View, remedy: Remedy) -> Advice | None:
    if not view.run.workers and not view.pacing.loop:
        loop = waiting_loop(view)
        return in_threads(view, loop) if loop else map_in_threads(view) or in_a_chain(view)
    lanes = int(remedy.value or 1)
    processes = len({worker.process for worker in view.run.workers}) if view.engine.has_graph else 1
    # A pool of processes stays one: its tasks may not be safe in threads.
    threads = math.ceil(lanes / max(processes, 1)) if view.uses_threads or view.engine.has_graph else None
    change = with_layout(view, Layout(lanes, threads))
    if not change:
        return _more_by_hand(view, remedy)
    place, code = change
    prose = (
        f"Waiting needs no core, so let {lanes} calls of {task_in_words(remedy.place)} wait at once, if the disk or "
        "server can take it."
    )
    if (pools := view.pools_at_once) > 1:
        each = math.ceil(lanes / pools)
        prose += f" {pools} of these pools run side by side, so give each {each}. At {short(place)}:"
        return Advice(prose, code, replace(remedy, value=each, place=view.main_place))
    return Advice(f"{prose} At {short(place)}:", code)


def _more_by_hand(view: View, remedy: Remedy) -> Advice | None:
    if view.engine.has_tasks or not view.uses_threads or not (target := waiting_task(view)):
        return None
    pools = view.pools_at_once
    work = "the work of each task" if pools > 1 else "the work"
    return Advice(
        f"Waiting needs no core, so share {work} among {math.ceil((remedy.value or 1) / pools)} threads that run "
        f"`{target}`, in place of {math.ceil(view.main_lanes / pools)}, if the disk or server can take it."
    )


def with_one_worker(view: View, remedy: Remedy, why: str) -> Advice | None:
    """For tasks that a library makes."""
    change = with_layout(view, Layout(1, 1 if view.uses_threads else None))
    if not change:
        return None
    place, code = change
    remedy = replace(remedy, action="one-worker", value=1, place=place, text="\n".join(code))
    return Advice(f"{why} Try it with one worker, at {short(place)}:", code, remedy)


def _fewer_workers(view: View, remedy: Remedy) -> Advice | None:
    lanes = int(remedy.value or 1)
    change = with_layout(view, Layout(lanes, lanes if view.uses_threads else None))
    if not change:
        return None
    place, code = change
    why = ", one for each core" if lanes == int(view.cores) else ""
    return Advice(f"Use {counted(lanes, 'worker')}{why}. At {short(place)}:", code)


def _widen_pool(view: View, remedy: Remedy) -> Advice | None:
    lanes, start = int(remedy.value or 1), start_of(view, remedy.place, remedy.subject)
    if not (start and (code := start.starter.respell(start.call, Layout(lanes, threads=None)))):
        return None
    prose = f"Give that pool {counted(lanes, 'worker')}, if its tasks may run side by side:"
    return Advice(prose, code, place=start.statement.place)


WRITERS: dict[str, Writer] = {
    "use-processes": _use_processes,
    "more-threads": _more_threads,
    "widen-pool": _widen_pool,
    "fewer-workers": _fewer_workers,
}
