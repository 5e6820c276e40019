"""A helper function that hands out work for several steps is no step itself. The lines that call it are."""

from collections import Counter, defaultdict

import numpy as np

from diagnose.analyzers.timeline.series import Array
from diagnose.analyzers.timeline.stages.driver_lines import line_of
from diagnose.analyzers.timeline.timeline import Timeline
from diagnose.recording.model import Sample
from diagnose.recording.place import Place

Path = tuple[Place, ...]
"""The user's lines in a stack, outermost first."""

_SEEN_SHARE = 0.02  # Of the run. A shorter call may fall between two samples.


class Callers:
    def __init__(self, view: Timeline, calls: list[Place]) -> None:
        self._view = view
        by_path: defaultdict[Path, list[Sample]] = defaultdict(list)
        for sample in (sample for thread in view.drivers for sample in thread.samples):
            by_path[tuple(place for place in view.stack(sample.stack) if place.user)].append(sample)
        self._ways = {line_of(call): self._ways_to(call, by_path) for call in calls}
        self._uses = Counter(place for ways in self._ways.values() for way in ways for place in set(way))

    def of(self, call: Place, times: list[float]) -> list[Place]:
        """For each time that `call` ran, the line that stands for it: its own, unless several steps share it."""
        ways, unchanged = self._ways[line_of(call)], [call] * len(times)
        callers = [next((place for place in reversed(way) if self._uses[place] == 1), None) for way in ways]
        if len(callers) < 2 or None in callers:
            return unchanged
        starts, ends = np.array(times), np.array([*times[1:], self._view.wall_s])
        leaders = np.argmax([self._view.between(seconds, starts, ends) for seconds in ways.values()], axis=0)
        if len(set(leaders)) < len(callers):
            return unchanged  # They take turns faster than samples can tell.
        return [callers[leader] or call for leader in leaders]

    def _ways_to(self, call: Place, by_path: dict[Path, list[Sample]]) -> dict[Path, Array]:
        """The driver's time in the function of `call`, by the lines that led there."""
        # A comprehension has a frame of its own, inside that of its function.
        on_line = (place for path in by_path for place in path if line_of(place) == line_of(call))
        function = call.file, next(on_line, call).function
        by_way: defaultdict[Path, list[Sample]] = defaultdict(list)
        for path, samples in by_path.items():
            functions = [(place.file, place.function) for place in path]
            if function in functions:
                by_way[path[: functions.index(function)]] += samples
        seconds = {way: self._view.sum(sample.when for sample in samples) for way, samples in by_way.items()}
        return {way: each for way, each in seconds.items() if each.sum() > _SEEN_SHARE * self._view.wall_s}
