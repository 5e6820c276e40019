"""The tracks of a timeline: every worker, and every thread that runs no tasks."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
from msgspec import Struct

from diagnose.analyzers.timeline.series import Array, summed
from diagnose.recording.model import STATES, Run, Sample, Thread, Worker


class Track(Struct, frozen=True):
    """One worker, or the threads of one process that share a role: a job may start a feeder in each round."""

    name: str
    records: Sequence[Worker | Thread]
    worker: int | None = None
    """Its index in `Run.workers`."""

    @property
    def process(self) -> int:
        return self.records[0].process

    @property
    def start(self) -> float:
        return min(record.start for record in self.records)

    @property
    def end(self) -> float:
        return max(record.end for record in self.records)

    @property
    def samples(self) -> list[Sample]:
        return [sample for record in self.records for sample in record.samples]

    def seconds(self, buckets: int) -> Array:
        """One row per state, one column per time bucket."""
        ledgers = [record.ledger.buckets for record in self.records]
        return np.array([summed((ledger.get(state) for ledger in ledgers), buckets) for state in STATES])


def tracks(run: Run) -> list[Track]:
    """The driver and what serves all workers, then the workers, then the threads that serve only one."""
    owners = {worker.process: worker.name for worker in run.workers if run.processes[worker.process].role == "worker"}
    threads: dict[tuple[int, str], list[Thread]] = defaultdict(list)
    for thread in run.threads:
        if run.processes[thread.process].role not in ("helper", "nanny"):
            threads[thread.process, _thread_name(run, thread, owners)].append(thread)
    others = [Track(name, records) for (_, name), records in threads.items()]
    others.sort(key=lambda track: track.name != "driver")
    workers = [Track(worker.name, [worker], index) for index, worker in enumerate(run.workers)]
    return [t for t in others if t.process not in owners] + workers + [t for t in others if t.process in owners]


def _thread_name(run: Run, thread: Thread, owners: dict[int, str]) -> str:
    process = run.processes[thread.process]
    owner = owners.get(thread.process, process.name)
    if thread.role == "main":
        return process.role if process.role in ("driver", "manager") else f"{owner} main"
    name = {"other": thread.name, "event-loop": "network"}.get(thread.role, thread.role)
    return name if process.role in ("driver", thread.role) else f"{owner} {name}"
