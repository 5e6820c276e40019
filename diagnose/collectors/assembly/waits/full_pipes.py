"""A worker stands in its `send` until the other end reads. While that runs the job's own code, no byte moves."""

from collections.abc import Iterable

from diagnose.collectors.probe.accounting.accounts import WORK
from diagnose.collectors.system.numpy_import import import_numpy
from diagnose.recording.model import Run, Sample, State, Thread, Worker

_WORTH_TELLING = 0.1  # Of the run. Less is not worth loading NumPy for a snapshot.
_AT_WORK = ("compute", "cpu_wait", "io", "lock_wait")


def restate_full_pipes(run: Run) -> None:
    if any(payload.kind == "proxy" for payload in run.payloads):  # Those round trips go to another process.
        return
    senders = [worker for worker in run.workers if not worker.is_thread and worker.address is None]
    least_s = _WORTH_TELLING * run.job.wall_s
    if _seconds_in(senders, "transfer") <= least_s:
        return
    readers = _readers(run, senders, least_s)
    not_reading = [sample for reader in readers for sample in reader.samples if _is_jobs_own(run, sample)]
    if sum(sample.seconds for sample in not_reading) <= least_s:
        return
    import_numpy()
    from diagnose.collectors.assembly.waits.restating import as_array, restate

    share = (as_array(*(sample.when for sample in not_reading)) / run.bucket_s).clip(max=1.0)
    for worker in senders:
        buckets = worker.ledger.buckets
        on_core = as_array(worker.over_time.get("cpu_s")) - as_array(buckets.get("compute"), buckets.get("serialize"))
        blocked = as_array(buckets.get("transfer")) - on_core.clip(0)
        restate(worker, blocked * share, "transfer", "queue_wait")


def _readers(run: Run, workers: list[Worker], least_s: float) -> list[Worker] | list[Thread]:
    """A pool has a thread that reads its results. Else it is the main thread, or a later step of a pipeline."""
    threads = [thread for thread in run.threads if run.processes[thread.process].role == "driver"]
    if collectors := [thread for thread in threads if thread.role == "collector"]:
        return collectors
    mains = [thread for thread in threads if thread.role == "main"]
    consumers = [each for each in workers if (each.tasks or 0) > 1 and _seconds_in([each], "transfer") <= least_s]
    return consumers if consumers and _seconds_in(mains, "serialize", "transfer") <= least_s else mains


def _seconds_in(owners: Iterable[Worker | Thread], *states: State) -> float:
    return sum(owner.ledger.totals.get(state, 0.0) for owner in owners for state in states)


def _is_jobs_own(run: Run, sample: Sample) -> bool:
    is_at_message = sample.evidence is not None and sample.evidence[:2] != (WORK, "")
    has_own_line = any(run.frames[frame].user for frame in run.stacks[sample.stack])
    return sample.state in _AT_WORK and has_own_line and not is_at_message
