"""What the page's scripts draw, packed so that the page stays small however large the job was."""

import base64
import heapq
import math
from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import numpy as np

from diagnose.analyzers.diagnosis import Curve, Diagnosis
from diagnose.analyzers.memory.footprint import held
from diagnose.analyzers.timeline.series import Array, bucket_count, dense
from diagnose.analyzers.timeline.timeline import Timeline
from diagnose.recording.model import STATES, Run, Series
from diagnose.reports.html.flame_data import flame_data
from diagnose.reports.html.loop_data import loop_plots
from diagnose.reports.marks import marks
from diagnose.reports.text import STATE_WORDS, place_name, plain
from diagnose.reports.tracks import Track, tracks

# These keep the page to a few megabytes.
_MOST_CELLS = 3_000_000
_MOST_TASKS = 40_000
_MOST_EVENTS = 2_000
_DIGITS = 5  # Finer than a pixel.
_TIME_DIGITS = 7  # Tells the buckets of a long run apart.
_SPAN_DIGITS = 9  # Keeps the milliseconds of a run that takes days.
_DECIMALS = 4  # Of a second; the timeline zooms no further.
_FLOAT_BYTES = 4
_FULL_BYTE = 255


def plot_data(diagnosis: Diagnosis) -> dict[str, Any]:
    run = diagnosis.run
    rows = tracks(run)
    return {
        "wall": run.job.wall_s,
        "states": [{"id": state, "words": STATE_WORDS[state]} for state in STATES],
        "timeline": _timeline(run, rows),
        "usage": _usage(run, diagnosis.cores),
        "events": marks(diagnosis)[:_MOST_EVENTS],
        "findings": [
            {
                "spans": [_numbers(span, _SPAN_DIGITS) for span in finding.spans],
                "workers": [int(worker) for worker in finding.workers],
                "curves": [_curve(curve) for curve in finding.curves],
            }
            for finding in diagnosis.findings
        ],
        "loops": [
            {"name": plain(place_name(run, loop.place)), "curves": [_curve(curve) for curve in curves]}
            for loop, curves in loop_plots(run)
        ],
        "whatIf": [[int(p.workers) for p in diagnosis.what_if], _numbers(p.wall_s for p in diagnosis.what_if)],
        "flame": flame_data(run, rows),
    }


def _numbers(values: Iterable[float], digits: int = _DIGITS) -> list[float | None]:
    return [float(f"{value:.{digits}g}") if math.isfinite(value) else None for value in values]


def _timeline(run: Run, rows: list[Track]) -> dict[str, Any]:
    ledgers = (record.ledger for row in rows for record in row.records)
    cells = sum(len(series.data) // _FLOAT_BYTES for ledger in ledgers for series in ledger.buckets.values())
    merged = max(1, math.ceil(cells / _MOST_CELLS))
    count = math.ceil(bucket_count(run) / merged)
    tasks = _tasks_by_worker(run)
    everyone = np.zeros((len(STATES), count))
    packed = []
    for row in rows:
        seconds = row.seconds(count * merged).reshape(len(STATES), count, merged).sum(axis=2)
        if row.worker is not None:
            everyone += seconds
        span = {"start": round(row.start, _DECIMALS), "end": round(row.end, _DECIMALS)}
        packed.append(
            {"name": plain(row.name), "worker": row.worker, "tasks": tasks[row.worker]} | span | _shares(seconds)
        )
    span = {
        "start": min((w.start for w in run.workers), default=0),
        "end": max((w.end for w in run.workers), default=0),
    }
    return {
        "bucket": run.bucket_s * merged,
        "rows": packed,
        "everyone": {"name": "all workers", "worker": None, "tasks": []} | span | _shares(everyone),
        "groups": [plain(group.name) for group in run.groups],
    }


def _shares(seconds: Array) -> dict[str, Any]:
    """For each state that occurs: its index, its first bucket, and its share of each bucket as one byte."""
    total = seconds.sum(axis=0)
    shares = np.rint(_FULL_BYTE * seconds / np.where(total > 0, total, 1)).astype(np.uint8)
    packed = []
    for state, row in enumerate(shares):
        (used,) = row.nonzero()
        if used.size:
            packed.append([state, int(used[0]), base64.b64encode(row[used[0] : used[-1] + 1].tobytes()).decode()])
    return {"shares": packed}


def _tasks_by_worker(run: Run) -> dict[int | None, list[list[float]]]:
    tasks: dict[int | None, list[list[float]]] = defaultdict(list)
    for task in heapq.nlargest(_MOST_TASKS, run.tasks, key=lambda task: task.end - task.start):
        tasks[task.worker].append([round(task.start, _DECIMALS), round(task.end, _DECIMALS), task.group])
    return tasks


def _usage(run: Run, cores: float) -> dict[str, Any]:
    count = bucket_count(run)
    # The run ends inside its last bucket, and a sliver of one says little.
    widths = np.clip(run.job.wall_s - np.arange(count) * run.bucket_s, 1e-9, run.bucket_s)
    kept = count - 1 if count > 1 and widths[-1] < run.bucket_s / 2 else count

    def line(label: str, series: list[Series], combine: np.ufunc = np.add) -> list[dict[str, Any]]:
        levels = [dense(each, count) / widths for each in series if each.data]
        return [{"label": label, "values": _numbers(combine.reduce(levels)[:kept])}] if levels else []

    drivers = [process for process in run.processes if process.role == "driver"]
    workers = [process for process in run.processes if process.role == "worker"]
    alone = len(run.processes) == len(drivers)
    spilled = [worker.gauges["spilled_bytes"] for worker in run.workers if "spilled_bytes" in worker.gauges]
    memory = held(Timeline(run))
    return {
        "times": _numbers((np.arange(count) * run.bucket_s + widths / 2)[:kept], _TIME_DIGITS),
        "cores": float(cores),
        "cpu": line("all processes", [p.cpu for p in run.processes])
        + line("driver", [p.cpu for p in drivers if not alone]),
        "memory": ([{"label": "all processes", "values": _numbers(memory[:kept])}] if memory.any() else [])
        + line("driver", [p.rss for p in drivers if not alone])
        + line("largest worker", [p.rss for p in workers], np.maximum)
        + line("spilled to disk", spilled),
    }


def _curve(curve: Curve) -> dict[str, Any]:
    threshold = None if curve.threshold is None else _numbers([curve.threshold])[0]
    return {
        "label": plain(curve.label).replace("`", ""),
        "values": _numbers(curve.values),
        "threshold": threshold,
        "iterations": curve.iterations,
        "log": curve.log_scale,
    }
