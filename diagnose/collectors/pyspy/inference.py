"""What a run that was watched from outside can say in place of the probe's counts."""

from collections.abc import Mapping

from diagnose.collectors.assembly.totals.buckets import Buckets
from diagnose.collectors.pyspy.sampled_process import Sent
from diagnose.collectors.pyspy.stacks import is_engine_code
from diagnose.recording.model import Ledger, Payload, Process, Run, State, Submission, Worker
from diagnose.recording.place import Place

# `Connection` writes a message above this size in two calls: its length, then its body.
_TWO_WRITES_BYTES = 16_384


def add_messages(run: Run, sent_by_pid: Mapping[int, Sent]) -> None:
    """The bytes that engines' threads wrote, placed at the line where the driver waits for the workers."""
    driver = next((index for index, process in enumerate(run.processes) if process.role == "driver"), None)
    place, by_library = _waiting_line(sent_by_pid.get(run.processes[driver].pid) if driver is not None else None)
    if place and driver is not None and run.workers:
        run.submissions.append(Submission(place, "wait", calls=1, times=[0.0], process=driver))
    for role, kind in (("driver", "message"), ("worker", "result")):
        senders = [sent_by_pid[each.pid] for each in run.processes if each.role == role and each.pid in sent_by_pid]
        size, writes = sum(each.bytes for each in senders), sum(each.writes for each in senders)
        if writes >= 1 and any(not worker.is_thread for worker in run.workers):
            count = max(round(writes / 2 if size / writes > _TWO_WRITES_BYTES / 2 else writes), 1)
            payload = Payload(kind, "object", count, round(size), place=place, by_library=by_library)  # type: ignore[arg-type]
            payload.from_worker = role == "worker"
            run.payloads.append(payload)


def _waiting_line(sent: Sent | None) -> tuple[Place | None, bool]:
    for reading, _ in sent.waits_at.most_common() if sent else ():
        for depth, line in enumerate(reading.lines):
            if line[3]:
                by_library = not all(is_engine_code(inner[0]) for inner in reading.lines[:depth])
                return Place(*line), by_library
    return None, False


def add_workers_by_cpu(run: Run, pids: set[int]) -> None:
    """With no stacks, all that is known of a worker is when it used a core."""
    for index, process in enumerate(run.processes):
        if process.pid in pids:
            process.role, process.name = "worker", f"Worker-{process.pid}"
            ledger, life = _ledger_by_cpu(process, run.bucket_s), (process.start, process.end)
            run.workers.append(Worker(process.name, index, "multiprocessing", *life, ledger, cpu_s=process.cpu_s))
            run.engines = sorted({*run.engines, "multiprocessing"})


def _ledger_by_cpu(process: Process, width: float) -> Ledger:
    left = process.end - process.start
    ledger = Ledger({"compute": min(process.cpu_s or 0.0, left)}, {"compute": process.cpu})
    left -= ledger.totals["compute"]
    evenly: dict[State, float] = {} if process.run_queue_s is None else {"cpu_wait": min(process.run_queue_s, left)}
    evenly["other"] = left - sum(evenly.values())
    for state, seconds in evenly.items():
        buckets = Buckets()
        buckets.add(process.start, process.end, seconds)
        ledger.totals[state], ledger.buckets[state] = seconds, buckets.series(width)
    return ledger
