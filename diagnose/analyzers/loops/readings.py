"""A loop's readings as plain series, and what its time means for the job."""

from collections.abc import Iterable, Sequence
from pathlib import PurePath

from diagnose.analyzers.timeline.series import merged
from diagnose.analyzers.timeline.timeline import Timeline
from diagnose.recording.loops import Call, ExitTest, Loop, Number
from diagnose.recording.place import Place

Point = tuple[int, float]
"""An iteration, and a value there."""


def points(call: Call, values: Sequence[Number]) -> list[Point]:
    """One for each iteration at which the value was read."""
    pairs = zip(call.iterations, values, strict=False)
    return list({iteration: float(value) for iteration, value in pairs if value is not None}.items())


def iteration_at(call: Call, reading: int) -> int | None:
    return call.iterations[reading] if reading < len(call.iterations) else None


def iteration_cost(calls: Iterable[Call]) -> float | None:
    counted = [call for call in calls if call.iterations and call.times]
    iterations = sum(call.iterations[-1] - call.iterations[0] for call in counted)
    return sum(call.times[-1] - call.times[0] for call in counted) / iterations if iterations > 0 else None


def share_of_loop(loop: Loop, seconds: float) -> float:
    """`seconds` are those of calls that the recording kept, which may be a selection."""
    kept_s = sum(call.seconds for call in loop.calls)
    return min(seconds / kept_s, 1.0) if kept_s > 0 else 0.0


def wall_held(view: Timeline, seconds: float, lanes: int) -> float:
    """The wall time that `seconds` of work take, spread over those of `lanes` that lived at the same time."""
    at_once = view.peak_lanes if view.run.workers else view.cores
    return min(seconds / max(min(lanes, at_once), 1), view.wall_s)


def held_by_calls(view: Timeline, loop: Loop, seconds: float) -> float:
    """The wall time that `seconds` of the kept calls stand for."""
    return wall_held(view, share_of_loop(loop, seconds) * loop.seconds, loop.lanes)


def spans(calls: Iterable[Call]) -> list[tuple[float, float]]:
    return merged(((call.times[0], call.times[-1]) for call in calls if call.times), margin=0.1)


def user_line(view: Timeline, loop: Loop, line: int | None = None) -> Place:
    """In the user's own loop `line`, or its head; else the user's line that led to it."""
    if loop.place.user:
        return Place(loop.place.file, line or loop.place.line, loop.place.function, user=True)
    return loop.caller or view.submit_place(loop.task) or loop.place


def line_name(place: Place) -> str:
    return f"{_short_path(place)}:{place.line}"


def _short_path(place: Place) -> str:
    file = place.file.replace("\\", "/")
    return PurePath(file).name if place.user else file.rpartition("-packages/")[2]


def loop_name(loop: Loop) -> str:
    """Without an article: "loop in `fit` (train.py:12)"."""
    if loop.place.function == "<module>":
        return f"loop at {line_name(loop.place)}"
    return f"loop in `{loop.place.function}` ({line_name(loop.place)})"


def is_within(place: Place | None, loop: Loop) -> bool:
    return place is not None and place.file == loop.place.file and loop.place.line <= place.line <= loop.end_line


def package(loop: Loop) -> str:
    """Empty for the user's own loop."""
    return "" if loop.place.user else _short_path(loop.place).partition("/")[0]


def settling_tests(loop: Loop) -> list[ExitTest]:
    """Those that show by their form that the loop is meant to converge."""
    return [test for test in loop.tests if not test.exact]
