"""Advice for a graph whose data passes through the main process on its way from one worker to the next."""

from msgspec.structs import replace

from diagnose.analyzers.advice.advice import Advice
from diagnose.analyzers.attribution.view import View
from diagnose.analyzers.engines import advise
from diagnose.analyzers.remedy import Remedy
from diagnose.analyzers.source import call_at


def share_in_threads(view: View, remedy: Remedy) -> Advice | None:
    """Only where threads would win even if they took turns at the GIL."""
    if not view.engine.has_graph or view.engine.spans_hosts or view.uses_threads:
        return None
    if view.total("compute") * (1 - 1 / max(view.parallelism, 1)) > view.losses.seconds("bytes"):
        return None
    prose = (
        "With processes, each input and each result is copied to or from the main process, and here that takes longer "
        "than the work. Use threads, which share memory:"
    )
    if call := call_at(view.run, remedy.place, *view.engine.starters):
        return Advice(prose, [call.with_keyword("scheduler", '"threads"')])
    return Advice(advise(view.engine, prose, replace(remedy, action="more-threads", value=view.peak_lanes)))
