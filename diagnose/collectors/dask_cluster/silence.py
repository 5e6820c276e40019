"""Workers that did not answer. Their time is unknown, not idle and not absent."""

from collections.abc import Iterable
from typing import Any, NamedTuple

from diagnose.collectors.assembly.totals.buckets import Buckets
from diagnose.collectors.assembly.totals.dask_worker import display_name
from diagnose.recording.model import Event, Gap, Host, Ledger, Process, Run, Worker

NOTABLE_S = 2.0


class _Silence(NamedTuple):
    name: str
    host: str
    threads: int
    start: float
    end: float
    error: str | None


class Silences:
    def __init__(self) -> None:
        self._latest: dict[str, _Silence] = {}

    def note(self, now: float, unheard: Iterable[Any]) -> None:
        for address, name, host, threads, silent_s, error in unheard:
            before = self._latest.get(address)
            start = before.start if before and before.end >= now - NOTABLE_S else max(now - silent_s, 0.0)
            self._latest[address] = _Silence(name, host, max(threads, 1), start, now, error)

    def amend(self, run: Run) -> None:
        known = {worker.address: index for index, worker in enumerate(run.workers)}
        missed: list[_Silence] = []
        for address, silence in self._latest.items():
            end = min(silence.end, run.job.wall_s)
            heard_until = run.workers[known[address]].end if address in known else silence.start
            if silence.end - heard_until < NOTABLE_S or end <= heard_until:
                continue
            if address not in known:
                known[address] = _add_worker(run, address, silence)
            _prolong(run, run.workers[known[address]], end)
            facts = {"address": address, "seconds": end - heard_until, "error": silence.error}
            run.events.append(Event(heard_until, "worker-silent", known[address], facts))  # type: ignore[arg-type]
            missed.append(silence)
        if missed:
            run.gaps.append(_gap(missed))


def _add_worker(run: Run, address: str, silence: _Silence) -> int:
    start = silence.start
    # The scheduler knows a host by its address, and probes know it by name.
    neighbours = (worker for worker in run.workers if f"//{silence.host}:" in (worker.address or ""))
    host = next((run.processes[worker.process].host for worker in neighbours), silence.host)
    if all(known.name != host for known in run.hosts):
        run.hosts.append(Host(host, silence.threads))
    run.processes.append(Process(0, host, "worker", "Dask worker", start, start))
    name, process = display_name(silence.name), len(run.processes) - 1
    run.workers.append(Worker(name, process, "distributed", start, start, Ledger(), silence.threads, address=address))
    run.engines = sorted({*run.engines, "distributed"})
    return len(run.workers) - 1


def _prolong(run: Run, worker: Worker, end: float) -> None:
    unknown = Buckets()
    if "other" in worker.ledger.buckets:
        unknown.add(worker.start, worker.end, worker.ledger.totals.get("other", 0.0))
    unknown.level(worker.end, end, worker.threads)
    worker.ledger.totals["other"] = worker.ledger.totals.get("other", 0.0) + (end - worker.end) * worker.threads
    worker.ledger.buckets["other"] = unknown.series(run.bucket_s)
    worker.end = end
    run.processes[worker.process].end = max(run.processes[worker.process].end, end)


def _gap(missed: list[_Silence]) -> Gap:
    first, others = missed[0], f" and {len(missed) - 1} more" if len(missed) > 1 else ""
    if first.error:
        reason = f"the probe could not be reached there ({first.error}). --read-only needs no probe."
    else:
        reason = (
            "it did not answer. It is stopped, or one long call keeps all its Python threads waiting. "
            "`diagnose attach --pid PID` on its machine shows where."
        )
    return Gap("worker-silent", f"what worker {first.name}{others} did: {reason}")
