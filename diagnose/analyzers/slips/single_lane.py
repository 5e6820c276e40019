"""An engine that was not told how many workers to use, and so runs the tasks itself, one by one."""

from diagnose.analyzers.attribution.view import View
from diagnose.analyzers.engines import all_profiles, runs_job_inline
from diagnose.analyzers.remedy import Remedy
from diagnose.analyzers.slips.slip import Slip
from diagnose.analyzers.source import statement_at
from diagnose.analyzers.timeline.samples import over_time
from diagnose.analyzers.timeline.stacks import own_line
from diagnose.analyzers.words import counted, seconds
from diagnose.recording.model import Sample
from diagnose.recording.place import Place

_START_S = 0.3  # Of the workers, which the job has not needed so far.


def left_at_one_lane(view: View) -> Slip | None:
    if view.cores < 2 or view.run.workers:
        return None
    for place, samples in _run_inline(view).items():
        statement = statement_at(view.run, place)
        for name, starter in (each for profile in all_profiles() for each in profile.starters.items()):
            call = statement.call(name) if statement and starter.all_cores else None
            if call is None or starter.all_cores is None:
                continue
            keyword, value = starter.all_cores
            if call.argument(keyword, 0) or any(each.arg is None for each in call.node.keywords):
                continue
            held = sum((over_time(view, sample) for sample in samples), 0 * view.widths)
            lost = held * (1 - 1 / view.cores)
            evidence = (
                f"Without `{keyword}`, `{name}` starts no workers. The calls ran one after another for "
                f"{seconds(float(held.sum()))}, on 1 of {counted(view.cores, 'core')}."
            )
            remedy = Remedy("use-all-cores", "driver-work", place, saves_s=max(float(lost.sum()) - _START_S, 0.0))
            advice = f"Let it use all cores:\n{call.with_keyword(keyword, value)}"
            return Slip(lost, remedy, "The job runs on one core", [evidence], advice)
    return None


def _run_inline(view: View) -> dict[Place, list[Sample]]:
    """By the line that called the engine."""
    found: dict[Place, list[Sample]] = {}
    for sample in (each for thread in view.drivers for each in thread.samples if each.state in ("compute", "io")):
        stack = view.stack(sample.stack)
        depth = next((depth for depth, place in enumerate(stack) if runs_job_inline(place)), 0)
        if line := own_line(stack[:depth]):
            found.setdefault(line, []).append(sample)
    return found
