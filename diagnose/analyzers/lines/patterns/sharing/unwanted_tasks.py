"""A search that has found its answer, and still waits for all the tasks that it handed out."""

import ast
from collections.abc import Iterator

import numpy as np

from diagnose.analyzers.lines.match import Match, called_name, calls_in
from diagnose.analyzers.lines.profile import Profile
from diagnose.analyzers.source import Statement
from diagnose.analyzers.timeline.samples import over_time
from diagnose.recording.model import Worker

_NOT_CANCELLED = 2  # Tasks for each worker: the one that runs, and one that is on its way.
_CANCELS = ("cancel", "shutdown")
_TAKES_RESULTS = ("result", "as_completed")


def find(profile: Profile) -> Iterator[Match]:
    view = profile.view
    for sample in (each for thread in view.drivers for each in thread.samples if each.state == "queue_wait"):
        stack = view.stack(sample.stack)
        depth = max((at for at, place in enumerate(stack) if place.user), default=len(stack))
        if [place.function for place in stack[depth + 1 : depth + 3]] != ["__exit__", "shutdown"]:
            continue
        block = profile.statement(stack[depth])
        if not (block and (leaving := _early_exit(block))):
            continue
        closing = np.minimum(over_time(view, sample) / view.widths, 1.0)
        cancelled = 1 - _NOT_CANCELLED * view.mean_task_s / max(sample.seconds, 1e-9)
        in_tasks = (each for each in profile.working if isinstance(each.owner, Worker) and each.sample.seconds)
        yield Match(
            action="cancel-rest",
            title="Tasks go on after the answer is found",
            place=leaving.place,
            why=f"`{leaving.text}` leaves the loop, but the `with` block then waits for every task that is left.",
            fix=f"If their work is not needed, cancel them just before `{leaving.text}`:",
            code=[f"{block.target}.shutdown(cancel_futures=True)"],
            gains={
                each: max(cancelled, 0.0) * float(over_time(view, each.sample) @ closing) / each.sample.seconds
                for each in in_tasks
            },
        )


def _early_exit(block: Statement) -> Statement | None:
    """A `break` or `return` in a loop over the results."""
    if not isinstance(block.node, ast.With) or any(called_name(call) in _CANCELS for call in calls_in(block.node)):
        return None
    for node in ast.walk(block.node):
        if isinstance(node, ast.Break | ast.Return) and (loops := block.at(node).loops):
            loop = loops[0].node
            if loop in ast.walk(block.node) and any(called_name(call) in _TAKES_RESULTS for call in calls_in(loop)):
                return block.at(node)
    return None
