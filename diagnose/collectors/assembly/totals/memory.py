"""The memory and the garbage collections of one process."""

from collections import defaultdict

from msgspec.structs import astuple

from diagnose.collectors.assembly.totals.buckets import NamedBuckets
from diagnose.collectors.probe.wire import Collections, GcWindow, MemoryWindow
from diagnose.collectors.system.readings import SharingReading
from diagnose.recording.memory import Gc, GcLine, Holder, Memory
from diagnose.recording.place import Place

MAX_SURVEYS = 16
MAX_GC_LINES = 20


class GcTotals:
    def __init__(self) -> None:
        self._over_time: NamedBuckets[str] = NamedBuckets()
        self._lines: defaultdict[tuple[Place | None, bool], float] = defaultdict(float)
        self._threshold = 0
        self._is_timed = False
        self._was_unhooked = False

    def add(self, window: GcWindow, start: float, end: float) -> None:
        self._is_timed = True
        self._was_unhooked |= window.unhooked
        self._threshold = window.threshold or self._threshold
        explicit = window.explicit or Collections()
        for part in (window.automatic or Collections(), explicit):
            self._over_time.add(start, end, {"count": part.count, "seconds": part.seconds, "cpu_s": part.cpu_s})
        amounts = {"explicit_count": explicit.count, "explicit_cpu_s": explicit.cpu_s, "freed": window.freed}
        self._over_time.add(start, end, amounts)
        for line, is_explicit, seconds in window.lines:
            self._lines[line and Place(*line), is_explicit] += seconds

    def build(self, width: float) -> Gc | None:
        if not self._is_timed:
            return None
        total = self._over_time.total
        heaviest = sorted(self._lines.items(), key=lambda entry: -entry[1])[:MAX_GC_LINES]
        return Gc(
            count=round(total("count")),
            seconds=total("seconds"),
            cpu_s=total("cpu_s"),
            explicit_count=round(total("explicit_count")),
            explicit_cpu_s=total("explicit_cpu_s"),
            freed=round(total("freed")),
            lines=[GcLine(place, explicit, seconds) for (place, explicit), seconds in heaviest],
            threshold=self._threshold,
            is_partial=self._was_unhooked,
            over_time=self._over_time.series(width),
        )


class MemoryTotals:
    def __init__(self) -> None:
        self._task_peaks: dict[str, int] = {}
        self._levels: NamedBuckets[str] = NamedBuckets()
        self._inherited = 0
        self._surveys: list[list[Holder]] = []
        self._sharing: dict[str, float] = {}
        self._shared_until: float | None = None

    def add(self, window: MemoryWindow, start: float, end: float) -> None:
        self._levels.add(start, end, {"anonymous": window.anonymous * (end - start)})
        self._inherited = window.inherited
        for name, peak in window.task_peaks.items():
            self._task_peaks[name] = max(self._task_peaks.get(name, 0), peak)
        if window.holdings:
            if len(self._surveys) >= MAX_SURVEYS:
                del self._surveys[1::2]
            self._surveys.append([Holder(end, *astuple(holding)) for holding in window.holdings])

    def observe_sharing(self, reading: SharingReading, started: float, now: float) -> None:
        """A fork or an exit changes it at once. Between two readings the larger holds, so nothing counts twice."""
        levels = {
            "shared": reading.rss_bytes - reading.uss_bytes,
            "others_share": reading.rss_bytes - reading.pss_bytes,
        }
        since = started if self._shared_until is None else self._shared_until
        amounts = {name: max(level, self._sharing.get(name, 0)) * (now - since) for name, level in levels.items()}
        self._levels.add(since, now, amounts)
        self._sharing, self._shared_until = dict(levels), now

    def build(self, end: float, width: float) -> Memory:
        """The last reading of what is shared holds until the process's `end`."""
        levels = self._levels.series(width)
        for name, level in self._sharing.items():
            buckets = self._levels.buckets[name].copy()
            buckets.level(self._shared_until or 0.0, end, level)
            levels[name] = buckets.series(width)
        return Memory(
            levels, self._inherited, dict(self._task_peaks), [holder for survey in self._surveys for holder in survey]
        )
