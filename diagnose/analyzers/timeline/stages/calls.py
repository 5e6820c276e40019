"""When each line's parallel work ran: from its call until its last task is done."""

from bisect import bisect_left, bisect_right
from itertools import groupby

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from diagnose.analyzers.timeline.series import Span, merged
from diagnose.analyzers.timeline.stages.callers import Callers
from diagnose.analyzers.timeline.stages.driver_lines import line_of
from diagnose.analyzers.timeline.stages.interleaving import shared_out
from diagnose.analyzers.timeline.timeline import Timeline, is_fair_sample
from diagnose.analyzers.timeline.totals import Totals
from diagnose.recording.model import Submission
from diagnose.recording.place import Place

Source = Place | str
"""The line of a call; or, where the script is out of sight, the name of its main tasks."""

_BURST_GAP_S = 0.01  # Within one graph, the next task starts sooner.
_PAUSE_S = 0.05  # Tasks of one name that pause for longer belong to a later call.
_CLOCK_SKEW_S = 0.002  # A worker may note a task's end after the driver has its result.
_NEARLY_ALL = 0.9  # A killed worker's last tasks are counted, but not listed.
_MOST_TOGETHER = 12  # More overlapping calls than this come from a loop, whose turns need no sorting out.
_BUSY_LANES = 0.3  # Less is the blur at the edge of a stretch.


class Call(Struct, frozen=True):
    time: float
    source: Source
    names: tuple[str, ...] = ()
    """Of its tasks, or of some of them."""
    starts_workers: bool = False
    line: Place | None = None
    """That made it. It differs from `source` in a helper function that several steps share."""


class Turn(Struct):
    """Calls from one line with none from another between them."""

    source: Source
    start: float
    end: float
    """Of its last task."""
    calls: list[Call]

    @property
    def line(self) -> Place | None:
        return self.calls[0].line


def turns(view: Timeline) -> list[Turn]:
    """In order, and apart: where calls overlap, the earlier keeps the time until its tasks are done."""
    work = _Work(view)
    calls = sorted(_calls(view) or _bursts(view), key=lambda call: call.time)
    rows = [list(row) for _, row in groupby(calls, key=lambda call: call.source)]
    found: list[Turn] = []
    for row, following in zip(rows, [*(row[0] for row in rows[1:]), None], strict=False):
        start = max(row[0].time, found[-1].end if found else 0.0)
        limit = max(following.time if following else view.wall_s, start)
        end = work.last_end(start, limit)
        if all(call.starts_workers for call in row):
            # Workers that are given their task as they start need no other call.
            if not work.begins_between(start, limit):
                continue
        elif following:
            end = max(end, work.outlasting(row[-1], following, limit))
        if start < view.wall_s:
            found.append(Turn(row[0].source, start, min(end, view.wall_s), row))
    return [turn for together in _overlapping(found) for turn in _interleaved(view, together)]


def _overlapping(found: list[Turn]) -> list[list[Turn]]:
    rows: list[list[Turn]] = []
    for turn in found:
        if rows and turn.calls[0].time < rows[-1][-1].end and len(rows[-1]) < _MOST_TOGETHER:
            rows[-1].append(turn)
        else:
            rows.append([turn])
    return rows


def _interleaved(view: Timeline, together: list[Turn]) -> list[Turn]:
    if len({turn.source for turn in together}) < max(len(together), 2):
        return together
    names = [_task_names(view, turn) for turn in together]
    shares = shared_out(view, [(turn.start, turn.end) for turn in together], names)
    return [replace(together[index], start=start, end=end) for index, (start, end) in shares]


def _task_names(view: Timeline, turn: Turn) -> set[str]:
    """A call of a graph knows only the names of its last tasks."""
    names = {name for call in turn.calls for name in call.names}
    if turn.line and turn.line == turn.source:
        names |= {group.name for group in view.groups if group.place and line_of(group.place) == line_of(turn.line)}
    return names


def driver_calls(view: Timeline) -> list[Submission]:
    """Lines that hand out work or start workers. What tasks hand out belongs to the call that made them."""
    entries = [*view.submissions, *view.pool_starts]
    entries = [entry for entry in entries if view.run.processes[entry.process].role != "worker"]
    return [entry for entry in entries if entry.place and entry.place.user] or entries


