"""A worker stands at a full pipe or queue until the other end reads. While that runs the job's code, no byte moves."""

from collections.abc import Iterable

from diagnose.collectors.probe.accounting.accounts import WORK
from diagnose.collectors.system.numpy_import import import_numpy
from diagnose.recording.model import Payload, Run, Sample, State, Thread, Worker

_WORTH_TELLING = 0.1  # Of the run. Less is not worth loading NumPy for a snapshot.
_LONG_TRIP_S = 0.005  # Where the cores are full, it can take half as long just to wake the manager.
_NEARLY_ALL = 0.9
_AT_WORK = ("compute", "cpu_wait", "io", "lock_wait")


def restate_full_pipes(run: Run) -> None:
    trips = [payload for payload in run.payloads if payload.kind == "proxy" and payload.from_worker]
    if not _are_held_at_a_queue(trips):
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
    from diagnose.collectors.assembly.waits.restating import as_array, as_series, restate

    share = (as_array(*(sample.when for sample in not_reading)) / run.bucket_s).clip(max=1.0)
    # A manager answers one call at a time, so any sender may have waited for all of its work.
    serving = as_array(*(process.cpu for process in run.processes if trips and process.role == "manager"))
    before_s = _seconds_in(senders, "transfer")
    for worker in senders:
        buckets = worker.ledger.buckets
        on_core = as_array(worker.over_time.get("cpu_s")) - as_array(buckets.get("compute"), buckets.get("serialize"))
        blocked = as_array(buckets.get("transfer")) - on_core.clip(0) - serving
        restate(worker, blocked * share, "transfer", "queue_wait")
    left = _seconds_in(senders, "transfer") / before_s
    for payload in filter(_is_to_a_queue, trips):
        payload.seconds *= left
        if "seconds" in payload.over_time:
            payload.over_time["seconds"] = as_series(as_array(payload.over_time["seconds"]) * left)


def _is_to_a_queue(trips: Payload) -> bool:
    return "Queue" in trips.type_name


def _are_held_at_a_queue(trips: list[Payload]) -> bool:
    """Other round trips end when the manager has answered, whatever the reader does."""
    held = [each for each in trips if _is_to_a_queue(each) and each.seconds > _LONG_TRIP_S * each.count]
    return sum(each.seconds for each in held) >= _NEARLY_ALL * sum(each.seconds for each in trips)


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
