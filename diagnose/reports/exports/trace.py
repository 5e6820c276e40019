"""A run as Chrome trace events, which Perfetto and chrome://tracing open."""

import itertools
import json
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np

from diagnose.analyzers.diagnosis import Diagnosis
from diagnose.analyzers.timeline.series import bucket_count, dense
from diagnose.recording.model import STATES, Run, Task
from diagnose.reports.marks import marks
from diagnose.reports.text import plain
from diagnose.reports.tracks import Track, tracks

TraceEvent = dict[str, Any]

_FINDINGS_PID = 1
_CLOCK_SLACK_US = 1000
"""Tasks of one lane that overlap by less than this only seem to."""
_LEVEL_DECIMALS = 2  # Finer steps would only add events.
_TIME_DECIMALS = 6  # The format counts in microseconds.


def render_trace(diagnosis: Diagnosis) -> str:
    run, tids = diagnosis.run, itertools.count(_pid(len(diagnosis.run.processes)))
    events = [*_findings(diagnosis, tids), *_processes(run), *_marks(diagnosis)]
    tasks: dict[int | None, list[Task]] = defaultdict(list)
    for task in run.tasks:
        tasks[task.worker].append(task)
    for track in tracks(run):
        events += _states(run, track, next(tids))
        events += _tasks(run, track, tasks[track.worker], tids)
    return json.dumps({"traceEvents": events, "displayTimeUnit": "ms"}, separators=(",", ":"), allow_nan=False) + "\n"


def _pid(process: int) -> int:
    """Real ids repeat across hosts, so they go into the process's name."""
    return _FINDINGS_PID + 1 + process


def _micros(seconds: float) -> int:
    return round(seconds * 1e6)


def _name(kind: str, pid: int, tid: int, name: str) -> TraceEvent:
    return {"ph": "M", "name": kind, "pid": pid, "tid": tid, "args": {"name": plain(name)}}


def _slice(category: str, name: str, pid: int, tid: int, span: tuple[int, int], args: dict[str, Any]) -> TraceEvent:
    where = {"pid": pid, "tid": tid, "ts": span[0], "dur": max(0, span[1] - span[0])}
    return {"ph": "X", "cat": category, "name": plain(name), **where, "args": args}


def _findings(diagnosis: Diagnosis, tids: Iterator[int]) -> Iterator[TraceEvent]:
    yield _name("process_name", _FINDINGS_PID, _FINDINGS_PID, "findings")
    for finding in diagnosis.findings:
        tid, reached = next(tids), 0
        yield _name("thread_name", _FINDINGS_PID, tid, finding.id)
        for start, end in sorted(finding.spans):
            span = max(reached, _micros(start)), _micros(end)
            if span[1] > span[0]:
                yield _slice("finding", finding.title, _FINDINGS_PID, tid, span, {})
                reached = span[1]


def _processes(run: Run) -> Iterator[TraceEvent]:
    for index, process in enumerate(run.processes):
        pid = _pid(index)
        yield _name("process_name", pid, pid, f"{process.name} (pid {process.pid} on {process.host})")
        for name, unit, series, scale in (("CPU", "cores", process.cpu, 1), ("memory", "MB", process.rss, 1e6)):
            levels = (dense(series, bucket_count(run)) / run.bucket_s / scale).round(_LEVEL_DECIMALS)
            for bucket in np.flatnonzero(np.diff(levels, prepend=0)).tolist():
                when = _micros(bucket * run.bucket_s)
                yield {
                    "ph": "C",
                    "name": name,
                    "pid": pid,
                    "ts": when,
                    "args": {unit: round(float(levels[bucket]), _LEVEL_DECIMALS)},
                }


def _marks(diagnosis: Diagnosis) -> Iterator[TraceEvent]:
    for time, text, _ in marks(diagnosis):
        yield {"ph": "i", "s": "g", "name": text, "pid": _FINDINGS_PID, "tid": _FINDINGS_PID, "ts": _micros(time)}


def _states(run: Run, track: Track, tid: int) -> Iterator[TraceEvent]:
    """A bucket keeps no order within it, so a slice names the largest state and lists the seconds of all."""
    pid = _pid(track.process)
    yield _name("thread_name", pid, tid, track.name)
    seconds = track.seconds(bucket_count(run))
    largest = np.where(seconds.sum(axis=0) > 0, seconds.argmax(axis=0), -1)
    edges = [0, *(np.flatnonzero(np.diff(largest)) + 1).tolist(), len(largest)]
    for low, high in itertools.pairwise(edges):
        start, end = max(track.start, low * run.bucket_s), min(track.end, high * run.bucket_s)
        if largest[low] >= 0 and end > start:
            totals = zip(STATES, seconds[:, low:high].sum(axis=1).tolist(), strict=True)
            args = {f"{state}_s": round(total, _TIME_DECIMALS) for state, total in totals if total}
            yield _slice("state", STATES[largest[low]], pid, tid, (_micros(start), _micros(end)), args)


def _tasks(run: Run, track: Track, tasks: list[Task], tids: Iterator[int]) -> Iterator[TraceEvent]:
    """Slices of a track must not cross, so a task that would moves to the next lane."""
    pid = _pid(track.process)
    lanes: dict[int, int] = {}
    reached: dict[int, int] = defaultdict(int)
    for task in sorted(tasks, key=lambda task: task.start):
        start = _micros(task.start)
        lane = next(n for n in itertools.count(task.lane) if reached[n] <= start + _CLOCK_SLACK_US)
        if lane not in lanes:
            lanes[lane] = next(tids)
            yield _name("thread_name", pid, lanes[lane], f"{track.name} tasks, lane {lane}")
        start = max(start, reached[lane])
        reached[lane] = max(start, _micros(task.end))
        args = {} if task.finished else {"finished": False}
        yield _slice("task", run.groups[task.group].name, pid, lanes[lane], (start, reached[lane]), args)
