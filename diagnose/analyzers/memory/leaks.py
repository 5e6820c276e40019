"""Memory that tasks leave behind in their workers."""

import ast
from statistics import median

from diagnose.analyzers.memory import holders
from diagnose.analyzers.memory.footprint import was_followed
from diagnose.analyzers.memory.growth import Growth, own_levels, steady_growth
from diagnose.analyzers.memory.leak_advice import explain_holder, explain_unknown
from diagnose.analyzers.memory.story import Story, curve, per_call, until_the_limit
from diagnose.analyzers.memory.uses import Uses, bound_of, cache_of, default_of, follow
from diagnose.analyzers.timeline.timeline import Timeline
from diagnose.analyzers.words import counted, size
from diagnose.recording.memory import STORED_RESULTS, Holder
from diagnose.recording.model import Task

WARNING_BYTES = 100e6  # In all workers together. Less would not trouble any machine.
_SURVEYS_ASKED = 8
_FEWEST_WITHOUT_HOLDER = 8  # Calls. With fewer, only a holder tells a leak from chance.
_LARGER_TASKS = 1.5  # If tasks get this much longer, they probably need more memory while they run, too.
_COPIES = 4  # Of a message: its bytes and its objects, and those of the one before.
_UNPACKED = 10  # Small objects take so many times the room of their pickle.
_KEPT = 0.7  # Of the growth. A buffer that is emptied when its step is over is no leak.
_NEARLY_FULL = 2  # A bounded cache that would stop within this many times its size is warming up.


def find_leak(view: Timeline) -> Story | None:
    tasks: dict[int, list[Task]] = {}
    for task in view.own_tasks:
        tasks.setdefault(view.run.workers[task.worker].process, []).append(task)
    growths = []
    for index, own in tasks.items():
        process = view.run.processes[index]
        if not (process.memory and was_followed(process)):
            continue
        if growth := steady_growth(view, process, own_levels(view, index), own):
            growths.append((growth, max(task.end for task in own)))
    if not growths:
        return None
    growths.sort(key=lambda pair: -pair[0].size)
    largest, last_end = growths[0]
    middle = (largest.start + largest.end) / 2
    return _story(view, [growth for growth, _ in growths if growth.start <= middle <= growth.end], last_end)


def _story(view: Timeline, growths: list[Growth], last_end: float) -> Story | None:
    """`last_end` is when the process that grew most finished its last task of any kind."""
    growth, each_bytes = growths[0], per_call(growths)
    # Not every process is surveyed at a telling moment.
    holder = next(filter(None, map(holders.growing, growths[:_SURVEYS_ASKED])), None)
    holder, uses = follow(view.run, holder) if holder else (None, Uses())
    if holder and _is_leak(growth, holder, uses):
        why, advice, remedy = explain_holder(view, growth, holder, uses, each_bytes)
    elif not holder and _is_unexplained_leak(view, growth, last_end):
        why, advice, remedy = explain_unknown(view, growth)
    else:
        return None
    total = sum(each.size for each in growths)
    who = "The process" if growth.process.role == "driver" else "A worker"
    grew = (
        f"{who} grows by {size(each_bytes)} for each `{growth.group.name}` task that it runs, and does not give it "
        f"back: {size(total)} after {counted(round(sum(each.calls for each in growths)), 'task')}."
    )
    # Tasks that load data for a longer step that follows are meant to keep it.
    is_loading = last_end - growth.end > growth.end - growth.start and not uses.is_never_read
    return Story(
        "Memory grows with every task",
        [grew, why, *until_the_limit(view, growths)],
        advice,
        remedy,
        total,
        is_waste=total >= WARNING_BYTES and not is_loading,
        curves=[curve(view, growth, "its memory")],
        spans=[(growth.start, growth.end)],
    )


def _is_leak(growth: Growth, holder: Holder, uses: Uses) -> bool:
    if holder.name == STORED_RESULTS:  # The engine keeps those on purpose, and may have misjudged their size.
        return 2 * holder.behind_views > holder.size
    definition, adding = uses.first("define"), uses.first("add", "look-up")
    if bound := definition and bound_of(definition):
        return bound * per_call([growth]) > _NEARLY_FULL * growth.size
    if uses.is_bounded:
        return False
    if definition and cache_of(definition):
        return True
    if adding and default_of(adding, holder.name):
        return True
    if holder.function:
        # A local variable lasts for one task, unless its function loops on a queue.
        waits = (loop.node for loop in adding.loops) if adding else ()
        takes = (node for loop in waits for node in ast.walk(loop) if isinstance(node, ast.Attribute))
        return uses.is_never_read and any(node.attr in ("get", "recv") for node in takes)
    if growth.process.role == "driver":
        # Threads may put their results into a global on purpose. A cache is looked up where it is filled.
        look_ups = {each.place.function for each in uses.by_kind.get("look-up", [])}
        is_cache = adding is not None and look_ups == {adding.place.function} and not uses.first("stream", "other")
        return uses.is_never_read or is_cache or 2 * holder.behind_views > holder.size
    return True


def _grows_with_messages(view: Timeline, growth: Growth) -> bool:
    """A worker's memory follows the arguments that it unpacks, and the results that a chunk gathers."""
    sent = (each for each in view.run.payloads if each.task == growth.group.name)
    # A cluster keeps a task's arguments for as long as its future lives.
    kept = (each for each in view.run.payloads if each.kind == "task" and view.engine.spans_hosts)
    sizes = [*(_COPIES * each.max_bytes for each in sent), *(_UNPACKED * each.total_bytes for each in kept)]
    return max(sizes, default=0) > growth.size


def _is_unexplained_leak(view: Timeline, growth: Growth, last_end: float) -> bool:
    if growth.process.role == "driver" or growth.calls < _FEWEST_WITHOUT_HOLDER:
        return False
    if holders.is_being_filled(view, growth) or _grows_with_messages(view, growth):
        return False
    durations = [task.end - task.start for task in growth.tasks]
    third = max(len(durations) // 3, 1)
    if median(durations[-third:]) > _LARGER_TASKS * median(durations[:third]):
        return False
    levels = growth.measured_until(view, last_end)
    return len(levels) > 0 and bool(levels[-1] - levels.min() >= _KEPT * growth.size)
