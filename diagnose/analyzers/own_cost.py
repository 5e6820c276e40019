"""What the probe cost the job. Its thread times itself. Its hooks and its start in each process are estimated."""

from diagnose.analyzers.engines import profile_of
from diagnose.recording.model import Process, Run, Worker

_REFERENCE_CALIBRATION_S = 0.00022  # Of the machine on which these and the profiles' `hook_s` were measured.
_FORK_S, _NEW_INTERPRETER_S = 0.0025, 0.03
_CALL_S = 3e-6  # For each call that hands out work, or that sends an item through a queue or a pipe.
_ROUND_TRIP_S = 13e-6  # To a Manager, whose own messages are hooked too.
_THREAD_TASK_S, _BRIEF_THREAD_TASK_S = 4e-6, 1e-6  # Nothing is pickled.
_BRIEF_TASK_S = 0.0005


def own_cost(run: Run) -> float | None:
    """As a share of the job's CPU time, or of its wall time if that is more."""
    cpu_s = sum(process.cpu_s or 0.0 for process in run.processes)
    sampling = [process.probe_cpu_s for process in run.processes if process.probe_cpu_s is not None]
    if not sampling or not cpu_s:
        return None
    probed = (worker for worker in run.workers if run.processes[worker.process].probe_cpu_s is not None)
    calls = sum(entry.calls for entry in run.submissions)
    round_trips = sum(payload.count for payload in run.payloads if payload.kind == "proxy")
    hooks_s = sum(map(_hooks_s, probed)) + calls * _CALL_S + round_trips * _ROUND_TRIP_S
    estimated_s = hooks_s * _slowness(run) + starts_s(run)
    return min((sum(sampling) + estimated_s) / max(cpu_s, run.job.wall_s), 1.0)


def starts_s(run: Run) -> float:
    """The CPU time that the probe took to start, in the processes that the job started while it was watched."""
    started = (process for process in run.processes if process.start_method and process.start > 0)
    return sum(_start_s(process) for process in started if process.probe_cpu_s is not None) * _slowness(run)


def _slowness(run: Run) -> float:
    calibration_s = next(filter(None, (host.yardstick_s for host in run.hosts)), _REFERENCE_CALIBRATION_S)
    return calibration_s / _REFERENCE_CALIBRATION_S


def _start_s(process: Process) -> float:
    return _FORK_S if process.start_method in ("fork", "forkserver") else _NEW_INTERPRETER_S


def _hooks_s(worker: Worker) -> float:
    engine, tasks = profile_of(worker.engine), worker.tasks or 0
    is_brief = worker.ledger.totals.get("compute", 0.0) < _BRIEF_TASK_S * tasks
    brief_hook_s = engine.brief_hook_s if is_brief else None
    if worker.is_thread and not engine.has_graph:
        return tasks * (_BRIEF_THREAD_TASK_S if brief_hook_s else _THREAD_TASK_S)
    return tasks * (brief_hook_s or engine.hook_s)
