"""Makes a run smaller when its file would be too large to open. Detail goes; totals stay exact."""

import struct
from collections.abc import Iterator
from typing import NamedTuple

from msgspec import Struct

from diagnose.recording.model import Gap, Run, Series, Thread, Worker


class Detail(NamedTuple):
    """The most that is kept."""

    buckets: int
    tasks: int
    samples: int
    """Of each worker and thread."""
    calls: int
    """Of each watched loop."""


LEVELS = (Detail(128, 10_000, 100, 100), Detail(32, 1_000, 20, 10), Detail(8, 100, 3, 3))

_THINNED = Gap(
    "thinned",
    "short tasks, rare stacks and the finer course over time, which were left out to keep the recording small "
    "enough to open. Totals are exact. For full detail, record fewer runs or workers in one file.",
)


def shrink(run: Run, detail: Detail) -> Run:
    """Changes `run`, in which no series may be shared."""
    _widen_buckets(run, detail.buckets)
    _keep_longest_tasks(run, detail.tasks)
    _keep_heaviest_samples(run, detail.samples)
    for loop in run.loops.loops:
        loop.calls = loop.calls[:: max(len(loop.calls) // detail.calls, 1)]
    _note(run, _THINNED)
    return run


def note_dropped_runs(run: Run, dropped: int, made: int) -> Run:
    text = f"the first {dropped} of {made} runs, for which the recording had no room. Use a lower --repeat."
    _note(run, Gap("runs-dropped", text))
    return run


def _note(run: Run, gap: Gap) -> None:
    run.gaps = [*(other for other in run.gaps if other.kind != gap.kind), gap]


def _widen_buckets(run: Run, most: int) -> None:
    factor = int(run.job.wall_s / run.bucket_s / most)
    if factor < 2:
        return
    run.bucket_s *= factor
    for series in _series_in(run):
        series.first, offset = divmod(series.first, factor)
        values = [0.0] * offset + [value for (value,) in struct.iter_unpack("<f", series.data)]
        sums = [sum(values[at : at + factor]) for at in range(0, len(values), factor)]
        series.data = struct.pack(f"<{len(sums)}f", *sums)


def _series_in(value: object) -> Iterator[Series]:
    if isinstance(value, Series):
        yield value
    elif isinstance(value, Struct):
        for name in value.__struct_fields__:
            yield from _series_in(getattr(value, name))
    elif isinstance(value, dict):
        yield from _series_in(list(value.values()))
    elif isinstance(value, list):
        for item in value:
            yield from _series_in(item)


def _keep_longest_tasks(run: Run, most: int) -> None:
    # Unfinished tasks come first: they show where a job hung.
    longest = sorted(run.tasks, key=lambda task: (task.finished, task.start - task.end))[:most]
    run.tasks = sorted(longest, key=lambda task: task.start)


def _keep_heaviest_samples(run: Run, most: int) -> None:
    owners: list[Worker | Thread] = [*run.workers, *run.threads]
    stacks: dict[int, int] = {}
    for owner in owners:
        owner.samples = sorted(owner.samples, key=lambda sample: -sample.seconds)[:most]
        for sample in owner.samples:
            sample.stack = stacks.setdefault(sample.stack, len(stacks))
        if owner.last_stack is not None:
            owner.last_stack = stacks.setdefault(owner.last_stack, len(stacks))
    frames: dict[int, int] = {}
    run.stacks = [[frames.setdefault(frame, len(frames)) for frame in run.stacks[stack]] for stack in stacks]
    run.frames = [run.frames[frame] for frame in frames]
