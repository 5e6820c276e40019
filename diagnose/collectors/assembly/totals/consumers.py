"""The loops that take items from an engine, summed over their windows."""

from msgspec.structs import replace

from diagnose.collectors.assembly.totals.buckets import NamedBuckets
from diagnose.collectors.probe import wire
from diagnose.collectors.probe.accounting.consumers import COUNTS, TIMES
from diagnose.recording.model import Consumer
from diagnose.recording.place import Place

MAX_CONSUMERS = 500


class ConsumerTotals:
    def __init__(self) -> None:
        self._loops: dict[tuple[object, ...], tuple[Consumer, NamedBuckets[str]]] = {}

    def add(self, process: int, loops: list[wire.ConsumerWindow], start: float, end: float) -> None:
        for loop in loops:
            self._add(process, loop, start, end)

    def _add(self, process: int, loop: wire.ConsumerWindow, start: float, end: float) -> None:
        key = (process, loop.place, loop.made_at, loop.producers)
        if key not in self._loops:
            if len(self._loops) >= MAX_CONSUMERS:
                return
            place, made_at = (line and Place(*line) for line in (loop.place, loop.made_at))
            settings = loop.producers, loop.persistent, loop.prefetch, loop.batch_size, loop.collate, loop.is_stream
            self._loops[key] = Consumer(loop.api, process, place, made_at, *settings), NamedBuckets()
        # A wait or a step is counted when it ends, which may be many windows after it began.
        began = min(start, end - loop.growth.get("wait_s", 0.0) - loop.growth.get("work_s", 0.0))
        self._loops[key][1].add(began, end, {name: loop.growth.get(name, 0.0) for name in (*COUNTS, *TIMES)})

    def build(self, width: float) -> list[Consumer]:
        return [
            replace(
                consumer,
                over_time=totals.series(width),
                **{name: round(totals.total(name)) for name in COUNTS},
                **{name: totals.total(name) for name in TIMES},
            )
            for consumer, totals in self._loops.values()
        ]
