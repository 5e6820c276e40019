"""What could not be observed, and how to get it."""

from diagnose.analyzers.attribution.view import View
from diagnose.analyzers.findings.pipelines.unknown_engine import unknown_engine
from diagnose.analyzers.words import counted, seconds, size
from diagnose.recording.model import Run, Thread, Worker

_GPU_LIBRARIES = ("torch", "jax", "cupy", "tensorflow")
_UNREAD_SHARE, _UNREAD_S = 0.2, 0.5  # Loops that held less could not be a warning.
_ROUNDING_S = 1e-6  # "other" is what is left of a sum, and so is seldom exactly 0.
_UNREAD = {
    "source": "their source was not found. Run the code from a file that is also on this machine.",
    "variables": "this Python allows no safe look at their variables. Python 3.13 or later shows them.",
}


def blind_spots(view: View) -> list[str]:
    run = view.run
    spots = [gap.text for gap in run.gaps]
    libraries = {name for process in run.processes for name in process.libraries}
    if run.processes and not any(process.probed for process in run.processes) and run.job.mode == "run" and not spots:
        spots.append(
            "what the command did inside: no Python was seen in it, so only its CPU time and memory were measured."
        )
    spots += unknown_engine(view)
    spots += _wait_for_a_core(view)
    spots += _earlier_tasks(view)
    if gpu := [name for name in _GPU_LIBRARIES if name in libraries]:
        spots.append(f"the GPU, if {gpu[0]} uses one: a wait for it counts as computing or as I/O. Try Nsight Systems.")
    if any(process.gc and process.gc.is_partial for process in run.processes):
        spots.append("the garbage collector's time after the job emptied `gc.callbacks`. Remove only your own entry.")
    if "gevent" in libraries:
        spots.append("single greenlets: all those of one thread are accounted together.")
    return list(dict.fromkeys([*spots, *unread_loops(run)]))


def unread_loops(run: Run) -> list[str]:
    return [
        f"Loops that held {seconds(unread_s)} were not checked for convergence: {_UNREAD[reason]}"
        for reason, unread_s in run.loops.unread_s.items()
        if unread_s >= max(_UNREAD_SHARE * run.job.wall_s, _UNREAD_S)
    ]


def _wait_for_a_core(view: View) -> list[str]:
    run = view.run
    probed = [owner for owner in view.lane_owners if run.processes[owner.process].probed]
    if not probed or any("cpu_wait" in owner.ledger.totals for owner in probed):
        return []
    hosts = {run.processes[owner.process].host for owner in probed}
    if hosts <= _hosts_with_run_queue(run):
        if view.total("compute", "other") < _ROUNDING_S:  # They ran no task, so they wanted no core.
            return []
        return [
            "time spent waiting for a free core, since the workers ended before it could be read. "
            "It counts as other. Give the job more input."
        ]
    return [
        "time spent waiting for a free core, since /proc/PID/schedstat could not be read: "
        "the system is not Linux, a sandbox hides it, or DIAGNOSE_DISABLE names proc. It counts as other."
    ]


def _hosts_with_run_queue(run: Run) -> set[str]:
    owners: list[Worker | Thread] = [*run.workers, *run.threads]
    from_inside = {run.processes[owner.process].host for owner in owners if "cpu_wait" in owner.ledger.totals}
    from_outside = {process.host for process in run.processes if process.run_queue_s is not None}
    return from_inside | from_outside


def _earlier_tasks(view: View) -> list[str]:
    """What an idle cluster still holds is the only sign of the job that was missed."""
    results = view.remembered("held-results", "count")
    failed = view.remembered("held-results", "failed")
    if view.run.groups or not (results or failed):
        return []
    held = counted(results, "result")
    if spilled := view.remembered("spill", "spilled_bytes"):
        held += f" ({size(spilled)} spilled to disk)"
    if failed:
        held += f" and {counted(failed, 'failed task')}"
    return [f"the tasks that ran before the watch. When it began, the cluster still held {held}."]
