"""A batch queue, a time limit and a slow link, in made-up runs. tests/places has the real ones."""

import pytest
from msgspec.structs import replace

from diagnose.analyzers.analyze import analyze
from diagnose.analyzers.attribution.causes.links import slow_link
from diagnose.analyzers.attribution.view import View
from diagnose.analyzers.diagnosis import Stage
from diagnose.analyzers.timeline.stages.stage_run import stage_run
from diagnose.collectors.launch import time_limit
from diagnose.recording.model import Event, Host, Payload, Task, TaskGroup
from diagnose.reports.text import ending
from tests.support import made_up
from tests.support.made_up import BUCKETS, SUBMIT, WALL_S

BUCKET_S = WALL_S / BUCKETS


def level(value, until=WALL_S):
    return made_up.series([value * BUCKET_S] * round(until / BUCKET_S))


def cluster(*shares, start=0.0, **fields):
    workers = [
        made_up.worker(f"w{n}", each, start, engine="distributed", address=f"tcp://node{n}:1")
        for n, each in enumerate(shares)
    ]
    tasks = [Task(0, n, at, at + 1) for at in range(int(start), int(WALL_S)) for n in range(len(shares))]
    group = TaskGroup("score", len(tasks), len(tasks), 1.0, place=SUBMIT)
    return made_up.run(workers, tasks=tasks, groups=[group], **fields)


def alarms(run):
    return [finding for finding in analyze(run).findings if finding.is_alarm]


def queued(until, **fields):
    gauges = {"batch_jobs": level(2), "pending_jobs": level(2, until)}
    events = [Event(0.5, "batch-request", facts={"walltime": "48:00:00", "command": "bsub"})]
    return cluster(None, None, start=until, gauges=gauges, events=events, **fields)


def test_the_wait_for_workers_is_charged_to_the_queue():
    [finding] = alarms(queued(20))
    assert (finding.id, finding.lost_s) == ("batch-queue-wait", pytest.approx(20, abs=1.5))
    assert "`walltime=48:00:00`" in finding.advice and finding.advice.endswith("\nbjobs -p")


def test_the_usual_start_of_a_batch_job_is_no_fault():
    assert analyze(queued(3)).verdict == "healthy"


def test_a_script_that_computes_meanwhile_loses_nothing_to_the_queue():
    run = queued(20, threads=[made_up.thread(shares={"compute": 1.0})])
    assert "batch-queue-wait" not in [finding.id for finding in analyze(run).findings]


@pytest.mark.parametrize(("backlog", "found"), [(50, ["batch-queue-wait"]), (0, [])])
def test_jobs_that_never_start_matter_only_if_there_is_work_for_them(backlog, found):
    gauges = {"batch_jobs": level(8), "pending_jobs": level(6), "queued": level(backlog)}
    assert [finding.id for finding in alarms(cluster(None, None, gauges=gauges))] == found


def crossing(*rates, packing_s=0.0):
    """node1 waits for data from node0, which has little else to do. A second rate is that of the way back."""
    run = cluster({"compute": 0.1, "queue_wait": 0.9}, {"compute": 0.1, "transfer": 0.9})
    run.hosts = [Host("node0", 1), Host("node1", 1)]
    for n, worker in enumerate(run.workers):
        run.processes[worker.process].host, worker.background_s = f"node{n}", {"serialize": packing_s}
    run.payloads = [Payload("peer", "ndarray", 40, 160_000_000, 4_000_000, 0.1, SUBMIT)]
    for n, rate in enumerate(rates):
        facts = {"peer": f"tcp://node{n}:1", "address": f"tcp://node{1 - n}:1", "bytes": 4_000_000}
        run.events += [Event(at, "transfer", 1 - n, {**facts, "seconds": 4e6 / rate}) for at in range(1, 40)]
    return run


def test_a_slow_link_is_named_and_starves_nobody():
    [finding] = alarms(crossing(4.5e6))
    assert finding.id == "communication-overhead"
    assert finding.evidence[0] == "The network from node0 to node1 is slow: it carried 4.5 MB a second."
    assert "--interface" in finding.advice


def test_a_stage_knows_of_a_slow_link_that_was_told_after_its_end():
    run = crossing(4.5e6)
    run.events = [replace(event, time=WALL_S - 1) for event in run.events]
    first_half = stage_run(View(run), [Stage("parallel", [(0.0, WALL_S / 2)])])
    assert slow_link(View(first_half)).sender == "node0"


def test_one_slow_link_among_fast_ones_is_to_be_checked():
    assert alarms(crossing(4.5e6, 9e8))[0].advice.startswith("Have the link from node0 to node1 checked")


@pytest.mark.parametrize("run", [crossing(9e8), crossing(4.5e6, packing_s=15)], ids=["fast", "slow to pack"])
def test_a_link_is_not_blamed_for_what_it_did_not_do(run):
    assert "network" not in " ".join(alarms(run)[0].evidence)


@pytest.mark.parametrize(("status", "is_told"), [(None, True), (143, True), (0, False)])
def test_the_time_limit_is_told_unless_the_job_finished_all_the_same(status, is_told):
    run = made_up.run(events=[Event(37.0, "time-limit", facts={"seconds": 7200})])
    run.job = replace(run.job, exit_code=status)
    assert ("time limit of 2.0 h" in (ending(run) or "")) == is_told


@pytest.mark.jobs
@pytest.mark.parametrize(
    ("rows", "seconds"),
    [("7 1:00 0:58", 60), ("8 5:00 5:00\n7 2-03:00:00 1:00:00", 183_600), ("7 UNLIMITED UNLIMITED", None), ("", None)],
)
def test_the_limit_is_read_as_squeue_writes_it(tmp_path, monkeypatch, rows, seconds):
    (tmp_path / "squeue").write_text(f"#!/bin/sh\necho '{rows}'")
    (tmp_path / "squeue").chmod(0o700)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("SLURM_JOB_ID", "7")
    limit = time_limit.ask_slurm()
    assert (limit and limit.seconds) == seconds
