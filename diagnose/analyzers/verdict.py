"""What to say of a job in which no finding stands out: healthy, or inconclusive and why."""

from diagnose.analyzers.attribution import unseen_client
from diagnose.analyzers.attribution.view import View
from diagnose.analyzers.diagnosis import Finding
from diagnose.analyzers.engines import api_of
from diagnose.analyzers.ranking import warning_threshold
from diagnose.analyzers.words import counted, percent, seconds

TOO_SHORT_S = 1.0
UNEXPLAINED_SHARE = 0.35


def verdict(view: View, findings: list[Finding]) -> tuple[str, str]:
    for finding in findings:
        if finding.is_alarm:
            return finding.id, ""
    doubt = _doubt(view, findings)
    return ("inconclusive", doubt) if doubt else ("healthy", _health(view))


def _doubt(view: View, findings: list[Finding]) -> str | None:
    run = view.run
    if view.wall_s < TOO_SHORT_S:
        return f"{seconds(view.wall_s)} is too short to judge. Give the job enough input to run for a few seconds."
    if idleness := unseen_client.idleness(view):
        return idleness
    if not view.lane_owners:
        return "The inside of the job was not observed, so only its CPU time and memory are known."
    has_no_work = not run.groups and view.total("queue_wait") > 0.95 * view.lanes.sum()
    if run.job.mode != "run" and run.workers and has_no_work:
        return "The workers were idle: no task ran while they were watched."
    if run.job.exit_code and run.job.ended_by != "timeout" and not view.task_count:
        return f"The job ended with status {run.job.exit_code} before it finished any parallel work."
    if run.workers and view.wall_s < 2 * TOO_SHORT_S and view.losses.seconds("startup") > 0.6 * view.wall_s:
        return f"Nearly all of the {seconds(view.wall_s)} went to starting and stopping. Give the job more input."
    if not run.workers and any(api_of(entry.api).is_remote for entry in run.submissions):
        return "The job's tasks ran on a cluster whose workers were not observed."
    unseen = sum(p.cpu_s or 0.0 for p in run.processes if p.role == "other")
    if unseen > max(view.total("compute"), 0.2 * view.wall_s) and view.cpu.sum() < 0.7 * view.cores * view.wall_s:
        return "Most of the work ran in other programs that the job started, whose inside was not observed."
    unknown = view.losses.seconds("unknown") - unseen / view.parallelism
    if not any(finding.remedy and finding.remedy.removes == "dispatch" for finding in findings):
        unknown += view.losses.seconds("dispatch")
    if unknown > max(UNEXPLAINED_SHARE * view.wall_s, 1.5 * warning_threshold(view)):
        return f"About {seconds(unknown)} of {seconds(view.wall_s)} were lost for a reason that is not known."
    return None


def _health(view: View) -> str:
    startup = view.losses.seconds("startup")
    busy = min(view.total("compute") / (view.parallelism * max(view.wall_s - startup, 1e-9)), 1.0)
    if not view.run.workers:
        used = float(view.cpu.sum()) / view.wall_s
        if used > 1.3:
            return (
                f"The job starts no workers, but its libraries kept {used:.1f} of {counted(view.cores, 'core')} busy."
            )
        unused = f", so {counted(view.cores - 1, 'core')} stayed unused" if view.cores > 1 else ""
        return f"The job is not parallel: one thread does all the work{unused}. The lines below hold its time."
    if view.total("io") > view.total("compute"):
        text = "No bottleneck in how the work is shared: the tasks mostly wait on disk, network or other programs."
    else:
        text = f"No bottleneck stands out: the workers computed for {percent(busy)} of the time"
        text += f", apart from {seconds(startup)} of starting and stopping." if startup > 0.1 * view.wall_s else "."
    if view.peak_lanes <= view.cores / 2:
        text += f" The job uses {view.peak_lanes} of {counted(view.cores, 'core')}."
    return text
