"""The side of a queue that limits a pipeline."""

import math
from collections.abc import Iterator

from diagnose.analyzers.attribution.pipelines.sides import Pipeline, Side
from diagnose.analyzers.attribution.view import View
from diagnose.analyzers.diagnosis import Finding
from diagnose.analyzers.remedy import Remedy
from diagnose.analyzers.timeline.stacks import seconds_by_line
from diagnose.analyzers.words import counted, percent
from diagnose.recording.model import State

_WORTH_TELLING = 0.1  # Every side waits a little at its queue.
_MORE_WAITERS = 4  # A step that shows a clear gain, and that most disks and servers can take.


def name_of(side: Side) -> str:
    if side.step:
        return f"`{side.function}` in {side.step}"
    return f"`{side.function}`" if side.function else "the main process"


def limit_sentence(pipeline: Pipeline) -> str:
    limit, waiting = pipeline.limit, pipeline.others[0]
    text = (
        f"The {pipeline.role}, {name_of(limit)}, limits the pipeline: it is busy for "
        f"{percent(min(limit.working_s / pipeline.span_s, 1))} of the time"
    )
    call = max(("get", "put"), key=lambda call: waiting.seconds[call])
    share = waiting.seconds[call] / pipeline.span_s
    if share < _WORTH_TELLING:
        return f"{text}, and {name_of(waiting)} for {percent(waiting.working_s / pipeline.span_s)}."
    queue = "an empty" if call == "get" else "a full"
    return f"{text}, while {name_of(waiting)} waits at {queue} queue for {percent(share)}."


def find(view: View) -> Iterator[Finding]:
    pipeline = view.pacing.pipeline
    if pipeline is None or not pipeline.is_judged_by_sides or pipeline.has_full_queue:
        return
    limit, now = pipeline.limit, len(pipeline.limit.members)
    cpu_s = sum(side.seconds["compute"] * len(side.members) for side in (limit, *pipeline.others))
    # However many there are of this side, the other sides and the cores take this long.
    floor_s = max(cpu_s / view.cores, *(side.seconds["compute"] + side.seconds["io"] for side in pipeline.others), 1e-9)
    own_s = (limit.seconds["compute"] + limit.seconds["io"]) * now
    most = now * _MORE_WAITERS if limit.mostly_waits else int(view.cores)
    wanted = min(math.ceil(own_s / floor_s), most)
    if wanted <= now:
        return
    state: State = "io" if limit.mostly_waits else "compute"
    place = next((line for line, _ in seconds_by_line(view, limit.members, state).most_common(1)), None)
    kind = ("thread", "threads") if limit.is_threads else ("process", "processes")
    evidence = [limit_sentence(pipeline)]
    if limit.mostly_waits:
        evidence.append("It spends most of that time waiting on disk, network or sleep.")
    sharing = (
        "each with its share of the input" if pipeline.role == "producer" else "each with a stop signal of its own"
    )
    step = "that step" if limit.step else name_of(limit)
    advice = (
        f"Run {step} in {counted(wanted, *kind)} on the same queue, {sharing}, if the order of the items "
        "does not matter. Else make this line cheaper."
    )
    if any(side.waits_at_pipe for side in pipeline.others):
        advice = f"Use a `Queue` in place of the `Pipe`, which only one process may read. {advice}"
    id = "io-bound" if limit.mostly_waits else "starvation"
    finding = Finding(id, f"The {pipeline.role} limits the pipeline", evidence, advice, place=place)
    finding.remedy, finding.spans = Remedy("widen-side", None, place, wanted), view.spans(pipeline.during)
    finding.lost_s = finding.saving_s = max(own_s / now - max(own_s / wanted, floor_s), 0.0)
    yield finding
