"""Who is who: the role of each process, and which threads and processes count as workers."""

from diagnose.collectors.assembly.stream import Stream, ThreadTotals
from diagnose.collectors.assembly.totals.process import ProcessTotals
from diagnose.collectors.assembly.totals.times import TimeTotals
from diagnose.recording.model import Gap, ProcessRole, State, Thread, Worker

MAX_OTHER_THREADS = 8


def process_roles(
    processes: list[ProcessTotals], streams: list[Stream], submitters: set[int], root_pid: int | None
) -> list[ProcessRole]:
    schedulers = {stream.process.index for stream in streams if stream.has_scheduler}
    dask_workers = [stream.process for stream in streams if stream.dask_workers]
    nannies = {(process.host, process.parent_pid) for process in dask_workers if process.role}
    probed = {(process.host, process.pid) for process in processes if process.python}

    def role_of(process: ProcessTotals) -> ProcessRole:
        if process.role:
            return process.role
        if process.index in submitters or (process.pid == root_pid and process.python and process.host is None):
            return "driver"
        if process.index in schedulers:
            return "scheduler"
        if process in dask_workers:
            return "worker"
        if (process.host, process.pid) in nannies:
            return "nanny"
        return "driver" if process.python and (process.host, process.parent_pid) not in probed else "other"

    return [role_of(process) for process in processes]


def unwatched(processes: list[ProcessTotals]) -> list[Gap]:
    missed = [p for p in processes if p.is_python and p.python is None and p.cpu_outside.total > 0.2]
    if not missed:
        return []
    text = (
        f"the inside of {len(missed)} Python process{'es' if len(missed) > 1 else ''} (pid {missed[0].pid}). "
        "Python started with -I, -S or -E, with PYTHONPATH cleared, or older than 3.10 cannot be watched."
    )
    return [Gap("unprobed-process", text)]


def workers_and_threads(
    streams: list[Stream], wall_s: float, width: float, uses_joblib: bool
) -> tuple[dict[TimeTotals, Worker], list[Thread]]:
    workers: dict[TimeTotals, Worker] = {}
    for stream in streams:
        workers.update(_workers_of(stream, wall_s, width, uses_joblib))
    if not workers:
        # No engine at all: threads that the user starts by hand are the workers.
        for stream in streams:
            own = [totals for totals in stream.threads.values() if totals.user and totals.role is None]
            if len(own) > 1:
                workers = {totals: _lane(stream, totals, "threading", wall_s, width) for totals in own}
                for worker in workers.values():
                    worker.tasks = None
    threads = [thread for stream in streams for thread in _threads_of(stream, workers, wall_s, width)]
    return dict(sorted(workers.items(), key=lambda item: item[1].start)), threads


def _workers_of(stream: Stream, wall_s: float, width: float, uses_joblib: bool) -> dict[TimeTotals, Worker]:
    workers: dict[TimeTotals, Worker] = {}
    process, in_dask = stream.process, {number for totals in stream.dask_workers.values() for number in totals.lanes}
    for dask in stream.dask_workers.values():
        worker = workers[dask] = _worker(stream, dask, "distributed", min(dask.end, wall_s), dask.threads, width)
        worker.name = f"Worker-{dask.name}" if dask.name.isdecimal() else dask.name
        worker.address, worker.memory_limit_bytes = dask.address, dask.memory_limit or None
        worker.is_thread = stream.role is None and len(stream.dask_workers) > 1
        worker.gauges = {name: buckets.series(width) for name, buckets in dask.gauges.items() if buckets.total}
        worker.counters, worker.background_s = dict(dask.counters), dict(dask.background)
        if not worker.is_thread:
            worker.cpu_s = process.cpu_inside.total
    for number, totals in stream.threads.items():
        if totals.engine and number not in in_dask:
            engine = totals.engine if totals.engine != "threading" else "joblib" if uses_joblib else "multiprocessing"
            workers[totals] = _lane(stream, totals, engine, wall_s, width)
    if stream.role and stream.role.engine and not stream.threads:
        # Ended before its first window: all that it did was start.
        starting = TimeTotals(None, process.start)  # type: ignore[arg-type]
        worker = workers[starting] = _worker(stream, starting, stream.role.engine, process.end(wall_s), 1, width)
        worker.ledger = starting.ledger(width, worker.end, 1, "startup" if stream.role.task is None else "other")
    return workers


def _lane(stream: Stream, totals: ThreadTotals, engine: str, wall_s: float, width: float) -> Worker:
    is_thread = totals.role != "main"
    end = min(totals.end, wall_s) if is_thread else max(stream.process.end(wall_s), min(totals.end, wall_s))
    worker = _worker(stream, totals, engine, end, 1, width)
    if is_thread:
        worker.name, worker.is_thread = totals.name, True
    else:
        helpers = [other for other in stream.threads.values() if not other.engine]
        states: tuple[State, ...] = ("serialize", "transfer")
        worker.background_s = {state: sum(other.total(state) for other in helpers) for state in states}
        worker.cpu_s = max(stream.process.cpu_inside.total, stream.process.cpu_outside.total)
    return worker


def _worker(stream: Stream, totals: TimeTotals, engine: str, end: float, threads: int, width: float) -> Worker:
    mid_task = any(task.owner is totals for task in stream.running.values())
    start = min(totals.start, end)
    return Worker(
        name=stream.process.name,
        process=stream.process.index,
        engine=engine,
        start=start,
        end=end,
        ledger=totals.ledger(width, end, threads, "other" if mid_task else "queue_wait"),
        threads=threads,
        tasks=totals.tasks,
        cpu_s=totals.cpu_s,
        samples=totals.samples(width),
        last_stack=totals.last[0] if totals.last else None,
        last_state=totals.last[1] if totals.last else None,
    )


def _threads_of(stream: Stream, workers: dict[TimeTotals, Worker], wall_s: float, width: float) -> list[Thread]:
    """Threads with a role, and the busiest of the rest. Of a Dask worker's, only the event loop."""
    all_totals = [totals for totals in stream.threads.values() if totals not in workers and not totals.engine]
    if stream.process.role == "helper":
        # A fork server is of interest only if it ran the job's code.
        all_totals = [totals for totals in all_totals if totals.user]
    named = [totals for totals in all_totals if totals.role not in (None, "other")]
    if stream.dask_workers and stream.role:
        named = [totals for totals in named if totals.role == "event-loop"]
    busy = [totals for totals in all_totals if totals not in named and totals.cpu_s > 0.01 * wall_s]
    busy = sorted(busy, key=lambda totals: -totals.cpu_s)[:MAX_OTHER_THREADS]
    return [
        Thread(
            name=totals.name,
            process=stream.process.index,
            role=totals.role or "other",
            start=min(totals.start, wall_s),
            end=min(totals.end, wall_s),
            ledger=totals.ledger(width, min(totals.end, wall_s), 1, "other"),
            cpu_s=totals.cpu_s,
            samples=totals.samples(width),
            last_stack=totals.last[0] if totals.last else None,
            last_state=totals.last[1] if totals.last else None,
        )
        for totals in (*named, *busy)
    ]
