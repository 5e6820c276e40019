"""Workers that the job, or one of its libraries, has tied to fewer cores than it has."""

from diagnose.analyzers.attribution.view import View
from diagnose.analyzers.lines.match import recorded_calls
from diagnose.analyzers.lines.profile import Profile
from diagnose.analyzers.remedy import Remedy
from diagnose.analyzers.slips.slip import Slip
from diagnose.analyzers.words import counted, seconds
from diagnose.recording.place import Place

_QUEUED = 0.25  # Waits for a core, per second of computing.


def tied_to_few_cores(view: View) -> Slip | None:
    seen = [view.run.processes[index] for index in view.workers_by_process]
    seen = [process for process in seen if process.run_queue_s is not None]  # A brief one is missed from outside.
    cores = {core for process in seen for core in process.affinity or ()}
    is_narrow = seen and all(process.affinity for process in seen) and len(cores) < view.parallelism
    queued = view.total("cpu_wait")
    if not is_narrow or queued < _QUEUED * view.total("compute"):
        return None
    lost = view.states["compute"] * (1 / len(cores) - 1 / view.parallelism)
    evidence = (
        f"Their CPU affinity lets the workers run on only {len(cores)} of {counted(view.cores, 'core')}. They waited "
        f"{seconds(queued)} for a core."
    )
    place, advice = _cause(view)
    remedy = Remedy("widen-affinity", "native-threads", place, saves_s=float(lost.sum()))
    return Slip(lost, remedy, "The workers are tied to too few cores", [evidence], advice)


def _cause(view: View) -> tuple[Place | None, str]:
    for statement, call in recorded_calls(Profile(view), "sched_setaffinity", "cpu_affinity"):
        if call.arguments:
            advice = "Drop this line, or give each worker a core of its own. A new process inherits its parent's cores."
            return statement.place, advice
    return next((entry.place for entry in view.pool_starts), None), (
        "Look for `taskset` in the command, and unset `OMP_PROC_BIND` and `KMP_AFFINITY`: with those, importing a "
        "math library ties the process to one core. Or undo it after the imports, above this line:\n"
        "os.sched_setaffinity(0, range(os.cpu_count()))"
    )
