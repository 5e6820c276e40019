"""Start-up that the job could do without: pools made again and again, and the script's top level run again."""

import ast

import numpy as np

from diagnose.analyzers.attribution.view import View
from diagnose.analyzers.engines import engine_packages, package_of
from diagnose.analyzers.source import statement_at
from diagnose.analyzers.timeline.series import Array, merged
from diagnose.analyzers.timeline.stacks import own_line
from diagnose.analyzers.timeline.totals import Totals
from diagnose.recording.model import Sample
from diagnose.recording.place import Place

MIN_GENERATIONS = 3
"""Two pools in a row are two steps of a job; more look like a loop."""


def repeated_startup(view: View) -> Array:
    """Wall time that went to starting and stopping workers, between the first task and the last."""
    tasks = view.run.tasks
    # The workers of another engine are another step's, and replace none.
    started = Totals.of((worker.engine, worker.threads) for worker in view.run.workers)
    # A pool may be closed before all its workers have started.
    lives = merged(((each.start, each.end) for each in view.run.workers if each.engine == view.engine.name), margin=0.0)
    if not tasks or max(len(lives), max(started.values()) / view.peak_lanes) < MIN_GENERATIONS:
        return np.zeros(view.n)
    return view.losses.series("startup") * view.alive(tasks[0].start, tasks[-1].end) / view.widths


def repeated_imports(view: View) -> dict[int, float]:
    """By stack, the share of an import inside a task that lasting workers would not repeat."""
    stacks = {sample.stack for worker in view.run.workers for sample in worker.samples if sample.state != "startup"}
    importing = (stack for stack in stacks if any(place.function == "_find_and_load" for place in view.stack(stack)))
    lanes = sum(worker.threads for worker in view.run.workers if not worker.is_thread)  # A new thread imports nothing.
    return dict.fromkeys(importing, 1 - view.peak_lanes / lanes) if lanes > view.peak_lanes else {}


def needless_startup(view: View) -> Totals[Place]:
    """Seconds that lanes lose to the script's top level, other than to importing what their tasks use."""
    needless = _needless_in(view, [sample for worker in view.run.workers for sample in worker.samples])
    # A fork server runs the top level once, and all lanes wait for it.
    for place, spent in needless_in_fork_server(view).items():
        needless[place] += spent * view.peak_lanes
    return needless


def needless_in_fork_server(view: View) -> Totals[Place]:
    """Modules that the job asked it to preload are left out: that is the cure for a slow start."""
    samples = [sample for thread in view.threads_in("helper") for sample in thread.samples]
    return _needless_in(view, [sample for sample in samples if _runs_script_again(view.stack(sample.stack))])


def _runs_script_again(stack: list[Place]) -> bool:
    return any(place.function == "import_main_path" for place in stack)


def _imports_for_tasks(view: View, place: Place) -> bool:
    """Brief tasks may use a library without a sample ever showing it."""
    statement = statement_at(view.run, place)
    if statement is None or not isinstance(statement.node, ast.Import | ast.ImportFrom):
        return False
    tasks = filter(None, (statement.definition(group.name) for group in view.groups))
    used = {node.id for task in tasks for node in ast.walk(task.node) if isinstance(node, ast.Name)}
    return all((alias.asname or alias.name.partition(".")[0]) in used for alias in statement.node.names)


def _needless_in(view: View, samples: list[Sample]) -> Totals[Place]:
    samples = [sample for sample in samples if sample.state == "startup"]
    if not samples:
        return Totals()
    at_work = {sample.stack for worker in view.run.workers for sample in worker.samples if sample.state != "startup"}
    used = {package_of(view.run.frames[frame]) for frame in {f for stack in at_work for f in view.run.stacks[stack]}}
    needless: Totals[Place] = Totals()
    for index, seconds in Totals.of((sample.stack, sample.seconds) for sample in samples).items():
        stack = view.stack(index)
        own = [depth for depth, place in enumerate(stack) if place.user]
        if own and stack[own[0]].function == "<module>" and not _imports_for_tasks(view, stack[own[0]]):
            inner = stack[own[-1] + 1 :]
            imported = next((package_of(place) for place in inner if package_of(place)), None)
            importing = any("importlib" in place.file for place in inner)
            if not importing or imported not in {*used, *engine_packages(), "numpy", None}:
                needless[stack[own[0]] if not importing else own_line(stack) or stack[own[0]]] += seconds
    return needless
