"""Submissions and payloads of all processes, summed."""

from collections import defaultdict
from collections.abc import Container
from typing import Any, get_args, get_type_hints

from msgspec.structs import replace

from diagnose.collectors.assembly.totals.buckets import NamedBuckets
from diagnose.collectors.probe import wire
from diagnose.recording.model import Payload, Submission
from diagnose.recording.place import Place

_KINDS = (*get_args(get_type_hints(Payload)["kind"]), wire.DELIVERED)
_ENGINES_OWN = ["batch_execute_tasks"]
_MULTIPLIED = 3  # Times the bytes that were submitted. Tasks that run again explain less.
MAX_PAYLOADS = 500


def _place(line: wire.Line | None) -> Place | None:
    return Place(*line) if line else None


def _growth(now: object, before: object, *fields: str) -> dict[str, float]:
    """The probe sends totals so far."""
    return {name: (getattr(now, name) or 0) - (getattr(before, name, 0) or 0) for name in fields}


def _flow(sums: wire.PayloadSums) -> tuple[Any, ...]:
    """Processes that send the same share one series, so that memory does not grow with their number."""
    return sums.place, sums.kind, sums.task, sums.label


def _counted_once(payloads: list[Payload]) -> list[Payload]:
    """A cluster's tasks are seen as they are submitted, and as they arrive. If they grew, they share a value."""
    arrived = [each for each in payloads if str(each.kind) == wire.DELIVERED]
    kept = [each for each in payloads if str(each.kind) != wire.DELIVERED]
    graphs = [each for each in kept if each.kind == "task"]
    for tasks in arrived:
        own = [each for each in graphs if each.place == tasks.place]
        if tasks.total_bytes > _MULTIPLIED * sum(each.total_bytes for each in own or graphs):
            repeats = tasks.count - 1 if own else 0
            kept = [each for each in kept if each not in own]
            kept.append(replace(tasks, kind="task", from_worker=False, repeats=repeats))
    return kept


def _may_start_target(entry: Submission) -> bool:
    return entry.api == "Process" or not (entry.names or entry.starts_workers)


class TrafficTotals:
    def __init__(self) -> None:
        self._submissions: dict[tuple[Any, ...], Submission] = {}
        self._payloads: dict[tuple[Any, ...], wire.PayloadSums] = {}
        self._task_sites: dict[str, Place] = {}
        self._over_time: defaultdict[tuple[Any, ...], NamedBuckets[str]] = defaultdict(NamedBuckets)

    def add(self, process: int, offset: float, sums: wire.TrafficSums, start: float, end: float) -> None:
        for entry in sums.submissions:
            key = (process, entry.place, entry.api, entry.starts_workers)
            before = self._submissions.get(key)
            self._add_growth(key, _growth(entry, before, "calls", "tasks", "seconds"), start, end)
            times = before.times if before else []
            times += [max(time + offset, 0.0) for time in entry.new_times]
            self._submissions[key] = Submission(
                place=_place(entry.place),
                api=entry.api,
                calls=entry.calls,
                seconds=entry.seconds,
                tasks=entry.tasks or None,
                names=sorted(entry.names),
                times=times,
                process=process,
                starts_workers=entry.starts_workers,
            )
        for payload in sums.payloads:
            if payload.kind in _KINDS:
                flow = _flow(payload)
                growth = _growth(payload, self._payloads.get((process, flow)), "count", "total_bytes", "seconds")
                self._add_growth(flow, growth, start, end)
                self._payloads[process, flow] = payload
        self._task_sites.update({name: Place(*line) for name, line in sums.task_sites.items() if line})

    def _add_growth(self, key: tuple[Any, ...], growth: dict[str, float], start: float, end: float) -> None:
        # A call's seconds are counted when it returns, which may be many windows after it began.
        seconds = growth.pop("seconds")
        self._over_time[key].add(min(start, end - seconds), end, {"seconds": seconds})
        self._over_time[key].add(start, end, growth)

    def submissions(self, width: float) -> list[Submission]:
        return [
            replace(entry, over_time=self._over_time[key].series(width))
            for key, entry in self._submissions.items()
            if entry.names != _ENGINES_OWN
        ]

    def place_of(self, task: str, first_seen: float, targets: Container[str | None] = ()) -> Place | None:
        """The line that submitted tasks of this name; failing that, the last to submit anything before they ran.

        `targets` are run by processes of their own, and not by a pool that the job uses at the same moment.
        """
        if task in self._task_sites:
            return self._task_sites[task]
        earlier = [
            (not entry.starts_workers, max(before), entry.place)
            for entry in self._submissions.values()
            if entry.names != _ENGINES_OWN and (task not in targets or _may_start_target(entry))
            if (before := [time for time in entry.times if time <= first_seen + 0.002])
        ]
        return max(earlier, key=lambda entry: entry[:2])[2] if earlier else None

    def payloads(self, workers: set[int], task_places: dict[str, Place | None], width: float) -> list[Payload]:
        """`workers` holds the indexes of the workers' processes."""
        merged: dict[tuple[Any, ...], Payload] = {}
        for (process, flow), sums in sorted(self._payloads.items(), key=lambda item: -item[1].max_bytes):
            subject, from_worker = sums.subject, process in workers or sums.kind in ("result", "peer")
            key = (sums.place, sums.kind, sums.task, subject.type, from_worker)
            if key not in merged:
                merged[key] = Payload(
                    kind=sums.kind,  # type: ignore[arg-type]
                    type_name=subject.type,
                    count=0,
                    total_bytes=0,
                    max_bytes=sums.max_bytes,
                    place=_place(sums.place) or task_places.get(sums.task or ""),
                    task=sums.task,
                    from_worker=from_worker,
                    by_library=sums.by_library,
                    shape=subject.shape,
                    part=subject.part,
                    part_type=subject.part_type,
                    part_shape=subject.part_shape,
                    part_bytes=subject.part_bytes,
                    over_time=self._over_time[flow].series(width),
                )
            payload = merged[key]
            payload.count += sums.count
            payload.total_bytes += sums.total_bytes
            payload.seconds += sums.seconds
            payload.repeats += max(sums.count - 1, 0) if sums.repeated else 0
        payloads = _counted_once(list(merged.values()))
        return sorted(payloads, key=lambda payload: (-payload.total_bytes, -payload.seconds))[:MAX_PAYLOADS]
