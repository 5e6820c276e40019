"""Made-up runs in which every figure follows from a list of tasks, as it does in a real recording."""

from collections import defaultdict

from diagnose.collectors.assembly.totals.buckets import Buckets, bucket_width
from diagnose.recording import model
from diagnose.recording.model import STATES
from diagnose.recording.place import Place

SUBMIT = Place("/job/job.py", 20, "main", user=True)
PREPARE = Place("/job/job.py", 15, "main", user=True)
IN_TASK = Place("/job/job.py", 5, "work", user=True)


def _spread(intervals, width):
    buckets = Buckets()
    for start, end, rate in intervals:
        buckets.level(start, end, rate)
    return buckets.series(width)


def _ledger(busy, wall_s, width):
    """`busy` holds (start, end, {state: share}); the rest of the time is waiting."""
    intervals, at = defaultdict(list), 0.0
    for start, end, shares in [*sorted(busy, key=lambda each: each[0]), (wall_s, wall_s, {})]:
        intervals["queue_wait"].append((at, start, 1.0))
        for state, share in shares.items():
            intervals[state].append((start, end, share))
        at = end
    totals = {state: sum((end - start) * share for start, end, share in intervals[state]) for state in STATES}
    return model.Ledger(totals, {state: _spread(intervals[state], width) for state in STATES})


def gauge(run, level):
    buckets = Buckets()
    buckets.level(0, run.job.wall_s, level)
    return buckets.series(run.bucket_s)


def timeline(lanes, *, shares=None, driver=(), feeder=(), cores=None, wall_s=None, submitted=(0.0,), **fields):
    """`lanes` holds each worker's tasks as (start, end); `driver` and `feeder` hold (start, end, {state: share})."""
    shares = shares or {"compute": 1.0}
    wall_s = wall_s or max(end for lane in lanes for _, end in lane)
    width = bucket_width(wall_s)
    tasks = sorted((model.Task(0, n, *span) for n, lane in enumerate(lanes) for span in lane), key=lambda t: t.start)
    durations = [task.end - task.start for task in tasks]
    finished = Buckets()
    for task in tasks:
        finished.add(task.end - 1e-6, task.end - 1e-6, 1)
    group = model.TaskGroup("work", len(tasks), sum(durations), max(durations), len(tasks), place=SUBMIT)
    group.finished = finished.series(width)
    workers = []
    for number, lane in enumerate(lanes, 1):
        ledger = _ledger([(*span, shares) for span in lane], wall_s, width)
        samples = [model.Sample(1, state, ledger.totals[state]) for state in shares]
        worker = model.Worker(f"W{number}", number, "multiprocessing", 0, wall_s, ledger, tasks=len(lane))
        worker.samples = samples
        workers.append(worker)
    threads = [
        model.Thread(role, 0, role, 0, wall_s, _ledger(busy, wall_s, width))
        for role, busy in (("main", driver), ("feeder", feeder))
    ]
    own = threads[0].ledger
    threads[0].samples = [model.Sample(0, "compute", own.totals["compute"], own.buckets["compute"])]
    processes = [
        model.Process(
            100 + n,
            "here",
            "worker" if n else "driver",
            "python",
            0,
            wall_s,
            probed=True,
            cpu=owner.ledger.buckets["compute"],
            cpu_s=owner.ledger.totals["compute"],
        )
        for n, owner in enumerate([threads[0], *workers])
    ]
    return model.Run(
        **{
            "job": model.Job(["python", "job.py"], wall_s, exit_code=0, ended_by="exit"),
            "bucket_s": width,
            "hosts": [model.Host("here", cores or len(lanes))],
            "processes": processes,
            "workers": workers,
            "threads": threads,
            "frames": [PREPARE, IN_TASK],
            "stacks": [[0], [1]],
            "groups": [group],
            "tasks": tasks,
            "submissions": [model.Submission(SUBMIT, "Pool.map", len(submitted), times=list(submitted))],
        }
        | fields
    )


def back_to_back(count, seconds, start=0.0, every=None):
    return [(start + n * (every or seconds), start + n * (every or seconds) + seconds) for n in range(count)]
