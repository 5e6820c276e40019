"""What the probe cost the job. Its thread times itself. Its hooks are too brief for that, and are estimated."""

from diagnose.analyzers.engines import profile_of
from diagnose.recording.model import Run, Worker

_REFERENCE_CALIBRATION_S = 0.00022  # Of the machine on which the profiles' `hook_s` were measured.
_BRIEF_TASK_S = 0.0005


def own_cost(run: Run) -> float | None:
    """As a share of the job's CPU time, or of its wall time if that is more."""
    cpu_s = sum(process.cpu_s or 0.0 for process in run.processes)
    sampling = [process.probe_cpu_s for process in run.processes if process.probe_cpu_s is not None]
    if not sampling or not cpu_s:
        return None
    calibration_s = next(filter(None, (host.yardstick_s for host in run.hosts)), _REFERENCE_CALIBRATION_S)
    probed = (worker for worker in run.workers if run.processes[worker.process].probe_cpu_s is not None)
    hooks_s = sum(map(_hooks_s, probed)) * calibration_s / _REFERENCE_CALIBRATION_S
    return min((sum(sampling) + hooks_s) / max(cpu_s, run.job.wall_s), 1.0)


def _hooks_s(worker: Worker) -> float:
    engine, tasks = profile_of(worker.engine), worker.tasks or 0
    is_brief = worker.ledger.totals.get("compute", 0.0) < _BRIEF_TASK_S * tasks
    return tasks * (engine.brief_hook_s if is_brief and engine.brief_hook_s else engine.hook_s)
