"""Some stages of a run as a run of their own."""

from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from diagnose.analyzers.diagnosis import Stage
from diagnose.analyzers.timeline.stages.calls import driver_calls
from diagnose.analyzers.timeline.stages.driver_lines import line_of
from diagnose.analyzers.timeline.timeline import Timeline
from diagnose.analyzers.timeline.windows.spliced import Spliced
from diagnose.analyzers.timeline.windows.window import splice, workers_alive
from diagnose.recording.model import Payload, Run
from diagnose.recording.place import Place


def time_of(stages: Iterable[Stage]) -> Spliced:
    return Spliced(span for stage in stages for span in stage.spans)


def workers_of(view: Timeline, time: Spliced) -> list[int]:
    """Processes that are kept for later do not starve while a pool of threads has the cores, nor the reverse."""
    workers, alive = view.run.workers, workers_alive(view.run, time)
    busy = {task.worker for task in view.own_tasks if time.holds((task.start + task.end) / 2)}
    busy |= {index for index in alive if workers[index].tasks is None}
    kinds = {workers[index].is_thread for index in busy}
    return [index for index in alive if workers[index].is_thread in kinds or not kinds]


def stage_run(view: Timeline, stages: Sequence[Stage]) -> Run:
    """Sums over time blur into the neighbouring stages, so what a line or a task name ties to a stage goes there."""
    time = time_of(stages)
    run = splice(view.run, time, workers_of(view, time))
    if run is view.run:
        return run
    # A link is as slow in every stage, and a transfer is told only some time after it has ended.
    run.events = [event for event in run.events if event.kind != "transfer"]
    run.events += [replace(event, time=0.0, worker=None) for event in view.run.events if event.kind == "transfer"]
    calling = [stage for stage in stages if stage.kind == "parallel" and stage.place]
    if not calling:
        return run
    own = {line_of(stage.place) for stage in calling if stage.place}
    made_here = {line_of(entry.place) for entry in run.submissions if entry.place and entry.times}
    others = {line_of(entry.place) for entry in driver_calls(view) if entry.place} - own
    main = max(calling, key=lambda stage: stage.wall_s).place

    def is_elsewhere(place: Place | None) -> bool:
        return place is not None and line_of(place) in others - made_here

    for entry, whole in zip(run.submissions, view.run.submissions, strict=True):
        if entry.place and line_of(entry.place) in own:
            # A call that overlaps the one before was made before its stage began.
            entry.calls, entry.tasks, entry.times = whole.calls, whole.tasks, entry.times or [0.0]
    run.submissions = [entry for entry in run.submissions if entry.starts_workers or not is_elsewhere(entry.place)]
    for group in run.groups:
        if is_elsewhere(group.place):
            group.place = main  # Several lines hand out tasks of this name, and the recording names one.
    payloads = [payload for payload in view.run.payloads if _is_all_here(payload, own, run, view.run)]
    absent = {group.name for group in run.groups if not group.count}
    for payload in run.payloads:
        is_listed = any(_kind_of(payload) == _kind_of(each) for each in payloads)
        if is_listed or payload.task in absent or (payload.kind == "task" and is_elsewhere(payload.place)):
            continue
        payloads.append(replace(payload, place=main) if is_elsewhere(payload.place) else payload)
    run.payloads = payloads
    return run


def _kind_of(payload: Payload) -> tuple[object, ...]:
    return payload.kind, payload.type_name, payload.place, payload.task, payload.from_worker


def _is_all_here(payload: Payload, lines: set[tuple[str, int]], part: Run, whole: Run) -> bool:
    if payload.kind == "task":
        return payload.place is not None and line_of(payload.place) in lines
    pairs = zip(part.groups, whole.groups, strict=True)
    return any(here.name == payload.task and here.count == group.count for here, group in pairs)
