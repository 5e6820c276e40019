"""An event loop waits in one call for all that is under way. While its executors work, that is a wait for them."""

from diagnose.collectors.system.numpy_import import import_numpy
from diagnose.recording.model import Run


def restate_idle_loops(run: Run) -> None:
    drivers = {entry.process for entry in run.submissions if entry.api == "run_in_executor"}
    if not drivers:
        return
    import_numpy()  # Only now, since that is slow and this module is loaded as the job starts.
    from diagnose.collectors.assembly.waits.restating import as_array, restate

    ledgers = [worker.ledger.buckets for worker in run.workers]
    busy = as_array(*(series for ledger in ledgers for state, series in ledger.items() if state != "queue_wait"))
    for thread in run.threads:
        if thread.process in drivers:
            idle = as_array(*(sample.when for sample in thread.samples if _is_idle_loop(run, sample.stack)))
            restate(thread, idle.clip(max=busy), "io", "queue_wait")


def _is_idle_loop(run: Run, stack: int) -> bool:
    return [run.frames[frame].function for frame in run.stacks[stack][-2:]] == ["_run_once", "select"]
