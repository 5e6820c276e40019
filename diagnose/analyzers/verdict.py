"""What to say of a job in which no finding stands out: healthy, or inconclusive and why."""

from diagnose.analyzers.attribution.causes import unseen_client
from diagnose.analyzers.attribution.causes.held_gil import is_plain_python
from diagnose.analyzers.attribution.view import View
from diagnose.analyzers.diagnosis import Finding, Stage
from diagnose.analyzers.engines import api_of
from diagnose.analyzers.findings.pipelines.summary import pipeline_verdict
from diagnose.analyzers.ranking import warning_threshold
from diagnose.analyzers.timeline.own_threads import only_keep_time
from diagnose.analyzers.timeline.stacks import seconds_by_line, short
from diagnose.analyzers.words import counted, percent, seconds
from diagnose.recording.model import LOST_RECORDS

TOO_SHORT_S = 1.0  # An interpreter's start and exit fill much of a shorter run.
UNEXPLAINED_SHARE = 0.35  # A hole of this size could hide a critical finding.
_IDLE_SHARE = 0.95  # Workers that ran nothing still answer their scheduler.
_STARTUP_SHARE = 0.6  # What is left of a brief run is then too short to judge.
_UNSEEN_SHARE = 0.2  # Programs that used less could not change the verdict.
_FULL_CORES = 0.7  # With the cores this busy the job is parallel, whoever runs it.
_CLEARLY_OVER = 1.5  # Unexplained time is the least exact figure, so it must well exceed a warning.
_SEVERAL_CORES = 1.3  # One thread and its helpers stay below this.
_WORTH_TELLING = 0.1  # Less hardly changes the share of computing.
_FEW_CORES = 0.5  # A job may leave a few cores free on purpose, but hardly half.
_FEW_DONE = 0.25  # Of the tasks. The last few of a worker that was ended may go uncounted.
_MOSTLY = 0.5
_BRIEF_S = 2 * TOO_SHORT_S  # A longer run leaves enough to judge, even after a slow start.


def verdict(view: View, findings: list[Finding], is_complete: bool) -> tuple[str, str]:
    for finding in findings:
        if finding.is_alarm:
            return finding.id, ""
    if not is_complete:
        return "inconclusive", "No bottleneck was found, but one of diagnose's own checks failed on this run."
    if any(gap.kind == LOST_RECORDS for gap in view.run.gaps):
        return "inconclusive", "No bottleneck was found, but diagnose failed to read part of what it measured."
    if view.wall_s >= TOO_SHORT_S and not view.run.job.exit_code and (judged := pipeline_verdict(view)):
        return judged
    doubt = _doubt(view, findings)
    return ("inconclusive", doubt) if doubt else ("healthy", _health(view))


def judge_stages(stages: list[Stage], findings: list[Finding], of_job: str) -> None:
    """Sets each stage's verdict. A stage of a run that is in doubt is in doubt too."""
    worst = {index: finding.id for finding in reversed(findings) if finding.is_alarm for index in finding.stages}
    for index, stage in enumerate(stages):
        stage.verdict = worst.get(index, "inconclusive" if of_job == "inconclusive" else "healthy")


def _doubt(view: View, findings: list[Finding]) -> str | None:
    run = view.run
    if view.wall_s < TOO_SHORT_S:
        return _why_so_short(view)
    if idleness := unseen_client.idleness(view):
        return idleness
    if not view.lane_owners:
        return "The inside of the job was not observed, so only its CPU time and memory are known."
    has_no_work = not run.groups and view.total("queue_wait") > _IDLE_SHARE * view.lanes.sum()
    if run.job.mode != "run" and run.workers and has_no_work:
        return "The workers were idle: no task ran while they were watched."
    if run.job.exit_code and run.job.ended_by != "timeout" and not view.task_count:
        return f"The job ended with status {run.job.exit_code} before it finished any parallel work."
    if run.workers and view.wall_s < _BRIEF_S and _is_mostly_startup(view):
        return f"Nearly all of the {seconds(view.wall_s)} went to starting and stopping. Give the job more input."
    if run.job.ended_by == "timeout" and not view.task_count and _is_mostly_startup(view):
        return "The job was ended while it was still starting. Give it a longer --timeout."
    if not run.workers and any(api_of(entry.api).is_remote for entry in run.submissions):
        return "The job's tasks ran on a cluster whose workers were not observed."
    if only_keep_time(view) and not view.driver_does_the_work:
        return "The workers only woke now and then, as a heartbeat does. The lines below hold the main thread's time."
    if outside := _work_outside_tasks(view):
        return outside
    unseen = view.unlisted_cpu_s * view.others_slowdown
    if (
        unseen > max(view.total("compute", "cpu_wait"), _UNSEEN_SHARE * view.wall_s)
        and view.cpu.sum() < _FULL_CORES * view.cores * view.wall_s
    ):
        return _work_elsewhere(view)
    unknown = view.losses.seconds("unknown") - unseen / view.parallelism
    if not any(finding.remedy and finding.remedy.removes == "dispatch" for finding in findings):
        unknown += view.losses.seconds("dispatch")
    if unknown > max(UNEXPLAINED_SHARE * view.wall_s, _CLEARLY_OVER * warning_threshold(view)):
        return f"About {seconds(unknown)} of {seconds(view.wall_s)} were lost for a reason that is not known."
    return None


