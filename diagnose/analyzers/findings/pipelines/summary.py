"""What to say of a pipeline, or of an unknown engine, in which no finding stands out."""

from diagnose.analyzers.attribution.pipelines.event_loop import OVERLAPPING, EventLoop
from diagnose.analyzers.attribution.pipelines.programs import busy_program
from diagnose.analyzers.attribution.pipelines.sides import Pipeline
from diagnose.analyzers.attribution.view import View
from diagnose.analyzers.findings.pipelines.loader_words import LoaderWords
from diagnose.analyzers.findings.pipelines.queues import limit_sentence, name_of
from diagnose.analyzers.findings.pipelines.unknown_engine import judge_processes
from diagnose.analyzers.words import counted, percent, seconds

_WELL_FED = 0.15  # Of the loop's time.
_MOSTLY = 0.5  # Of one core. With less, the job's time goes elsewhere.
_FREE_CORES = 0.7  # With more of them in use, sharing the work would gain little.
_LONG_WAIT = 0.4  # A wait this long has a cause, even if none was found.


def pipeline_verdict(view: View) -> tuple[str, str] | None:
    """The verdict and its reason; None for a job that is to be judged by its workers."""
    pacing = view.pacing
    if not view.engine.is_recognized:
        return judge_processes(view)
    if pacing.pipeline and pacing.pipeline.is_judged_by_sides:
        return "healthy", limit_sentence(pacing.pipeline) + _hint_to_share(view, pacing.pipeline)
    if pacing.loaders and pacing.is_prevalent:
        return _of_loader(view)
    if view.run.workers:
        return _of_busy_program(view)
    if judged := _of_programs(view):
        return judged
    if pacing.loop and pacing.is_prevalent:
        return _of_event_loop(pacing.loop)
    return None


def _hint_to_share(view: View, pipeline: Pipeline) -> str:
    """Not a finding, since such a step often needs the one before it, as in training."""
    limit = pipeline.limit
    has_free_cores = view.cpu.sum() < _FREE_CORES * view.cores * view.wall_s
    if not (pipeline.has_full_queue and has_free_cores) or limit.mostly_waits or pipeline.others[0].is_threads:
        return ""
    return (
        f" If its work on an item needs no earlier item, do that in {name_of(pipeline.others[0])} before the `put`, "
        "so that the other cores share it."
    )


def _of_busy_program(view: View) -> tuple[str, str] | None:
    if not (program := busy_program(view)):
        return None
    return "healthy", (
        f"The workers wait at a pipe for `{program.command}`, which computes all the time, so more workers would gain "
        "nothing. If its input can be divided, start it once for each core."
    )


def _of_event_loop(loop: EventLoop) -> tuple[str, str]:
    waits = loop.pending_during(loop.idle)
    if waits >= OVERLAPPING:
        return "healthy", f"The event loop is free, and has about {counted(round(waits), 'wait')} under way at once."
    return "inconclusive", (
        f"The event loop waited {seconds(loop.held.sum())}, for one thing at a time. "
        "It is not known whether those waits could overlap."
    )


def _of_programs(view: View) -> tuple[str, str] | None:
    """With no workers, the job can still be parallel through the programs that it runs."""
    main = max(view.run.programs, key=lambda program: program.cpu_s, default=None)
    used = sum(program.cpu_s for program in view.run.programs) / view.wall_s
    if main is None or used < _MOSTLY:
        return None
    busy = f"kept {used:.1f} of {counted(view.cores, 'core')} busy"
    text = f"The work is done by other programs, mainly `{main.command}`, which {busy}."
    is_serial = sum(program.seconds for program in view.run.programs) < view.wall_s and used < 1 < view.cores
    if is_serial and main.runs > 1:
        text += f" Its {main.runs:,} runs came one after another. If they are independent, start them side by side."
    return "healthy", text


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
