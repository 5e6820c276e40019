"""Submissions and payloads of all processes, summed."""

from typing import Any, get_args, get_type_hints

from diagnose.collectors.probe import wire
from diagnose.recording.model import Payload, Submission
from diagnose.recording.place import Place

_KINDS = get_args(get_type_hints(Payload)["kind"])
_ENGINES_OWN = ["batch_execute_tasks"]


def _place(line: wire.Line | None) -> Place | None:
    return Place(*line) if line else None


class TrafficTotals:
    def __init__(self) -> None:
        self._submissions: dict[tuple[Any, ...], Submission] = {}
        self._payloads: dict[tuple[Any, ...], wire.PayloadSums] = {}
        self._task_sites: dict[str, Place] = {}

    def add(self, process: int, offset: float, sums: wire.TrafficSums) -> None:
        for entry in sums.submissions:
            key = (process, entry.place, entry.api, entry.starts_workers)
            times = self._submissions[key].times if key in self._submissions else []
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
                self._payloads[process, payload.place, payload.kind, payload.task, payload.label] = payload
        self._task_sites.update({name: Place(*line) for name, line in sums.task_sites.items() if line})

    def submissions(self) -> list[Submission]:
        return [entry for entry in self._submissions.values() if entry.names != _ENGINES_OWN]

    def place_of(self, task: str, first_seen: float) -> Place | None:
        """The line that submitted tasks of this name; failing that, the last to submit anything before they ran."""
        if task in self._task_sites:
            return self._task_sites[task]
        earlier = [
            (not entry.starts_workers, max(before), entry.place)
            for entry in self.submissions()
            if (before := [time for time in entry.times if time <= first_seen + 0.002])
        ]
        return max(earlier, key=lambda entry: entry[:2])[2] if earlier else None

    def payloads(self, workers: set[int], task_places: dict[str, Place | None]) -> list[Payload]:
        """`workers` holds the indexes of the workers' processes."""
        merged: dict[tuple[Any, ...], Payload] = {}
        for (process, *_), sums in sorted(self._payloads.items(), key=lambda item: -item[1].max_bytes):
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
                )
            payload = merged[key]
            payload.count += sums.count
            payload.total_bytes += sums.total_bytes
            payload.seconds += sums.seconds
            payload.repeats += max(sums.count - 1, 0) if sums.repeated else 0
        return sorted(merged.values(), key=lambda payload: (-payload.total_bytes, -payload.seconds))[:500]
