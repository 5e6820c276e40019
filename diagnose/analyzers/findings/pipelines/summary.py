"""What to say of a pipeline, or of an unknown engine, in which no finding stands out."""

from diagnose.analyzers.attribution.view import View
from diagnose.analyzers.findings.pipelines.event_loops import OVERLAPPING
from diagnose.analyzers.findings.pipelines.loader_words import LoaderWords
from diagnose.analyzers.findings.pipelines.queues import limit_sentence
from diagnose.analyzers.findings.pipelines.unknown_engine import judge_processes
from diagnose.analyzers.words import counted, percent, seconds

_WELL_FED = 0.15  # Of the loop's time.
_SEVERAL_CORES = 1.3  # One program at a time stays below this.
_LONG_WAIT = 0.4  # A wait this long has a cause, even if none was found.


def pipeline_verdict(view: View) -> tuple[str, str] | None:
    """The verdict and its reason; None for a job that is to be judged by its workers."""
    pacing = view.pacing
    if not view.engine.is_recognized:
        return judge_processes(view)
    if pacing.pipeline and pacing.pipeline.is_judged_by_sides:
        return "healthy", limit_sentence(pacing.pipeline)
    if pacing.loaders and pacing.is_prevalent:
        return _of_loader(view)
    if pacing.loop and pacing.is_prevalent and (waits := pacing.loop.pending_during(pacing.loop.idle)) >= OVERLAPPING:
        return "healthy", f"The event loop is free, and has about {counted(round(waits), 'wait')} under way at once."
    return _of_programs(view)


def _of_programs(view: View) -> tuple[str, str] | None:
    """With no workers, the job can still be parallel through the programs that it runs."""
    used = sum(program.cpu_s for program in view.run.programs) / view.wall_s
    if view.run.workers or used < _SEVERAL_CORES:
        return None
    return "healthy", f"The programs that the job runs kept {used:.1f} of {counted(view.cores, 'core')} busy."


def _of_loader(view: View) -> tuple[str, str]:
    loading = max(view.pacing.loaders, key=lambda each: each.loop_s)
    words, consumer = LoaderWords(view, loading), loading.consumer
    waiting = consumer.wait_s / loading.loop_s
    waits = f"waits {seconds(consumer.wait_s)} for its {words.items()}, {percent(waiting)} of its time"
    if waiting > _LONG_WAIT and consumer.wait_s > _WELL_FED * view.wall_s:
        return "inconclusive", f"{words.loop} {waits}, and no one cause stands out. {words.making()}"
    if waiting > _WELL_FED:
        return "healthy", f"{words.loop} {waits}. No setting of the loader would gain much."
    idle = " The loader's workers are ahead of it, so it is right that they idle." if consumer.producers else ""
    return "healthy", f"{words.loop} sets the pace: it {waits}.{idle}"
