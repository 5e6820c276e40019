"""Known reasons for a worker to exit with an error."""

from typing import NamedTuple

from diagnose.analyzers.advice.handout import start_of
from diagnose.analyzers.attribution.view import View
from diagnose.analyzers.engines import all_profiles
from diagnose.analyzers.lines.elementwise import function_named
from diagnose.analyzers.lines.match import called_name, calls_in
from diagnose.analyzers.source import statement_at
from diagnose.analyzers.timeline.stacks import seconds_by_stack
from diagnose.recording.model import TaskGroup
from diagnose.recording.place import Place


class Exit(NamedTuple):
    action: str
    place: Place
    advice: str


def failed_starts(view: View) -> set[int]:
    """The processes that an engine started, and that failed before they were workers."""
    children = ((index, each) for index, each in enumerate(view.run.processes) if index and each.python)
    return {index for index, each in children if (each.exit_code or 0) > 0 and not each.start_method}


def missing_guard(view: View, dead: set[int]) -> Exit | None:
    """A worker that is not forked runs the script from the top, and may not start workers of its own there."""
    own = {entry.place for entry in view.pool_starts if entry.process not in dead}
    place = next((entry.place for entry in view.pool_starts if entry.process in dead and entry.place in own), None)
    place = place or _unguarded_start(view)
    if place is None:
        return None
    advice = (
        "Each new worker runs the script from the top, comes to this line and tries to start workers itself. Keep "
        'only imports and definitions at the top level, and indent the rest below:\nif __name__ == "__main__":'
    )
    return Exit("guard-main", place, advice)


def _unguarded_start(view: View) -> Place | None:
    """A cluster starts its workers from another thread, so only the main thread's stack shows the line."""
    if view.task_count or any(process.start_method == "fork" for process in view.run.processes):
        return None
    starters = [name for profile in all_profiles() for name in profile.starters]
    for stack in seconds_by_stack(view.drivers, "startup"):
        own = [each for place in view.stack(stack) if place.user and (each := statement_at(view.run, place))]
        is_guarded = any("__name__" in block.text for each in own for block in each.enclosing)
        if own and own[0].has_context and own[-1].call(*starters) and not is_guarded:
            return own[-1].place
    return None


def exit_in_task(view: View, running: TaskGroup | None) -> Exit | None:
    group = running or next(iter(view.groups), None)
    statement = statement_at(view.run, group.place) if group else None
    task = function_named(statement, group.name) if statement and group else None
    exits = [call for call in calls_in(task) if called_name(call) in ("exit", "_exit")] if task else []
    if not (statement and task and len(exits) == 1):
        return None
    advice = (
        f"`{statement.text_of(exits[0].func)}` in `{task.name}` ends the worker, and not the job. Raise an exception "
        "there, which reaches the main process. If this line did not run, look for a traceback in the job's output."
    )
    return Exit("remove-exit", statement.holding(exits[0]).place, advice)


def failing_initializer(view: View) -> Exit | None:
    """For workers that exit with an error, where none ever began a task."""
    start = None if view.run.tasks else start_of(view, None)
    function = start.call.argument("initializer", start.starter.initializer_position) if start else None
    if not (start and function):
        return None
    name = start.call.text_of(function)
    advice = (
        f"No worker got as far as a task, so `{name}` probably fails: its traceback is in the job's output. Call it "
        "once in the main process, above this line, and the error stops the job there."
    )
    return Exit("fix-initializer", start.statement.place, advice)
