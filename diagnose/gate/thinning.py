"""Makes a run small enough to commit as a baseline. It stays a record of facts, which a later release can judge anew.

Each step is kept only if the run is judged as before.
"""

import copy
from collections.abc import Callable, Iterator
from functools import partial
from math import isclose

import numpy as np
from msgspec import Struct

from diagnose.analyzers.analyze import analyze
from diagnose.analyzers.engines import is_engine_code
from diagnose.gate.counts import count_changes
from diagnose.gate.pair import Pair
from diagnose.gate.rules import Rules
from diagnose.gate.runs import Side
from diagnose.recording.model import Run, Series, Thread, Worker

_TINY_SAMPLE = 0.01
_KEPT_BITS = np.uint32(0xFFFF0000)
"""Of a float32. The zeros compress to almost nothing."""


def thin(run: Run) -> Run:
    """`run` itself is left as it is."""
    whole = Side([analyze(run)])
    steps: list[list[Callable[[Run], None]]] = [
        [partial(_coarsen, buckets=count) for count in (16, 48, 128)],
        [_drop_tiny_samples],
        [_shorten_stacks],
        [partial(_keep_longest_tasks, count=count) for count in (40, 400, 4000)],
        [partial(_keep_few_calls, count=count) for count in (3, 10)],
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
    if (one.diagnosis.verdict, [(f.id, f.place) for f in one.alarms]) != (
        other.diagnosis.verdict,
        [(f.id, f.place) for f in other.alarms],
    ):
        return False
    pair = Pair(whole, thinned, Rules())
    counts = count_changes(pair)
    if len(counts) != len(count_changes(Pair(whole, whole, Rules()))):
        return False
    times = [
        (one.crowded_s, other.crowded_s),
        (one.driver_cpu_s, other.driver_cpu_s),
        *((one.lost_to(f.id), other.lost_to(f.id)) for f in one.diagnosis.findings),
        *((one.view.losses.seconds(c), other.view.losses.seconds(c)) for c in list(one.view.losses.by_cause)),
    ]
    return all(isclose(*each, abs_tol=0.04 * one.wall_s) for each in times) and all(
        isclose(count.before, count.after, rel_tol=0.1) for count in counts
    )


def _structs(value: object) -> Iterator[Struct]:
    if isinstance(value, Struct):
        yield value
        value = [getattr(value, name) for name in value.__struct_fields__]
    if isinstance(value, list | dict):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _structs(item)


def _all_series(run: Run) -> list[Series]:
    return list({id(each): each for each in _structs(run) if isinstance(each, Series) and each.data}.values())


def _owners(run: Run) -> list[Worker | Thread]:
    return [*run.workers, *run.threads]


def _coarsen(run: Run, buckets: int) -> None:
    factor = max(int(run.job.wall_s / run.bucket_s / buckets), 1)
    run.bucket_s *= factor
    for series in _all_series(run):
        values = np.frombuffer(series.data, "<f4")
        series.first, offset = divmod(series.first, factor)
        series.data = np.bincount((np.arange(len(values)) + offset) // factor, values).astype("<f4").tobytes()


def _drop_tiny_samples(run: Run) -> None:
    for owner in _owners(run):
        least = _TINY_SAMPLE * (owner.end - owner.start)
        # Together, the small samples of task code may be the function that gets slower.
        owner.samples = [
            s for s in owner.samples if s.seconds >= least or (s.state == "compute" and isinstance(owner, Worker))
        ]
    _drop_unused_frames(run)


def _shorten_stacks(run: Run) -> None:
    """Keeps the user's frames, the call that each of them makes, and the innermost frame of an engine."""
    for stack in run.stacks:
        places = [run.frames[frame] for frame in stack]
        own = [depth for depth, place in enumerate(places) if place.user]
        engine = [depth for depth, place in enumerate(places) if is_engine_code(place)]
        kept = {*own, *(depth + 1 for depth in own[-1:]), *engine[-1:]} or {0}
        stack[:] = [frame for depth, frame in enumerate(stack) if depth in kept]
    _drop_unused_frames(run)


def _drop_unused_frames(run: Run) -> None:
    frames: dict[int, int] = {}
    stacks: dict[tuple[int, ...], int] = {}

    def renumbered(stack: int) -> int:
        return stacks.setdefault(tuple(frames.setdefault(f, len(frames)) for f in run.stacks[stack]), len(stacks))

    for owner in _owners(run):
        for sample in owner.samples:
            sample.stack = renumbered(sample.stack)
        if owner.last_stack is not None:
            owner.last_stack = renumbered(owner.last_stack)
    run.frames, run.stacks = [run.frames[frame] for frame in frames], [list(stack) for stack in stacks]


def _keep_longest_tasks(run: Run, count: int) -> None:
    longest = sorted(run.tasks, key=lambda task: (task.finished, task.start - task.end))[:count]
    run.tasks = sorted(longest, key=lambda task: task.start)
    for entry in run.submissions:
        del entry.times[count:]


def _keep_few_calls(run: Run, count: int) -> None:
    for loop in run.loops.loops:
        loop.calls = loop.calls[:: max(len(loop.calls) // count, 1)]


def _round(run: Run) -> None:
    for series in _all_series(run):
        series.data = ((np.frombuffer(series.data, "<u4") + np.uint32(0x8000)) & _KEPT_BITS).astype("<u4").tobytes()
    for struct in _structs(run):
        if not struct.__struct_config__.frozen:
            for name in struct.__struct_fields__:
                setattr(struct, name, _rounded(getattr(struct, name)))


def _rounded(value: object) -> object:
    if isinstance(value, float):
        return round(value, 4) if abs(value) >= 0.1 else float(f"{value:.3g}")
    if isinstance(value, dict):
        return {key: _rounded(item) for key, item in value.items()}
    return [_rounded(item) for item in value] if isinstance(value, list) else value
