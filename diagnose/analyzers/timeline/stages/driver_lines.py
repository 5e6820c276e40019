"""Which step of the script the driver was at, bucket by bucket."""

from collections import defaultdict
from collections.abc import Set
from itertools import groupby
from typing import Literal

import numpy as np

from diagnose.analyzers.timeline.series import Array, Span
from diagnose.analyzers.timeline.stacks import own_line
from diagnose.analyzers.timeline.timeline import Timeline
from diagnose.analyzers.timeline.totals import Totals
from diagnose.recording.model import Series
from diagnose.recording.place import Place

Step = Place | Literal["startup"] | None
"""None where no line of the user's was seen."""
Line = tuple[str, int]

_WRAPPER_SHARE = 0.95  # A line that holds this much, such as the call of `main()`, is the script and no step of it.


def line_of(place: Place) -> Line:
    return place.file, place.line


class DriverLines:
    def __init__(self, view: Timeline, call_lines: Set[Line]) -> None:
        self._view = view
        samples = [sample for thread in view.drivers for sample in thread.samples if sample.state != "startup"]
        paths = {sample.stack: [place for place in view.stack(sample.stack) if place.user] for sample in samples}
        held = Totals.of((place, sample.seconds) for sample in samples for place in set(paths[sample.stack]))
        in_script_s = sum(sample.seconds for sample in samples if paths[sample.stack])
        wrappers = {place for place, seconds in held.items() if seconds > _WRAPPER_SHARE * in_script_s}
        for path in paths.values():
            if path and line_of(path[-1]) in call_lines:
                wrappers.update(path[:-1])
        by_step: defaultdict[Step, list[Series | None]] = defaultdict(list)
        by_call: defaultdict[Line, list[Series | None]] = defaultdict(list)
        for sample in samples:
            path = paths[sample.stack]
            depth = next((depth for depth, place in enumerate(path) if place not in wrappers), len(path))
            by_step[own_line(path[: depth + 1])].append(sample.when)
            if path and line_of(path[-1]) in call_lines and sample.state != "queue_wait":
                by_call[line_of(path[-1])].append(sample.when)
        self._steps = {step: view.sum(series) for step, series in by_step.items()}
        self._steps["startup"] = view.state_of(view.drivers, "startup") + view.without_driver
        self._waiting = view.state_of(view.drivers, "queue_wait", "serialize", "transfer")
        self._in_calls = {line: view.sum(series) for line, series in by_call.items()}

    def in_call(self, place: Place, gap: Span) -> float:
        """Seconds that a call took the driver although no task ran: to build its graph, or to take in its results."""
        seconds = self._in_calls.get(line_of(place))
        return 0.0 if seconds is None else float(self._view.between(seconds, *gap))

    def is_waiting(self, gap: Span) -> bool:
        """Whether the driver mostly waits for results, or takes them in."""
        return bool(self._view.between(self._waiting, *gap) > (gap[1] - gap[0]) / 2)

    def steps(self, gap: Span) -> list[tuple[Step, Span]]:
        """The stretches of `gap` in which one step holds the most of each bucket."""
        view, (start, end) = self._view, gap
        buckets = np.flatnonzero(view.alive(start, end))
        candidates = [None, *self._steps]
        seconds: Array = np.array([np.zeros(len(buckets)), *(each[buckets] for each in self._steps.values())])
        leaders = zip(seconds.argmax(axis=0).tolist(), buckets.tolist(), strict=True)
        found: list[tuple[Step, Span]] = []
        for leader, row in groupby(leaders, key=lambda pair: pair[0]):
            *_, (_, last) = row
            found.append((candidates[leader], (start, min(float(view.edges[last + 1]), end))))
            start = found[-1][1][1]
        return found
