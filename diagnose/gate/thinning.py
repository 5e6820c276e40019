"""Makes a run small enough to commit as a baseline. It stays a record of facts, which a later release can judge anew.

Each step is kept only if the run is judged as before.
"""

import copy
from collections.abc import Callable
from functools import partial
from math import isclose

import numpy as np

from diagnose.analyzers.analyze import analyze
from diagnose.analyzers.engines import is_engine_code
from diagnose.gate.checks.counts import count_changes
from diagnose.gate.pair import Pair
from diagnose.gate.places import same_stages, steps
from diagnose.gate.rules import Rules
from diagnose.gate.runs import Measured, Side
from diagnose.recording.model import Run, Worker
from diagnose.recording.storage import shrinking

_TINY_SAMPLE = 0.01
_KEPT_BITS = np.uint32(0xFFFF0000)
"""Of a float32. The zeros compress to almost nothing."""


def thin(run: Run) -> Run:
    """`run` itself is left as it is."""
    whole = Side([analyze(run)])
    steps: list[list[Callable[[Run], None]]] = [
        [_drop_times],
        [_drop_excerpts],
        [partial(shrinking.widen_buckets, most=count) for count in (16, 48, 128)],
        [_drop_tiny_samples],
        [_shorten_stacks],
        [partial(_keep_longest_tasks, count=count) for count in (40, 400, 4000)],
        [partial(shrinking.keep_few_calls, about=count) for count in (3, 10)],
        [_round],
    ]
    for attempts in steps:
        for step in attempts:
            draft = copy.deepcopy(run)
            step(draft)
            if _is_judged_alike(whole, Side([analyze(draft)])):
                run = draft
                break
    return run


def _is_judged_alike(whole: Side, thinned: Side) -> bool:
    one, other = whole.last, thinned.last
    alarms = [[(finding.id, finding.place) for finding in run.alarms] for run in (one, other)]
    if one.diagnosis.verdict != other.diagnosis.verdict or alarms[0] != alarms[1]:
        return False
    counts = count_changes(Pair(whole, thinned, Rules()))
    if len(counts) != len(count_changes(Pair(whole, whole, Rules()))):
        return False
    times = [
        (one.crowded_s, other.crowded_s),
        (one.driver_cpu_s, other.driver_cpu_s),
        *_stage_times(one, other),
        *((one.lost_to(f.id), other.lost_to(f.id)) for f in one.diagnosis.findings),
        *((one.view.losses.seconds(c), other.view.losses.seconds(c)) for c in list(one.view.losses.by_cause)),
    ]
    return all(isclose(*each, abs_tol=0.04 * one.wall_s) for each in times) and all(
        isclose(count.before, count.after, rel_tol=0.1) for count in counts
    )


def _stage_times(whole: Measured, thinned: Measured) -> list[tuple[float, float]]:
    """They are compared only in a job of several stages."""
    stages, kept = steps(whole), same_stages(whole, thinned)
    times = [(stage.wall_s, kept[index].wall_s if index in kept else 0.0) for index, stage in enumerate(stages)]
    return times if len(times) > 1 else []


def _drop_times(run: Run) -> None:
    """A baseline is compared as a whole. Only the driver's samples need their times for that."""
    for struct in shrinking.structs_in(run):
        if hasattr(struct, "over_time"):
            struct.over_time = {}
    for worker in run.workers:
        for sample in worker.samples:
            sample.when = sample.evidence = None


def _drop_excerpts(run: Run) -> None:
    run.excerpts = {}


def _drop_tiny_samples(run: Run) -> None:
    for owner in shrinking.sample_owners(run):
        least = _TINY_SAMPLE * (owner.end - owner.start)
        # Together, the small samples of task code may be the function that gets slower.
        owner.samples = [
            s for s in owner.samples if s.seconds >= least or (s.state == "compute" and isinstance(owner, Worker))
        ]
    shrinking.drop_unused_frames(run)


def _shorten_stacks(run: Run) -> None:
    """Keeps the user's frames, the call that each of them makes, and the innermost frame of an engine."""
    for stack in run.stacks:
        places = [run.frames[frame] for frame in stack]
        own = [depth for depth, place in enumerate(places) if place.user]
        engine = [depth for depth, place in enumerate(places) if is_engine_code(place)]
        kept = {*own, *(depth + 1 for depth in own[-1:]), *engine[-1:]} or {0}
        stack[:] = [frame for depth, frame in enumerate(stack) if depth in kept]
    shrinking.drop_unused_frames(run)


def _keep_longest_tasks(run: Run, count: int) -> None:
    shrinking.keep_longest_tasks(run, count)
    for entry in run.submissions:
        del entry.times[count:]


def _round(run: Run) -> None:
    for series in shrinking.all_series(run):
        series.data = ((np.frombuffer(series.data, "<u4") + np.uint32(0x8000)) & _KEPT_BITS).astype("<u4").tobytes()
    for struct in shrinking.structs_in(run):
        if not struct.__struct_config__.frozen:
            for name in struct.__struct_fields__:
                setattr(struct, name, _rounded(getattr(struct, name)))


def _rounded(value: object) -> object:
    if isinstance(value, float):
        return round(value, 4) if abs(value) >= 0.1 else float(f"{value:.3g}")
    if isinstance(value, dict):
        return {key: _rounded(item) for key, item in value.items()}
    return [_rounded(item) for item in value] if isinstance(value, list) else value