def _why_so_short(view: View) -> str:
    calls = (entry for entry in view.run.submissions if not entry.starts_workers and api_of(entry.api).methods)
    handed_out = sum(entry.calls for entry in calls if entry.tasks != 0)
    if view.run.job.exit_code == 0 and view.run.workers and view.task_count < _FEW_DONE * handed_out:
        return (
            f"The job handed out {counted(handed_out, 'task')}, but ran {view.task_count or 'none'} of them. "
            "Ask for each result before the pool closes. That waits for the task, and shows if it could not be sent."
        )
    return f"{seconds(view.wall_s)} is too short to judge. Give the job enough input to run for a few seconds."


def _work_outside_tasks(view: View) -> str | None:
    """A worker's event loop is no lane, so the ledger shows the worker as idle."""
    loops = [thread for thread in view.threads_in("worker") if thread.role == "event-loop"]
    lines = seconds_by_line(view, loops, "compute", "io")
    if sum(lines.values()) <= max(view.total("compute", "io"), _UNSEEN_SHARE * view.wall_s):
        return None
    line = lines.most_common(1)[0][0]
    where = f"Most of the work ran outside any task, in `{line.function}` ({short(line)}) on the workers' event loops."
    return f"{where} {view.engine.say('outside-tasks', 'Hand it out as tasks.')}"


def _work_elsewhere(view: View) -> str:
    children = [process for process in view.run.processes if process.role == "other"]
    if not view.run.workers and len(children) > 1 and all(child.probed for child in children):
        return (
            f"Most of the work ran in {len(children):,} Python processes that the job started by itself, hardly any of "
            "them at the same time. If they are independent, start them side by side."
        )
    return "Most of the work ran in other programs that the job started, whose inside was not observed."


def _is_mostly_startup(view: View) -> bool:
    return view.losses.seconds("startup") > _STARTUP_SHARE * view.wall_s


def _is_done_by_programs(view: View) -> bool:
    return bool(view.others_cpu_s > view.cpu.sum() / 2)


def _share_computed(view: View) -> str:
    least_s = _WORTH_TELLING * view.wall_s
    startup_s = view.losses.seconds("startup")
    helped_s = float(view.losses.driver.helped @ (view.busy_lanes <= 0))
    apart = [f"{seconds(startup_s)} of starting and stopping"] if startup_s > least_s else []
    rest_s = view.wall_s - startup_s
    if helped_s > least_s:
        apart.append(f"{seconds(helped_s)} in which a library's own threads worked")
        rest_s -= helped_s
    busy = min(view.total("compute") / (view.parallelism * max(rest_s, 1e-9)), 1.0)
    text = f"the workers computed for {percent(busy)} of the time"
    return f"{text}, apart from {' and '.join(apart)}" if apart else text


def _keeps_cores_busy(view: View) -> bool:
    """Then the waits of many threads add up to more than the computing, and still take little of the job's time."""
    return view.total("compute") > _MOSTLY * view.parallelism * view.wall_s


def _health(view: View) -> str:
    if not view.run.workers:
        used = float(view.cpu.sum()) / view.wall_s
        if used > _SEVERAL_CORES:
            who = "the programs that it runs" if _is_done_by_programs(view) else "its libraries"
            return f"The job starts no workers, but {who} kept {used:.1f} of {counted(view.cores, 'core')} busy."
        unused = f", so {counted(view.cores - 1, 'core')} stayed unused" if view.cores > 1 else ""
        return f"The job is not parallel: one thread does all the work{unused}. The lines below hold its time."
    if view.driver_does_the_work:
        who = "The programs that the job runs do" if _is_done_by_programs(view) else "The main process does"
        return f"{who} nearly all the computing, and the workers next to none. The lines below hold the time."
    if view.waits_more_than_computes and view.losses.seconds("library") > view.losses.seconds("io"):
        text = "No bottleneck in how the work is shared: the tasks mostly wait while a library's own threads work."
    elif view.total("io") > view.total("compute", "cpu_wait", "gil_wait") and not _keeps_cores_busy(view):
        text = "No bottleneck in how the work is shared: the tasks mostly wait on disk, network or other programs."
    else:
        text = f"No bottleneck stands out: {_share_computed(view)}."
    has_busy_libraries = view.cpu.sum() > _SEVERAL_CORES * view.peak_lanes * view.wall_s
    if view.peak_lanes <= _FEW_CORES * view.cores and not has_busy_libraries:
        text += f" The job uses {view.peak_lanes} of {counted(view.cores, 'core')}."
        if is_plain_python(view):
            text += " Its tasks run plain Python, so only processes, and not more threads, could use the others."
    return text
