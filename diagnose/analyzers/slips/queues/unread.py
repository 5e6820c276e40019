"""Workers that have done their work, and cannot end until what they put on a queue is read."""

import numpy as np

from diagnose.analyzers.attribution.view import View
from diagnose.analyzers.engines import is_engine_thread
from diagnose.analyzers.remedy import Remedy
from diagnose.analyzers.slips.slip import Slip
from diagnose.analyzers.source import call_at
from diagnose.analyzers.timeline.own_threads import awaited_threads
from diagnose.analyzers.timeline.series import Array
from diagnose.analyzers.timeline.stacks import seconds_by_line, short
from diagnose.analyzers.words import counted, seconds
from diagnose.recording.model import Payload, Thread

FLUSHING_QUEUE = "_finalize_join"
_LEAST_SHARE = 0.1  # Of the run. Every worker waits a moment for its last item to be read.
_AT_WORK = 0.7  # Of the wait. A reader that pauses for longer is not what holds the workers.


def left_unread(view: View) -> Slip | None:
    waits = (sample for worker in view.run.workers for sample in worker.samples if sample.state == "queue_wait")
    flushing = view.sum(each.when for each in waits if FLUSHING_QUEUE in (p.function for p in view.stack(each.stack)))
    both_idle = np.minimum(view.state_of(view.drivers, "queue_wait"), (view.widths - view.busy_lanes).clip(0))
    held = np.minimum(flushing, both_idle)
    sent = [each for each in view.run.payloads if each.kind == "message" and each.from_worker and each.place]
    if not sent or held.sum() < _LEAST_SHARE * view.wall_s:
        return None
    for thread in view.threads_in("driver"):
        at_work = view.state_of([thread], "compute", "io")
        is_reader = thread.role == "other" and not is_engine_thread(thread.name)
        if is_reader and np.minimum(at_work, held).sum() > _AT_WORK * held.sum():
            return _slow_reader(view, thread, max(sent, key=lambda each: each.count), np.minimum(at_work, both_idle))
    return _joined_before_reading(view, held)


def _slow_reader(view: View, reader: Thread, sent: Payload, lost: Array) -> Slip | None:
    if reader in awaited_threads(view) or not sent.place:  # Its work is then the main process's.
        return None
    spent_s = float(view.state_of([reader], "compute", "io").sum())
    evidence = (
        f"The workers put {counted(sent.count, f'`{sent.type_name}` item')} on a queue, at {short(sent.place)}. One "
        f"thread of the main process reads them, and takes {seconds(spent_s / sent.count)} for each. The job waited "
        f"{seconds(lost.sum())} for it after the work was done."
    )
    lines = seconds_by_line(view, [reader], "compute", "io").most_common(1)
    is_log = sent.type_name == "LogRecord"
    advice = "Log less often, such as once for each task, or raise the workers' log level."
    if not is_log:
        advice = "Let the reader collect many items and handle them at once, or do its slow step in the workers."
    elif lines:
        advice += f" Or let the handler at {short(lines[0][0])} collect many records, and pass them on at once."
    place = lines[0][0] if lines and not is_log else sent.place
    title = f"The job waits for its {'log' if is_log else 'queue'} to be read"
    return Slip(lost, Remedy("lighten-reader", "rounds", place), title, [evidence], advice)


def _joined_before_reading(view: View, lost: Array) -> Slip | None:
    """With no timeout, this is a hang."""
    lines = seconds_by_line(view, view.drivers, "queue_wait").most_common(1)
    call = call_at(view.run, lines[0][0], "join") if lines else None
    if not (call and call.argument("timeout", 0)):
        return None
    evidence = (
        f"The workers had done their work, but nobody read their results. So `{call.callee}` ran into its timeout, "
        f"which took {seconds(lost.sum())} in all."
    )
    advice = "Empty the result queue before you `join`: a process cannot end while its results are unread."
    remedy = Remedy("drain-before-join", "rounds", lines[0][0], saves_s=float(lost.sum()))
    return Slip(lost, remedy, "The main process waits for workers that cannot end", [evidence], advice)
