"""Memory and the collector, on made-up recordings: 80 tasks on two workers in 40 seconds."""

import numpy as np
import pytest
from msgspec.structs import replace

from diagnose.analyzers.analyze import analyze
from diagnose.gate.judge import judge
from diagnose.gate.rules import Rules
from diagnose.recording import model
from diagnose.recording.memory import Gc, GcLine, Holder, Memory
from tests.support import made_up
from tests.support.made_up import BUCKETS, WALL_S
from tests.support.source import FILE, record_source
from tests.support.timelines import PREPARE, SUBMIT, back_to_back, gauge, timeline

MB = 1_000_000
BUCKET_S = WALL_S / BUCKETS
DONE = np.linspace(0, 1, BUCKETS)
CODE = """
    HISTORY = []  # history
    TABLE = read_all()  # table

    @lru_cache(maxsize={bound})  # cache
    def load(number):
        return read(number)

    def score(number):
        rows = load(number)  # task
        HISTORY.append(rows)  # append
        gc.collect()  # collect

    def main():
        futures = [executor.submit(score, number) for number in numbers]  # submit
        {use}
"""


def level(megabytes):
    return made_up.series(np.broadcast_to(megabytes, BUCKETS) * MB * BUCKET_S)


def job(bound=None, use="pass"):
    run = made_up.run(hosts=[model.Host("here", 2, memory_bytes=8_000 * MB)])
    places = record_source(run, CODE.format(bound=bound, use=use))
    run.frames = [places["submit"], places["task"]]
    run.groups = [model.TaskGroup("score", 80, 76.0, 0.95, 80, place=places["submit"])]
    run.tasks = [model.Task(0, n % 2, n // 2, n // 2 + 0.95) for n in range(80)]
    run.submissions = [model.Submission(places["submit"], "Executor.submit", 80, times=[0.0])]
    for process in run.processes:
        hold(process, 50)
    return run, places


def hold(process, megabytes, name=None, function="", item_kind="ndarray", **memory):
    """`name` holds all that is above 50 MB."""
    megabytes = np.broadcast_to(megabytes, BUCKETS)
    process.rss, process.peak_rss_bytes = level(megabytes), int(megabytes.max() * MB)
    process.memory = Memory({"anonymous": level(megabytes)}, **memory)
    for bucket in (20, 60) if name else ():
        size = int((megabytes[bucket] - 50) * MB)
        process.memory.holders.append(Holder(bucket * BUCKET_S, FILE, function, name, "list", item_kind, bucket, size))


def in_workers(megabytes, name=None, **how):
    run, places = job(**how)
    for process in run.processes[1:]:
        hold(process, megabytes, name)
    return run, places


def found(run, id="memory-growth"):
    return [finding for finding in analyze(run).findings if finding.id == id]


def test_a_leak_has_its_size_its_line_and_the_time_to_the_limit():
    noise = np.random.default_rng(0).uniform(0, 30, BUCKETS)
    run, places = in_workers(50 + 320 * DONE + noise, "HISTORY")
    run.hosts[0].memory_limit_bytes = 1_500 * MB

    [finding] = found(run)

    assert (finding.severity, finding.place) == ("warning", places["append"])
    assert finding.saving_bytes == pytest.approx(640 * MB, rel=0.1)
    assert "never reads it" in finding.advice
    assert "1.5 GB that its container or batch job allows" in finding.evidence[-1]


@pytest.mark.parametrize(
    "megabytes",
    [
        pytest.param(50 + 600 * np.minimum(DONE, 0.6), id="plateau"),
        pytest.param(50 + 400 * (1 - np.exp(-4 * DONE)), id="a cache that fills up"),
        pytest.param(50 + 400 * (DONE > 0.5), id="data loaded half way"),
        pytest.param(50 + 400 * (DONE * 4 % 1), id="chunks that are sent back"),
    ],
)
def test_what_does_not_rise_to_the_end_is_no_leak(megabytes):
    assert not found(in_workers(megabytes)[0])


def test_a_cache_is_a_leak_unless_its_bound_is_near():
    run, places = in_workers(50 + 160 * DONE, "load")

    [finding] = found(run)

    assert finding.place.line == places["cache"].line
    assert (finding.remedy.action, finding.remedy.value) == ("bound-cache", 4)
    assert not found(in_workers(50 + 160 * DONE, "load", bound=64)[0])


@pytest.mark.parametrize(
    ("use", "is_leak"),
    [
        ("load.cache_clear()", True),
        ("if mode == 'lean': load.cache_clear()", True),
        ("if n > 500: load.cache_clear()", False),
    ],
)
def test_a_removal_excuses_growth_only_if_it_waits_for_a_limit(use, is_leak):
    assert bool(found(in_workers(50 + 160 * DONE, "load", use=use)[0])) == is_leak


def test_results_that_an_engine_holds_are_no_leak():
    run, _ = in_workers(50 + 400 * DONE)
    assert found(run)
    for worker in run.workers:
        worker.gauges = {"managed_bytes": level(400 * DONE)}
    assert not found(run)


def test_tasks_that_get_larger_are_no_leak():
    run, _ = in_workers(50 + 400 * DONE)
    for task in run.tasks:
        task.end = task.start + 0.1 + task.start / 50
    assert not found(run)


@pytest.mark.parametrize(
    ("use", "is_fault"),
    [
        ("for future in as_completed(futures): total += future.result().sum()", True),
        ("return sum(future.result().sum() for future in futures)", True),
        ("return np.stack([future.result() for future in futures])", False),
        ("for future in futures: parts.append(future.result())", False),
        ("return futures", False),
    ],
)
def test_gathering_is_a_fault_only_if_the_results_are_not_needed_together(use, is_fault):
    run, places = job(use=use)
    hold(run.processes[0], 50 + 400 * DONE, "futures", "main", "Future")

    assert [finding.place for finding in found(run)] == [places["submit"]] * is_fault


def forked(still_shared):
    run, _ = job()
    hold(run.processes[0], 450, "HISTORY")
    for process in run.processes:
        hold(process, 450, inherited_bytes=450 * MB * (process.role == "worker"))
        process.memory.levels |= {"shared": level(still_shared), "others_share": level(still_shared * 2 / 3)}
    return run


def test_shared_pages_count_once_and_copied_pages_are_a_fault():
    sharing, copying = analyze(forked(450)), analyze(forked(450 - 400 * np.minimum(2 * DONE, 1)))

    assert sharing.peak_memory_bytes == pytest.approx(450 * MB, rel=0.01)
    assert sharing.verdict == "healthy"
    assert copying.verdict == "memory-growth"
    assert copying.findings[0].saving_bytes == pytest.approx(800 * MB, rel=0.01)


@pytest.mark.parametrize(("megabytes", "severity"), [(200, "note"), (900, "warning")])
def test_data_in_every_worker_is_a_warning_only_if_it_is_large(megabytes, severity):
    run, _ = in_workers(50 + megabytes, "HISTORY")
    for process in run.processes[1:]:
        del process.memory.holders[0]

    assert [(each.severity, each.saving_bytes) for each in found(run)] == [(severity, megabytes * MB)]


@pytest.mark.parametrize(("start_method", "is_found"), [("fork", False), ("spawn", True)])
def test_a_global_that_the_script_made_is_a_workers_own_only_without_a_fork(start_method, is_found):
    run, _ = in_workers(950, "TABLE")
    for process in run.processes[1:]:
        process.start_method = start_method
        del process.memory.holders[0]

    assert bool(found(run)) == is_found


def test_a_cache_on_a_method_is_suspected_where_no_variable_holds_the_leak():
    run, _ = in_workers(50 + 800 * DONE)
    code = "class Image:\n    @functools.cache\n    def mean(self):\n        return f(self.data)  # task"
    run.frames[1] = record_source(run, code)["task"]

    [finding] = found(run)

    assert (finding.place.line, finding.remedy.subject) == (3, "mean")
    assert "cached_property" in finding.advice


def collecting(process, seconds, place, explicit=False, freed=0):
    lines, over_time = [GcLine(place, explicit, seconds)], {"cpu_s": made_up.series([seconds / BUCKETS] * BUCKETS)}
    process.gc = Gc(40, seconds, seconds, 40 * explicit, seconds * explicit, freed, lines, over_time=over_time)


@pytest.mark.parametrize(
    ("line", "explicit", "action"),
    [("collect", True, "drop-collect"), ("task", True, "freeze-gc"), ("task", False, "raise-gc-threshold")],
)
def test_the_collector_in_workers_has_its_line_and_its_fix(line, explicit, action):
    run, places = job()
    for process in run.processes[1:]:
        collecting(process, 20.0, places[line], explicit)

    [finding] = found(run, "gc-overhead")

    assert (finding.is_alarm, finding.place, finding.remedy.action) == (True, places[line], action)
    assert 15 < finding.saving_s < 22


@pytest.mark.parametrize(("place", "is_told"), [(SUBMIT, False), (PREPARE, True)])
def test_collections_that_tiny_tasks_set_off_are_no_finding_of_their_own(place, is_told):
    lanes = [back_to_back(20_000, 0.0004, start=n / 2000, every=0.001) for n in range(2)]
    run = timeline(lanes, feeder=[(0, 20, {"serialize": 0.5, "compute": 0.5})])
    run.processes[0].gc = Gc(40, 14.0, 14.0, 0, 0.0, 0, [GcLine(place, False, 14.0)])
    run.processes[0].gc.over_time = {"cpu_s": gauge(run, 0.7)}

    ids = [finding.id for finding in analyze(run).findings]

    assert (ids[0], "gc-overhead" in ids) == ("scheduler-overhead", is_told)


def test_a_job_without_workers_is_not_told_of_tasks():
    run = made_up.run(workers=0)
    collecting(run.processes[0], 20.0, None)

    [finding] = found(run, "gc-overhead")

    assert "because the job makes so many objects" in finding.evidence[1]


def test_collections_that_hold_nobody_up_or_free_real_cycles_are_no_fault():
    run, places = job()
    collecting(run.processes[0], 20.0, places["submit"])
    assert not found(run, "gc-overhead")

    for process in run.processes[1:]:
        collecting(process, 20.0, places["task"], freed=200_000_000)
    assert not found(run, "gc-overhead")


def gate(before, after):
    return judge([analyze(after)], Rules(), [analyze(before)])


def test_a_gate_fails_on_a_new_leak_but_not_on_a_known_one():
    leaking, _ = in_workers(50 + 320 * DONE, "HISTORY")

    assert any(reason.startswith("New: memory-growth") for reason in gate(job()[0], leaking).reasons)
    assert gate(leaking, leaking).result == "passed"


def test_a_baseline_of_the_first_release_makes_no_finding_new():
    old = replace(job()[0], revision=1)
    old.processes = [replace(process, memory=None) for process in old.processes]

    result = gate(old, in_workers(50 + 320 * DONE, "HISTORY")[0])

    assert result.result == "passed"
    assert "could not see it" in " ".join(result.reasons)


def test_a_gate_fails_where_one_kind_of_task_needs_much_more():
    before, after = job()[0], job()[0]
    before.processes[1].memory.task_peaks = {"score": 100 * MB}
    after.processes[1].memory.task_peaks = {"score": 400 * MB}

    result = gate(before, after)

    assert result.result == "failed"
    assert "a worker that runs `score`: 100 MB → 400 MB" in " ".join(result.reasons)


@pytest.mark.parametrize(("default", "is_leak"), [("[]", True), ("None", False)])
def test_a_parameter_outlives_its_task_only_as_a_default(default, is_leak):
    run, _ = job()
    record_source(run, f"def score(number, seen={default}):\n    seen.append(load(number))  # append")
    for process in run.processes[1:]:
        hold(process, 50 + 400 * DONE, "seen", function="score")

    assert ["is made once, and all calls share it" in finding.advice for finding in found(run)] == [True] * is_leak
