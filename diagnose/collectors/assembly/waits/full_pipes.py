"""A worker stands in its `send` until the other end reads. While that runs the job's own code, no byte moves."""

from diagnose.collectors.probe.accounting.accounts import WORK
from diagnose.collectors.system.numpy_import import import_numpy
from diagnose.recording.model import Run, Sample, Thread

_WORTH_TELLING = 0.1  # Of the run. Less is not worth loading NumPy for a snapshot.
_AT_WORK = ("compute", "cpu_wait", "io", "lock_wait")


def restate_full_pipes(run: Run) -> None:
    if any(payload.kind == "proxy" for payload in run.payloads):  # Those round trips go to another process.
        return
    senders = [worker for worker in run.workers if not worker.is_thread and worker.address is None]
    sending_s = sum(worker.ledger.totals.get("transfer", 0.0) for worker in senders)
    receivers = _receivers(run)
    not_reading = [sample for thread in receivers for sample in thread.samples if _is_jobs_own(run, sample)]
    if min(sending_s, sum(sample.seconds for sample in not_reading)) <= _WORTH_TELLING * run.job.wall_s:
        return
    import_numpy()
    from diagnose.collectors.assembly.waits.restating import as_array, restate

    share = (as_array(*(sample.when for sample in not_reading)) / run.bucket_s).clip(max=1.0)
    for worker in senders:
        buckets = worker.ledger.buckets
        on_core = as_array(worker.over_time.get("cpu_s")) - as_array(buckets.get("compute"), buckets.get("serialize"))
        blocked = as_array(buckets.get("transfer")) - on_core.clip(0)
        restate(worker, blocked * share, "transfer", "queue_wait")


def _receivers(run: Run) -> list[Thread]:
    """A pool has a thread that reads its results. The job's own pipes are mostly read by the main thread."""
    threads = [thread for thread in run.threads if run.processes[thread.process].role == "driver"]
    return [each for each in threads if each.role == "collector"] or [each for each in threads if each.role == "main"]


def _is_jobs_own(run: Run, sample: Sample) -> bool:
    is_at_message = sample.evidence is not None and sample.evidence[:2] != (WORK, "")
    return (
        sample.state in _AT_WORK and not is_at_message and any(run.frames[at].user for at in run.stacks[sample.stack])
    )
