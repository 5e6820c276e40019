"""A made-up run of two busy workers, whose time is at marked lines of some source code."""

from dataclasses import dataclass, field

from diagnose.collectors.assembly.totals.buckets import Buckets
from diagnose.recording.model import Container, Run, Sample
from diagnose.recording.place import Place
from tests.support.source import record_source
from tests.support.timelines import back_to_back, timeline

WALL_S = 10


@dataclass
class Hot:
    code: str
    stack: str = "hot"
    """Outermost first: the marks of the user's lines, and `path:function` for a library's frames."""
    instruction: str = "bytecode"
    variables: dict[str, tuple[str, int | None]] = field(default_factory=dict)
    """Type and length, by name. Those in capitals are globals."""
    is_exact: bool = True


def hot_run(hot: Hot, lanes: list[list[tuple[float, float]]] | None = None) -> tuple[Run, dict[str, Place]]:
    run = timeline(lanes or [back_to_back(WALL_S * 4, 0.25)] * 2)
    places = record_source(run, hot.code)
    stack = [places.get(name) or library_frame(name) for name in hot.stack.split()]
    run.stacks[1] = list(range(len(run.frames), len(run.frames) + len(stack)))
    run.frames = [*run.frames, *stack]
    for number, worker in enumerate(run.workers):
        ended = Buckets()
        for task in (task for task in run.tasks if task.worker == number):
            ended.add(task.end - 1e-6, task.end - 1e-6, 1)
        worker.over_time = {"tasks": ended.series(run.bucket_s)}
        sample = Sample(1, "compute", worker.ledger.totals["compute"], worker.ledger.buckets["compute"])
        sample.outside_share = float(hot.is_exact)
        sample.call_share, sample.operator_share = float(hot.instruction == "call"), hot.instruction == "operator"
        worker.samples = [sample]
    at = next(place for place in reversed(stack) if place.user)
    run.containers = [Container(at, name, *facts, is_global=name.isupper()) for name, facts in hot.variables.items()]
    return run, places


def library_frame(name: str) -> Place:
    path, _, function = name.partition(":")
    return Place(f"/env/site-packages/{path}", 1, function)
