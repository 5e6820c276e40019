"""Runs a function under the real loop watcher, which samples at chosen iterations and not by the clock."""

import json
import threading
from collections.abc import Callable
from types import SimpleNamespace
from unittest import mock

from diagnose.analyzers.attribution.view import View
from diagnose.analyzers.diagnosis import Finding
from diagnose.analyzers.findings.failures import lossy_serialization
from diagnose.analyzers.findings.numerics import iteration_cap_hit, stalled_progress, subnormal_slowdown
from diagnose.collectors.assembly.decoding import decode
from diagnose.collectors.assembly.loops import LoopCollector
from diagnose.collectors.probe.inspection.places import Places
from diagnose.collectors.probe.inspection.snapshot import Snapshot
from diagnose.collectors.probe.loops import allowance, reader
from diagnose.collectors.probe.output.sinks import to_line
from diagnose.recording.loops import LoopFacts
from diagnose.recording.model import Job
from tests.support import made_up


def records_of(function: Callable[[Callable[..., None]], object], every: int = 9) -> list[dict]:
    return [json.loads(to_line(record)) for record in reader_after(function, every).drain()]


def reader_after(
    function: Callable[[Callable[..., None]], object],
    every: int = 9,
    after_tick: Callable[[reader.LoopReader], object] = id,
    is_waiting: bool = False,
    has_run: bool = True,
) -> reader.LoopReader:
    """`function` gets a `work` to call in its loop; each `every`-th call of it is sampled from another thread."""
    clock = SimpleNamespace(calls=0, now=0.0)
    turn, done, finished = threading.Lock(), threading.Lock(), []
    turn.acquire(), done.acquire()

    def work(seconds: float = 0.002) -> None:
        clock.calls += 1
        clock.now += seconds
        if clock.calls % every == 0:
            turn.release()
            done.acquire()

    def job() -> None:
        try:
            finished.append(function(work))
        finally:
            finished.append(None)
            turn.release()

    fake_time = SimpleNamespace(thread_time=lambda: 0.0)
    fake_time.perf_counter = fake_time.process_time = lambda: clock.now
    thread = threading.Thread(target=job, daemon=True)
    with (
        mock.patch.object(allowance, "time", fake_time),
        mock.patch.multiple(reader, time=fake_time, unix_time=lambda: clock.now),
    ):
        loops = reader.LoopReader(SimpleNamespace(places=Places(), task_name_of=lambda _: None))
        thread.start()
        while turn.acquire() and not finished:
            loops.sample(thread.ident, Snapshot().stack(thread.ident), every * 0.002, is_waiting, has_run)
            loops.end_tick()
            after_tick(loops)
            done.release()
    thread.join()
    assert len(finished) == 2, "the function raised"
    return loops


def facts_of(records: list[dict]) -> LoopFacts:
    collector = LoopCollector()
    for record in records:
        if decoded := decode(json.dumps(record, allow_nan=False).encode()):
            collector.feed(0, decoded, origin=0.0)
    return collector.build()


def findings_in(facts: LoopFacts, wall_s: float | None = None, workers: int = 0) -> list[Finding]:
    wall_s = wall_s or max((loop.seconds for loop in facts.loops), default=1.0)
    view = View(made_up.run(workers, loops=facts, job=Job(["python", "job.py"], wall_s)))
    modules = stalled_progress, lossy_serialization, iteration_cap_hit, subnormal_slowdown
    return [finding for module in modules for finding in module.find(view)]
