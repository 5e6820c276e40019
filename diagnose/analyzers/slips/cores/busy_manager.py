"""An object that lives in a manager, whose methods do the job's work there while the workers wait."""

from diagnose.analyzers.attribution.view import View
from diagnose.analyzers.remedy import Remedy
from diagnose.analyzers.slips.slip import Slip
from diagnose.analyzers.timeline.stacks import seconds_by_line, short
from diagnose.analyzers.words import seconds
from diagnose.recording.model import Payload

_MOSTLY = 0.5


def works_in_manager(view: View, trips: Payload) -> Slip | None:
    threads = view.threads_in("manager")
    lines = seconds_by_line(view, threads, "compute")
    cpu_s = max((each.cpu_s or 0.0 for each in view.run.processes if each.role == "manager"), default=0.0)
    is_own_code = sum(lines.values()) > _MOSTLY * float(view.state_of(threads, "compute", "serialize").sum())
    if not (lines and is_own_code) or cpu_s < _MOSTLY * trips.seconds / view.peak_lanes:
        return None
    line = lines.most_common(1)[0][0]
    evidence = (
        "This line calls an object that lives in the Manager's process. That one process runs all the calls, while "
        f"the workers only wait: it computed for {seconds(cpu_s)}, mostly in `{line.function}` ({short(line)})."
    )
    advice = (
        "If the calls do not change the object, make one in each worker as it starts, keep it in a global, and call "
        "that. Else compute in the task, and pass only the outcome to the Manager's object."
    )
    lost = view.losses.series("bytes") * (1 - 1 / view.parallelism)
    remedy = Remedy("own-object", "bytes", trips.place, saves_s=float(lost.sum()))
    return Slip(lost, remedy, "The Manager does the work", [evidence], advice)
