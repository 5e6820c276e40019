"""Made-up runs and diagnoses. Each builder gives a sound default, and takes any field as a keyword."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from msgspec.structs import replace

from diagnose.analyzers.diagnosis import Account, Curve, Diagnosis, Finding, HotLine, Sizing, WhatIf
from diagnose.recording import model
from diagnose.recording.model import STATES, Ledger, Run, Series, Thread, Worker
from diagnose.recording.place import Place

WALL_S = 40.0
BUCKETS = 80
SUBMIT = Place("/job/train.py", 58, "fit", user=True)
TASK = Place("/job/train.py", 12, "score", user=True)
HOSTILE = "</script><img src=x onerror=alert(1)>[bold red]x[/]\x1b[31m\x1b]0;t\x07\u202e|a::b\r\n::error::c 名"


def series(values: Iterable[float], first: int = 0) -> Series:
    return Series(first, np.fromiter(values, "<f4").tobytes())


def ledger(start: float = 0.0, end: float = WALL_S, bucket_s: float = WALL_S / BUCKETS, **shares: float) -> Ledger:
    """States spread evenly over time. The shares sum to the number of threads."""
    edges = np.arange(int(start / bucket_s), int(np.ceil(end / bucket_s)) + 1) * bucket_s
    alive = np.diff(np.clip(edges, start, end))
    return Ledger(
        totals={state: shares.get(state, 0.0) * (end - start) for state in STATES},
        buckets={state: series(alive * share, int(start / bucket_s)) for state, share in shares.items()},
    )


def worker(
    name: str = "Worker-1", shares: dict[str, float] | None = None, start: float = 0, end: float = WALL_S, **fields: Any
) -> Worker:
    shares = shares or {"compute": 0.95, "queue_wait": 0.05}
    computing = shares.get("compute", 0.0) * (end - start)
    defaults = {"tasks": 30, "cpu_s": computing, "samples": [model.Sample(1, "compute", computing)]}
    return replace(Worker(name, 0, "multiprocessing", start, end, ledger(start, end, **shares)), **defaults | fields)


def thread(role: str = "main", shares: dict[str, float] | None = None, **fields: Any) -> Thread:
    shares = shares or {"compute": 0.05, "queue_wait": 0.95}
    samples = [model.Sample(0, state, share * WALL_S) for state, share in shares.items()]
    return replace(Thread(role, 0, role, 0.0, WALL_S, ledger(**shares), samples=samples), **fields)


def process(pid: int, role: str, name: str, start: float = 0.0, end: float = WALL_S) -> model.Process:
    bucket_s = WALL_S / BUCKETS
    count, first = round((end - start) / bucket_s), int(start / bucket_s)
    cpu, rss = series([0.9 * bucket_s] * count, first), series([2e8 * bucket_s] * count, first)
    usage = {"cpu_s": 0.9 * (end - start), "peak_rss_bytes": 200_000_000, "cpu": cpu, "rss": rss}
    return model.Process(pid, "here", role, name, start, end, probed=True, **usage)


def run(workers: int | Sequence[Worker] = 2, cores: float = 2, **fields: Any) -> Run:
    """A driver, and a process for each worker."""
    if isinstance(workers, int):
        workers = [worker(f"Worker-{number}") for number in range(1, workers + 1)]
    made = Run(
        job=model.Job(["python", "train.py"], WALL_S, exit_code=0, ended_by="exit", directory="/job"),
        bucket_s=WALL_S / BUCKETS,
        revision=model.REVISION,
        hosts=[model.Host("here", cores)],
        engines=sorted({each.engine for each in workers}),
        processes=[
            process(100, "driver", "driver"),
            *(process(100 + n, "worker", w.name, w.start, w.end) for n, w in enumerate(workers, 1)),
        ],
        workers=[replace(each, process=number) for number, each in enumerate(workers, 1)],
        threads=[thread()],
        frames=[SUBMIT, TASK],
        stacks=[[0], [0, 1]],
        sources={
            SUBMIT.file: {
                SUBMIT.line: model.SourceLine("    pool.map(partial(score, model), chunks)"),
                TASK.line: model.SourceLine("    return model.predict(chunk)"),
            }
        },
    )
    return replace(made, **fields)


def account(of: Run, lane: Worker | Thread) -> Account:
    owner = of.processes[lane.process]
    role = "worker" if isinstance(lane, Worker) else {"main": "driver"}.get(lane.role, lane.role)
    time_s = {state: lane.ledger.totals.get(state) for state in STATES}
    threads, tasks = getattr(lane, "threads", 1), getattr(lane, "tasks", None)
    lifetime_s = lane.end - lane.start
    return Account(
        lane.name, role, owner.host, owner.pid, threads, lifetime_s, time_s, tasks, lane.cpu_s, owner.peak_rss_bytes
    )


def finding(id: str = "communication-overhead", **fields: Any) -> Finding:
    defaults = {
        "title": id.replace("-", " ").capitalize(),
        "evidence": [
            "Workers spend 0.2 s on a task and wait 1.1 s for it to arrive.",
            "Each of 120 tasks carries the same 96 MB `Model`.",
        ],
        "advice": "Send it once:\nPool(initializer=keep, initargs=(model,))",
        "severity": "critical",
        "place": SUBMIT,
        "saving_s": 27.0,
    }
    return Finding(id, **defaults | fields)


def diagnosis(*findings: Finding, of: Run | None = None, **fields: Any) -> Diagnosis:
    of = of or run()
    verdict = next((each.id for each in findings if each.severity != "note"), "healthy")
    defaults = {
        "verdict": verdict,
        "summary": "The workers computed 95% of the time." if verdict == "healthy" else "",
        "cores": sum(host.cores for host in of.hosts),
        "efficiency": 0.95 if verdict == "healthy" else 0.23,
        "core_utilization": 0.48,
        "workers": [account(of, each) for each in of.workers],
        "others": [account(of, each) for each in of.threads],
    }
    return Diagnosis(run=of, findings=list(findings), **defaults | fields)


def full_diagnosis(text: str = "score") -> Diagnosis:
    """Every part of a report, with `text` wherever a job can put its own."""
    place = Place(f"/job/{text}.py", 7, text, user=True)
    shares = {"compute": 0.25, "serialize": 0.1, "transfer": 0.15, "queue_wait": 0.5}
    of = run(
        [worker(text, shares), worker("Worker-2", shares, end=30.0)],
        job=model.Job(["python", "train.py", text], WALL_S, exit_code=0, ended_by="exit", directory="/job"),
        threads=[thread(), thread("feeder", {"serialize": 0.7, "transfer": 0.3}, name=text)],
        frames=[SUBMIT, place],
        groups=[model.TaskGroup(text, 120, 20.0, 0.9, durations={-2: 110, 0: 10}, place=place)],
        tasks=[model.Task(0, n % 2, n, n + 0.5) for n in range(20)],
        payloads=[model.Payload("task", text, 120, 11_500_000_000, 96_000_000, 28.0, place, part=text)],
        events=[model.Event(30.0, "worker-lost", 1, {"reason": text})],
    )
    of.workers[0].gauges = {"spilled_bytes": series([5e7] * 20, first=40)}
    of.sources[place.file] = {7: model.SourceLine(f"run({text})")}
    curve = Curve(f"residual of {text}", [1 / n for n in range(1, 101)], threshold=1e-4, log_scale=True)
    return diagnosis(
        finding(
            evidence=[f"Each of 120 tasks carries the same 96 MB `{text}` – 120 × 96 MB."],
            advice=f"Send `{text}` once:\nPool(initializer=keep, initargs=({text},))",
            place=place,
            spans=[(10.0, 20.0)],
            chain=[f"`{text}` is large.", "Workers wait for it."],
        ),
        finding("iteration-cap-hit", severity="warning", saving_s=None, curves=[curve], spans=[(25.0, 35.0)]),
        finding("startup-overhead", severity="note", saving_s=None, place=None),
        of=of,
        hot_lines=[HotLine(place, 17.5, "compute")],
        what_if=[WhatIf(1, 50.0), WhatIf(2, 40.0), WhatIf(4, 38.0), WhatIf(8, 37.5)],
        replay_error=0.03,
        sizing=Sizing(2, "the driver's pickling", "Use processes.", ["Pool(2)"]),
        blind_spots=[f"{text} was not sampled."],
        own_cost=0.012,
    )
