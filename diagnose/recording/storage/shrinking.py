"""Makes a run smaller when its file would be too large to open. Detail goes; totals stay exact."""

import struct
from collections.abc import Iterator
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import astuple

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
    """Changes `run`, as do the steps below, which also serve to thin a baseline."""
    widen_buckets(run, detail.buckets)
    keep_longest_tasks(run, detail.tasks)
    keep_few_calls(run, detail.calls)
    for owner in sample_owners(run):
        owner.samples = sorted(owner.samples, key=lambda sample: -sample.seconds)[: detail.samples]
    drop_unused_frames(run)
    _note(run, _THINNED)
    return run


def note_dropped_runs(run: Run, dropped: int, made: int) -> Run:
    text = f"the first {dropped} of {made} runs, for which the recording had no room. Use a lower --repeat."
    _note(run, Gap("runs-dropped", text))
    return run


def _note(run: Run, gap: Gap) -> None:
    run.gaps = [*(other for other in run.gaps if other.kind != gap.kind), gap]


def widen_buckets(run: Run, most: int) -> None:
    factor = int(run.job.wall_s / run.bucket_s / most)
    if factor < 2:
        return
    run.bucket_s *= factor
    for series in all_series(run):
        series.first, offset = divmod(series.first, factor)
        values = [0.0] * offset + [value for (value,) in struct.iter_unpack("<f", series.data)]
        sums = [sum(values[at : at + factor]) for at in range(0, len(values), factor)]
        series.data = struct.pack(f"<{len(sums)}f", *sums)


def structs_in(value: object) -> Iterator[Struct]:
    if isinstance(value, Struct):
        yield value
        value = astuple(value)
    elif isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, list | tuple):
        for item in value:
            yield from structs_in(item)


def all_series(run: Run) -> list[Series]:
    """Each once, even if two records share it."""
    return list({id(each): each for each in structs_in(run) if isinstance(each, Series) and each.data}.values())


def sample_owners(run: Run) -> list[Worker | Thread]:
    return [*run.workers, *run.threads]


def keep_longest_tasks(run: Run, most: int) -> None:
    # Unfinished tasks come first: they show where a job hung.
    longest = sorted(run.tasks, key=lambda task: (task.finished, task.start - task.end))[:most]
    run.tasks = sorted(longest, key=lambda task: task.start)


def keep_few_calls(run: Run, about: int) -> None:
    for loop in run.loops.loops:
        loop.calls = loop.calls[:: max(len(loop.calls) // about, 1)]


def drop_unused_frames(run: Run) -> None:
    frames: dict[int, int] = {}
    stacks: dict[tuple[int, ...], int] = {}

    def renumbered(stack: int) -> int:
        path = tuple(frames.setdefault(frame, len(frames)) for frame in run.stacks[stack])
        return stacks.setdefault(path, len(stacks))

    for owner in sample_owners(run):
        for sample in owner.samples:
            sample.stack = renumbered(sample.stack)
        if owner.last_stack is not None:
            owner.last_stack = renumbered(owner.last_stack)
    run.frames = [run.frames[frame] for frame in frames]
    run.stacks = [list(stack) for stack in stacks]
