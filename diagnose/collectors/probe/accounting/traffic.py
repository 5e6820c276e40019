"""What the job hands out and sends: submissions by line, and payloads by line, kind and type."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterable
from time import perf_counter

from ..inspection.places import Places
from ..inspection.sizes import describe, type_name
from ..wire import Line, PayloadSums, Subject, SubmissionSums, TrafficSums

Site = tuple[Line | None, bool]
"""A line, and whether a library made the call on its behalf."""
Label = tuple[Site, str, str | None]
"""The line, kind and task of a message."""
Observer = Callable[[object, str | None, Line | None], None]
"""Is shown a message, with its task and line."""

LARGE_BYTES = 16_000
OBSERVED_MESSAGES = 3
_OBSERVED_OF_TYPE = 8  # Later values of the type are observed at each power of two.
MAX_ENTRIES = 2_000
MAX_TIMES = 2_000
_MUCH_BYTES, _MANY_ROUND_TRIPS = 1_000_000, 50  # Either takes far longer than to send the totals.
_TOTAL_PER_UNTOLD = 100  # So a long job sends them ever more rarely, and loses at most 1%.
NOWHERE: Site = (None, False)


def _is_users(site: Site) -> bool:
    return site[0] is not None and site[0][3]


def _is_much_untold(total: int, told: int, least: int) -> bool:
    return total - told >= least and (total - told) * _TOTAL_PER_UNTOLD >= total


class Submission:
    __slots__ = ("calls", "names", "seconds", "tasks", "times", "times_left")

    def __init__(self) -> None:
        self.calls = self.tasks = 0
        self.seconds = 0.0
        self.names: set[str] = set()
        self.times: list[float] = []
        self.times_left = MAX_TIMES


class Flow:
    """Messages of one kind. Hooks on a hot path keep one and add to it directly."""

    __slots__ = ("bytes", "count", "facts", "largest", "looked_size", "looks", "repeats", "seconds", "subject")

    def __init__(self, name: str) -> None:
        self.count = self.bytes = self.largest = self.looked_size = self.repeats = self.looks = self.subject = 0
        self.seconds = 0.0
        self.facts = Subject(name)


class Traffic:
    def __init__(self, places: Places, observe: Observer) -> None:
        self._places = places
        self._observe = observe
        self._submissions: dict[tuple[Site, str, bool], Submission] = {}
        self._flows: dict[tuple[Site, str, str | None, str], Flow] = {}
        self._sent: dict[object, tuple[int, int]] = {}
        self._pickled_by_type: dict[int, int] = {}
        self.last_site = NOWHERE
        self.round_trips = self._told_round_trips = 0
        self.executor_size = 0
        self.uses_loop_executor = False
        """The job gives tasks to an event loop's own threads, which otherwise only do chores."""
        self.task_sites: dict[str, Site] = {}
        self.queued: dict[int, Label] = {}
        """Of each object on a queue, by its id, until a feeder thread pickles it."""

    def caller(self) -> Site:
        return self._places.site(sys._getframe(2))

    def submitted(self, site: Site, api: str, names: Iterable[str], tasks: int, starts: bool = False) -> Submission:
        entry = self._submissions.get((site, api, starts))
        if entry is None:
            entry = Submission()
            if len(self._submissions) < MAX_ENTRIES:
                self._submissions[site, api, starts] = entry
        entry.calls += 1
        entry.tasks += tasks
        if entry.times_left:
            entry.times_left -= 1
            entry.times.append(round(perf_counter(), 5))
        # A library's own threads submit chores meanwhile, which are not where the job's tasks come from.
        if not starts and (_is_users(site) or not _is_users(self.last_site)):
            self.last_site = site
        self.name_tasks(names, site, entry)
        return entry

    def name_tasks(self, names: Iterable[str], site: Site, entry: Submission | None = None) -> None:
        for name in names:
            if len(self.task_sites) < MAX_ENTRIES:
                self.task_sites[name] = site
            if entry is not None and len(entry.names) < 20:
                entry.names.add(name)

    def flow(self, site: Site, kind: str, task: str | None, name: str) -> Flow:
        flow = self._flows.get((site, kind, task, name))
        if flow is None:
            flow = Flow(name)
            if len(self._flows) < MAX_ENTRIES:
                self._flows[site, kind, task, name] = flow
        return flow

    def sent(self, site: Site, kind: str, task: str | None, message: object, size: int, seconds: float) -> Flow:
        large = size >= LARGE_BYTES
        flow = self.flow(site, kind, task, "" if large else "arguments" if kind == "task" else type_name(message))
        flow.count += 1
        flow.bytes += size
        flow.seconds += seconds
        is_compared = flow.looks < 4 or size > 2 * flow.largest
        if large and (is_compared or size > 2 * flow.looked_size):  # It may also grow bit by bit.
            subject, facts = describe(message, size)
            flow.looks += is_compared
            flow.repeats += is_compared and subject == flow.subject and abs(size - flow.largest) < 0.02 * size
            flow.subject, flow.looked_size = subject, max(size, flow.looked_size)
            if size >= flow.largest:
                flow.facts = facts
        if size > flow.largest:
            flow.largest = size
        if flow.count <= OBSERVED_MESSAGES and kind != "startup":
            self._observe(message, task, site[0])
        return flow

    def note_pickled(self, value: object) -> None:
        """For an engine that pickles each value by itself, outside any flow."""
        kind = id(type(value))
        count = self._pickled_by_type[kind] = self._pickled_by_type.get(kind, 0) + 1
        if count <= _OBSERVED_OF_TYPE or count & (count - 1) == 0:
            self._observe(value, None, None)

    def has_entries(self) -> bool:
        return bool(self._submissions or self._flows)

    def has_much_untold(self, results: Flow) -> bool:
        """Whether the totals would be far off if the process were killed now."""
        if _is_much_untold(self.round_trips, self._told_round_trips, _MANY_ROUND_TRIPS):
            return True
        _, told_bytes = self._sent.get(results, (0, 0))
        return _is_much_untold(results.bytes, told_bytes, _MUCH_BYTES)

    def add_to(self, sums: TrafficSums) -> TrafficSums:
        """Entries that changed, as totals so far."""
        self._told_round_trips = self.round_trips
        sums.submissions, sums.payloads = [], []
        for (site, api, starts), entry in list(self._submissions.items()):
            if self._changed(entry, entry.calls, int(entry.seconds * 100) + len(entry.names)):
                times, entry.times = entry.times, []
                totals = entry.calls, entry.tasks, entry.seconds
                sums.submissions.append(SubmissionSums(site[0], api, starts, *totals, [*entry.names], times))
        for (site, kind, task, name), flow in list(self._flows.items()):
            if self._changed(flow, flow.count, flow.bytes):
                repeated = flow.looks > 1 and flow.repeats >= (flow.looks - 1) * 0.6
                amounts = flow.count, flow.bytes, flow.largest, flow.seconds
                sums.payloads.append(PayloadSums(site[0], site[1], kind, task, name, *amounts, repeated, flow.facts))
        sites = list(self.task_sites.items())
        sums.task_sites = {name: site[0] for name, site in sites if self._changed(name, id(site[0]), 0)}
        return sums

    def add_totals_to(self, sums: TrafficSums) -> None:
        """All entries. Right after a window, the next one misses nothing for it."""
        sent, self._sent = self._sent, {}
        try:
            self.add_to(sums)
        finally:
            self._sent = sent

    def _changed(self, entry: object, *marks: int) -> bool:
        changed = self._sent.get(entry) != marks
        self._sent[entry] = marks  # type: ignore[assignment]
        return changed
