"""What can truly be said where child processes do the work through a library that has no hooks."""

from pathlib import PurePath

from diagnose.analyzers.attribution.view import View
from diagnose.analyzers.engines import package_of
from diagnose.analyzers.timeline.totals import Totals
from diagnose.analyzers.words import counted, percent

_BUSY = 0.7  # Processes that are this busy leave little to gain, whatever feeds them.


def judge_processes(view: View) -> tuple[str, str]:
    """The verdict and its reason."""
    ready = view.lanes - view.states["startup"] - view.states["cpu_wait"]
    busy = min(view.total("compute") / max(float(ready.clip(0, view.cores * view.widths).sum()), 1e-9), 1.0)
    text = f"{_children(view)} computed for {percent(busy)} of the time."
    if busy >= _BUSY:
        return "healthy", f"{text} Their tasks were not seen, but they hardly waited."
    return "inconclusive", f"{text} Their tasks were not seen, so it is not known whether they waited for work."


def unknown_engine(view: View) -> list[str]:
    """Its blind spot."""
    if view.engine.is_recognized:
        return []
    return [
        f"the tasks of {_children(view)}, and what they were sent: diagnose has no hooks for {_library(view)}. "
        "A wait for work counts as a wait on disk or network."
    ]


def _children(view: View) -> str:
    return counted(len(view.run.workers), "child process", "child processes")


def _library(view: View) -> str:
    """The package beneath which the children run the user's code; failing that, the file that they run."""
    names: Totals[str] = Totals()
    for sample in (sample for worker in view.run.workers for sample in worker.samples if sample.state != "startup"):
        stack = view.stack(sample.stack)
        own = [depth for depth, place in enumerate(stack) if place.user]
        packages = [package for place in stack[: own[-1] if own else None] if (package := package_of(place))]
        if packages:
            names[f"`{packages[0]}`"] += sample.seconds
        elif own:
            names[f"the way {PurePath(stack[own[0]].file).name} feeds them"] += sample.seconds
    return names.most_common(1)[0][0] if names else "the library that feeds them"