def _calls(view: Timeline) -> list[Call]:
    lines: dict[tuple[str, int], Place] = {}
    entries = driver_calls(view)
    callers = Callers(view, [entry.place for entry in entries if entry.place and not entry.starts_workers])
    sending = {line_of(entry.place) for entry in entries if entry.place and not entry.starts_workers}
    calls = []
    for entry in entries:
        assert entry.place
        # A comprehension is a function of its own, on the same line.
        place = lines.setdefault((entry.place.file, entry.place.line), entry.place)
        times = _call_times(view, entry)
        sources = [place] * len(times)
        if line_of(place) in sending and len(times) > 1:
            sources = callers.of(place, times)
        for time, source in zip(times, sources, strict=True):
            calls.append(Call(time, source, tuple(entry.names), entry.starts_workers, place))
    return calls


def _call_times(view: Timeline, entry: Submission) -> list[float]:
    """Only the first calls of a line have their times. One in each bucket stands for the later ones."""
    if len(entry.times) >= entry.calls:
        return entry.times
    edges = view.edges[np.flatnonzero(view.sum([entry.over_time.get("calls")]))]
    return [*entry.times, *edges[edges > max(entry.times, default=-1.0)].tolist()]


def _bursts(view: Timeline) -> list[Call]:
    """With no call in sight, each unbroken stretch of tasks stands for one."""
    spans = merged(((task.start, task.end) for task in view.own_tasks), _BURST_GAP_S)
    starts = [start for start, _ in spans]
    seconds: list[Totals[str]] = [Totals() for _ in spans]
    for task in view.own_tasks:
        name = view.run.groups[task.group].name
        seconds[bisect_right(starts, task.start) - 1][name] += (task.end - task.start) * task.weight
    return [Call(start, each.most_common(1)[0][0]) for start, each in zip(starts, seconds, strict=True)]


class _Spans:
    """Sorted and apart."""

    def __init__(self, spans: list[Span], margin: float) -> None:
        joined = merged(spans, margin)
        self.starts, self.ends = [start for start, _ in joined], [end for _, end in joined]

    def end_of_last_before(self, time: float) -> float:
        at = bisect_left(self.starts, time)
        return self.ends[at - 1] if at else 0.0

    def end_of_first_after(self, time: float) -> float:
        at = bisect_left(self.starts, time)
        return self.ends[at] if at < len(self.ends) else 0.0


class _Work:
    """When tasks ran."""

    def __init__(self, view: Timeline) -> None:
        spans = [(task.start, task.end) for task in view.own_tasks]
        if not spans or not is_fair_sample(view.own_tasks, round(_NEARLY_ALL * view.task_count)):
            # Sums over time are blurred, so they serve only where single tasks do not.
            spans += view.spans((view.busy_lanes > _BUSY_LANES * view.widths) * view.widths)
        self._all = _Spans(spans, 0.0)
        self._by_name = {
            view.run.groups[index].name: _Spans([(task.start, task.end) for task in tasks], _PAUSE_S)
            for index, tasks in view.tasks_by_group.items()
        }

    def last_end(self, start: float, limit: float) -> float:
        return max(min(self._all.end_of_last_before(limit), limit), start)

    def begins_between(self, start: float, limit: float) -> bool:
        return bisect_left(self._all.starts, start) < bisect_left(self._all.starts, limit)

    def outlasting(self, call: Call, following: Call, time: float) -> float:
        """When the tasks of `call` end, if it did not wait for them before `following` was made."""
        last_end = self._all.end_of_last_before(time)
        is_running, has_not_begun = last_end > time + _CLOCK_SKEW_S, last_end <= call.time
        if not (is_running or has_not_begun):
            return 0.0
        own = {name: spans for name, spans in self._by_name.items() if name not in following.names}
        ends = [end for spans in own.values() if (end := spans.end_of_last_before(time)) > time]
        for spans in (own[name] for name in call.names if name in own):
            if spans.end_of_last_before(time) <= call.time:
                ends.append(spans.end_of_first_after(time))
        return max(ends, default=0.0)
