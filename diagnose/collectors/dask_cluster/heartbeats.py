"""A worker's ledger from its heartbeats alone.

Dask reports a task's time only once it ends. So the time of running tasks is counted in advance, and settled then.
"""

from collections import defaultdict
from typing import Any

from diagnose.collectors.assembly.thread_states import Charge
from diagnose.collectors.assembly.totals.buckets import Buckets
from diagnose.collectors.assembly.totals.dask_worker import DaskWorkerTotals
from diagnose.collectors.assembly.totals.stacks import StackTable
from diagnose.collectors.dask_cluster.history import spilled_bytes
from diagnose.recording.model import Process, State, Worker

_MEASURED: tuple[State, ...] = ("compute", "transfer", "queue_wait", "other")
_IN_TASK = ("thread-cpu", "thread-noncpu")


class Heartbeat:
    """What one heartbeat says."""

    def __init__(self, worker: dict[str, Any]) -> None:
        metrics = worker.get("metrics", {})
        counts = metrics.get("task_counts", {})
        self.executing = min(counts.get("executing", 0) + counts.get("long-running", 0), worker["nthreads"])
        self.ready = counts.get("ready", 0) + counts.get("constrained", 0)
        self.is_fetching = bool(counts.get("flight"))
        self.is_paused = worker.get("status") == "paused"
        self.cores = metrics.get("cpu", 0.0) / 100
        self.rss = int(metrics.get("memory", 0))
        self.spilled = spilled_bytes(worker)
        self.task_s: defaultdict[str, float] = defaultdict(float)
        self.sums: defaultdict[tuple[str, str], float] = defaultdict(float)
        for key, amount in metrics.get("digests_total_since_heartbeat", {}).items():
            if isinstance(key, tuple) and len(key) >= 3:
                self.sums[key[-2], key[-1]] += amount
                if key[0] == "execute" and key[-2] in _IN_TASK:
                    self.task_s[str(key[1])[:80]] += max(amount, 0.0)


class HeartbeatTotals(DaskWorkerTotals):
    def __init__(self, address: str, worker: dict[str, Any], start: float) -> None:
        super().__init__(StackTable(), start, address)
        self.name = str(worker.get("name", address))[:80]
        self.host = str(worker.get("host"))
        self.threads = max(int(worker["nthreads"]), 1)
        self.memory_limit = worker.get("memory_limit") or None
        self.last_seen = worker.get("last_seen")
        self.beat = Heartbeat(worker)
        self._advance = 0.0
        self._is_first_beat = True
        self._cpu, self._rss, self._peak_rss = Buckets(), Buckets(), 0

    def read_beat(self, worker: dict[str, Any]) -> Heartbeat:
        """The first one reaches back to before the watch. If the worker is idle by then, its tasks are left out."""
        beat = Heartbeat(worker)
        if self._is_first_beat and not (beat.executing or beat.ready):
            beat.task_s.clear()
        self._is_first_beat = False
        self.last_seen = worker["last_seen"]
        return beat

    def add_beat(self, beat: Heartbeat, end: float) -> None:
        start, seconds = self.end, max(end - self.end, 0.0)
        room, busy, done = seconds * self.threads, self._busy(beat, seconds), sum(beat.task_s.values())
        on_core = beat.sums["thread-cpu", "seconds"] / done if done else 0.0
        # The process's CPU time also covers tasks that still run, and their native threads.
        compute = min(max(busy * on_core, beat.cores * seconds), busy)
        transfer = room - busy if beat.is_fetching else 0.0
        spill_s = beat.sums["disk-read", "seconds"] + beat.sums["disk-write", "seconds"]
        spilling = min(spill_s * self.threads, room - busy - transfer)
        amounts = (compute, transfer, room - busy - transfer - spilling, busy - compute + spilling)
        self.add(start, end, [Charge(state, amount, None) for state, amount in zip(_MEASURED, amounts, strict=True)])
        self._cpu.level(start, end, beat.cores)
        self._rss.level(start, end, beat.rss)
        self._peak_rss = max(self._peak_rss, beat.rss)
        levels = {"ready": beat.ready, "paused": beat.is_paused, "spilled_bytes": beat.spilled}
        self.gauges.add(start, end, {name: level * seconds for name, level in levels.items()})
        read, written = beat.sums["disk-read", "bytes"], beat.sums["disk-write", "bytes"]
        self.count(start, end, {"spill_s": spill_s, "spill_read_bytes": read, "spill_write_bytes": written})
        self.beat = beat

    def _busy(self, beat: Heartbeat, seconds: float) -> float:
        done, running = sum(beat.task_s.values()), beat.executing * seconds
        if done:
            # Of the threads that were busy at both ends, all but one may have been in one long task.
            throughout = max(min(beat.executing, self.beat.executing) - 1, 0) * seconds
            busy = min(max(done + running - self._advance, throughout), seconds * self.threads)
        else:
            busy = running
        self._advance = max(self._advance + busy - done, 0.0)
        return float(busy)

    def build(self, index: int, wall_s: float, width: float) -> tuple[Process, Worker]:
        worker = self.as_worker(index, "distributed", min(self.end, wall_s), width, "other")
        worker.ledger.totals = {state: worker.ledger.totals[state] for state in _MEASURED}
        worker.tasks, worker.cpu_s = None, self._cpu.total
        process = Process(0, self.host, "worker", "Dask worker", worker.start, worker.end, cpu_s=worker.cpu_s)
        process.cpu, process.rss = self._cpu.series(width), self._rss.series(width)
        process.peak_rss_bytes = self._peak_rss or None
        return process, worker
