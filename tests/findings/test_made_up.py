"""Causes, savings and scaling on made-up runs, whose true answers are known."""

import pytest

from diagnose.analyzers.analyze import analyze
from diagnose.analyzers.attribution.startup import repeated_startup
from diagnose.analyzers.attribution.view import View
from diagnose.analyzers.own_cost import own_cost
from diagnose.analyzers.remedy import Remedy
from diagnose.recording.loops import Loss
from diagnose.recording.model import Event, Job, Payload, Process, Sample, Submission
from diagnose.recording.place import Place
from tests.support.made_up import ledger
from tests.support.source import record_source
from tests.support.timelines import IN_TASK, PREPARE, SUBMIT, back_to_back, gauge, timeline

FULL = [back_to_back(40, 1.0) for _ in range(4)]
HALF_IDLE = [back_to_back(20, 1.0, start=n / 2, every=2.0) for n in range(4)]
ONE_AT_A_TIME = [back_to_back(10, 1.0, start=n, every=4.0) for n in range(4)]


def top(run):
    finding = analyze(run).findings[0]
    return finding.id, finding.place, finding.saving_s


def about(seconds):
    return pytest.approx(seconds, rel=0.15)


def test_full_workers_are_healthy_and_scale_until_each_has_one_task():
    diagnosis = analyze(timeline(FULL))

    assert (diagnosis.verdict, diagnosis.findings, diagnosis.efficiency) == ("healthy", [], pytest.approx(1))
    assert diagnosis.replay_error < 0.01
    walls = {point.workers: point.wall_s for point in diagnosis.what_if}
    assert (walls[1], walls[8], walls[256]) == (about(160), about(20), about(1))
    assert (diagnosis.sizing.enough_workers, diagnosis.sizing.arguments) == (256, [])


def test_a_job_that_leaves_cores_unused_is_given_as_many_workers_as_fit():
    assert analyze(timeline(FULL, cores=16)).sizing.arguments == ["Pool(16)"]


def test_a_job_with_a_fault_gets_no_size():
    assert analyze(timeline([[(0, 40)], *[back_to_back(8, 1.0)] * 3])).sizing is None


def test_idle_workers_and_a_pickling_feeder_are_communication_not_starvation():
    payload = Payload("task", "Model", 80, 80 * 96_000_000, 96_000_000, 40.0, SUBMIT, repeats=79)
    run = timeline(HALF_IDLE, feeder=[(0, 40, {"serialize": 1.0})], payloads=[payload], cores=8)

    assert top(run) == ("communication-overhead", SUBMIT, about(20))
    diagnosis = analyze(run)
    assert "the same 96 MB `Model`" in diagnosis.findings[0].evidence[0]
    assert diagnosis.workers[0].time_s["serialize"] == about(20)


@pytest.mark.parametrize(
    ("type_name", "sentence"),
    [("Model", "Each of 80 tasks returns an 84 MB `Model`"), ("object", "Workers send about 80 messages of 84 MB")],
)
def test_a_payload_of_unknown_type_is_told_as_messages(type_name, sentence):
    payload = Payload("result", type_name, 80, 80 * 84_000_000, 84_000_000, 40.0, SUBMIT)
    run = timeline(HALF_IDLE, feeder=[(0, 40, {"serialize": 1.0})], payloads=[payload], cores=8)

    assert analyze(run).findings[0].evidence[0].startswith(sentence)


def test_the_same_idle_workers_and_a_computing_driver_are_starvation():
    run = timeline(HALF_IDLE, driver=[(0, 40, {"compute": 1.0})])

    assert top(run) == ("starvation", PREPARE, about(11))


def test_a_driver_that_waits_for_each_result_starves_its_workers():
    assert top(timeline(ONE_AT_A_TIME, submitted=range(40))) == ("starvation", SUBMIT, about(30))


@pytest.mark.parametrize(("ready", "cause"), [(20, "single-worker-hotspot"), (0, "starvation")])
def test_one_busy_worker_is_a_hotspot_only_if_other_work_was_ready(ready, cause):
    run = timeline([back_to_back(40, 1.0), [], [], []])
    for worker in run.workers:
        worker.engine = "distributed"
    run.workers[0].gauges = {"ready": gauge(run, ready)}

    assert analyze(run).verdict == cause


@pytest.mark.parametrize(("on_second", "cause"), [(1, "starvation"), (0, "single-worker-hotspot")])
def test_rounds_of_three_tasks_on_two_workers_are_a_pile_only_if_dealt_unevenly(on_second, cause):
    starts = [(3 - on_second) * 1.0 * number for number in range(20)]
    lanes = [[span for at in starts for span in back_to_back(n, 1.0, at)] for n in (3 - on_second, on_second)]
    run = timeline(lanes, submitted=starts)
    for worker in run.workers:
        worker.engine = "distributed"
    run.workers[0].gauges = {"ready": gauge(run, 1)}

    assert analyze(run).verdict == cause


@pytest.mark.parametrize(("copies", "verdict"), [(1, "single-worker-hotspot"), (2, "healthy")])
def test_an_uneven_load_is_a_hotspot_if_data_holds_it_there(copies, verdict):
    run = timeline([back_to_back(40, 1.0), back_to_back(14, 1.0)])
    for worker in run.workers:
        worker.engine = "distributed"
    run.workers[0].gauges = {"ready": gauge(run, 5)}
    run.events = [Event(20.0, "pile-up", 0, {"task": "work", "input": "load", "input_copies": copies})]

    assert analyze(run).verdict == verdict


def test_a_job_that_replicates_is_told_why_its_copies_are_gone():
    run = timeline([back_to_back(40, 1.0), back_to_back(2, 1.0)])
    for worker in run.workers:
        worker.engine = "distributed"
    run.workers[0].gauges = {"ready": gauge(run, 5)}
    run.events = [Event(20.0, "pile-up", 0, {"task": "work", "input": "load", "input_copies": 1})]
    run.excerpts = {"job.py": "client.replicate(table)"}

    advice = analyze(run).findings[0].advice

    assert "amm.stop()" in advice
    assert "replicate" not in advice


def test_a_pile_up_that_ends_in_deaths_is_one_story():
    run = timeline([back_to_back(40, 1.0), [], [], []])
    run.workers[0].gauges = {"ready": gauge(run, 20)}
    run.events = [Event(30.0 + n, "memory-kill", 0, {"address": f"tcp://{n}"}) for n in range(3)]

    findings = analyze(run).findings
    assert findings[0].chain == ["all tasks went to W1", "it ran out of memory", "it was killed 3 times"]
    assert [finding.id for finding in findings] == ["single-worker-hotspot", "worker-death"]


def test_a_worker_that_ends_early_still_counts_as_a_lane_lost():
    run = timeline([[(0, 40)], [(0, 1)]])
    run.workers[1].end, run.workers[1].ledger = 1.0, ledger(0, 1, run.bucket_s, compute=1)

    assert analyze(run).verdict == "straggler"


def test_an_executor_that_never_needed_its_second_thread_is_starved():
    run = timeline([back_to_back(40, 1.0)], submitted=range(40), cores=2)
    run.workers[0].engine, run.processes[0].executor_size = "futures", 2

    assert top(run) == ("starvation", SUBMIT, about(20))


def test_one_long_task_is_a_straggler():
    run = timeline([[(0, 40)], *[back_to_back(8, 1.0)] * 3])

    assert top(run) == ("straggler", SUBMIT, about(24))


def test_one_long_task_among_thousands_of_tiny_ones_is_a_straggler():
    tiny = back_to_back(5000, 0.0002)
    run = timeline([[*tiny, (1, 6)], tiny])
    run.tasks = [task for number, task in enumerate(run.tasks) if number % 10 == 0 or task.end == 6]

    [finding] = analyze(run).alarms

    assert (finding.id, finding.lost_s) == ("straggler", about(2.5))
    assert "where a typical one takes 200 microseconds" in finding.evidence[0]


@pytest.mark.parametrize(("state", "cause", "saving_s"), [("lock_wait", "lock-contention", 30), ("io", "io-bound", 30)])
def test_waiting_inside_tasks(state, cause, saving_s):
    shares = {"compute": 0.25, state: 0.75}

    assert top(timeline(FULL, shares=shares)) == (cause, IN_TASK, about(saving_s))


def test_no_second_is_promised_twice():
    run = timeline(FULL, shares={"compute": 0.1, "lock_wait": 0.45, "io": 0.45})

    assert sum(finding.saving_s for finding in analyze(run).findings) <= 40 - 4 + 0.1


def test_a_small_loss_is_only_a_note():
    diagnosis = analyze(timeline(FULL, shares={"compute": 0.9, "lock_wait": 0.1}))

    assert diagnosis.verdict == "healthy"
    assert [(finding.id, finding.severity) for finding in diagnosis.findings] == [("lock-contention", "note")]


def test_several_middling_losses_make_the_largest_a_warning():
    assert (
        analyze(timeline(FULL, shares={"compute": 0.66, "lock_wait": 0.18, "gil_wait": 0.16})).verdict
        == "lock-contention"
    )


def test_time_lost_for_no_known_reason_is_never_healthy():
    diagnosis = analyze(timeline(FULL, shares={"compute": 0.3, "other": 0.7}))

    assert diagnosis.verdict == "inconclusive"
    assert "not known" in diagnosis.summary


def test_a_short_run_is_inconclusive():
    assert analyze(timeline([[(0, 0.3)], [(0, 0.3)]])).verdict == "inconclusive"


def test_a_replay_that_misses_the_run_gives_no_figures():
    # One task at a time, though nothing recorded explains why.
    diagnosis = analyze(timeline(ONE_AT_A_TIME))

    assert diagnosis.replay_error > 0.5
    assert (diagnosis.what_if, diagnosis.sizing, diagnosis.findings[0].saving_s) == ([], None, None)


@pytest.mark.parametrize(("ended_by", "verdict"), [("timeout", "hang"), (None, "hang"), ("exit", "lock-contention")])
def test_a_job_hangs_only_if_it_never_got_past_the_wait(ended_by, verdict):
    run = timeline([[(0, 40)], [(0, 40)]], shares={"lock_wait": 1.0})
    run.job = Job(["python"], 40.0, ended_by=ended_by)
    run.groups[0].finished = type(run.groups[0].finished)()
    for worker in run.workers:
        worker.last_stack, worker.last_state = 1, "lock_wait"

    assert analyze(run).verdict == verdict


def test_a_killed_worker_is_told_with_its_signal():
    run = timeline(FULL)
    run.processes[2].exit_code, run.workers[1].end = -9, 30.0

    finding = analyze(run).findings[0]
    assert (finding.id, finding.evidence[0]) == ("worker-death", "W2 was killed (SIGKILL), after 30.0 s.")
    assert finding.remedy == Remedy("raise-job-limits", None, SUBMIT)


@pytest.mark.parametrize(("on_disk", "action"), [(4e8, "more-memory"), (1e6, "free-memory")])
def test_a_worker_that_is_killed_full_of_results_is_not_said_to_leak(on_disk, action):
    run = timeline(FULL, shares={"compute": 0.6, "io": 0.4})
    for worker in run.workers:
        worker.engine, worker.memory_limit_bytes = "distributed", 500_000_000
        worker.counters = {"spill_s": 16.0, "spill_write_bytes": 4e9}
        worker.gauges = {"spilled_bytes": gauge(run, on_disk)}
    run.events = [
        Event(30.0, "memory-kill", 0, {"address": "tcp://1"}),
        Event(30.0, "worker-lost", 0, {"address": "tcp://1", "lost_results": 22}),
    ]

    death = analyze(run).findings[0]

    assert (death.id, death.remedy.action) == ("worker-death", action)
    assert ("a cache" in death.advice) == (action == "free-memory")
    assert death.evidence[1] == "22 finished results had to be computed again."


def test_of_one_task_for_each_worker_one_that_takes_over_twice_as_long_is_a_straggler():
    [finding] = analyze(timeline([[(0, 25)], [(0, 10)]])).findings

    assert finding.id == "straggler"
    assert "`items[k::2]`" in finding.advice


@pytest.mark.parametrize(("allowed", "ids"), [(2, {"starvation", "io-bound"}), (8, {"starvation"})])
def test_threads_that_are_allowed_but_get_no_tasks_are_not_advised_again(allowed, ids):
    lanes = [back_to_back(20, 1.0, start, every=2.0) for start in (0.0, 1.0)]
    run = timeline(lanes, shares={"io": 1.0}, submitted=range(40))
    run.processes[0].executor_size = allowed

    assert {finding.id for finding in analyze(run).findings} == ids


def test_a_read_that_hangs_is_given_a_timeout():
    run = timeline([[(0, 1)], [(0, 1)]], wall_s=40.0)
    run.job = Job(["python"], 40.0, ended_by="timeout")
    run.workers[0].last_stack, run.workers[0].last_state = 1, "io"

    finding = analyze(run).findings[0]
    assert finding.remedy == Remedy("time-out-call", None, IN_TASK, 30)
    assert finding.advice.endswith("\nurlopen(url, timeout=30)")


def test_a_worker_that_was_forked_during_an_import_is_told_to_import_first():
    run = timeline([[(0, 1)], [(0, 1)]], wall_s=40.0)
    run.job = Job(["python"], 40.0, ended_by="timeout")
    run.frames.append(Place("<frozen importlib._bootstrap>", 120, "acquire"))
    run.stacks.append([1, 2])
    run.workers[0].last_stack, run.workers[0].last_state = 2, "startup"

    finding = analyze(run).findings[0]
    assert finding.remedy == Remedy("import-first", None, IN_TASK)
    assert "W1 waits for a module that another thread had begun to import at job.py:5." in finding.evidence


@pytest.mark.parametrize(("frames", "blamed"), [([2, 1], IN_TASK), ([1, 2], None)], ids=["in-callback", "idle"])
def test_a_hang_shows_a_blocked_scheduler(frames, blamed):
    run = timeline([[(0, 1)], [(0, 1)]], wall_s=40.0)
    run.job = Job(["python"], 40.0, ended_by="timeout")
    run.frames.append(Place("/lib/asyncio/base_events.py", 9, "_run_once"))
    run.stacks.append(frames)
    main, scheduler = run.threads
    main.last_state = "queue_wait"
    scheduler.role, scheduler.samples = "scheduler", [Sample(2, "queue_wait", 40.0, gauge(run, 1))]

    finding = analyze(run).findings[0]
    assert (finding.id, finding.place) == ("hang", blamed)
    assert ("The scheduler is stuck in `work` at job.py:5." in finding.evidence) == bool(blamed)


def test_a_small_share_of_waiting_is_not_called_most():
    [finding] = analyze(timeline(FULL, shares={"compute": 0.74, "io": 0.26})).findings
    assert "26% of their time" in finding.evidence[0]
    assert "most" not in finding.title.lower()


def test_what_pandas_leaves_on_a_frame_is_no_loss():
    run = timeline(FULL)
    run.loops.losses = [
        Loss(
            time=1.0,
            sent_type="pandas.DataFrame",
            arrives_as="pandas.DataFrame",
            base="pandas.NDFrame",
            serializer="pickle",
            attributes=["_typ"],
        )
    ]

    assert analyze(run).findings == []


def test_a_job_that_swaps_is_given_the_number_of_workers_that_fit():
    run = timeline([back_to_back(40, 1.0)] * 4)
    run.hosts[0].memory_bytes, run.hosts[0].swapped_bytes = 8 * 10**9, 10**9
    for process in run.processes[1:]:
        process.rss = gauge(run, 2e9)

    [finding] = analyze(run).findings
    assert (finding.id, finding.remedy) == ("memory-pressure", Remedy("fewer-workers", None, None, 2))


def test_the_stated_cost_grows_with_the_number_of_tasks():
    def cost(tasks):
        run = timeline(FULL)
        for process in run.processes:
            process.cpu_s, process.probe_cpu_s = 40.0, 0.4
        for worker in run.workers:
            worker.tasks = tasks
        return own_cost(run)

    assert cost(0) == pytest.approx(0.01, rel=0.001)
    assert 0.05 < cost(1_000_000) < 0.2


def stated_cost(tasks=0, is_thread=False, **fields):
    run = timeline(FULL, **fields)
    for process in run.processes:
        process.cpu_s, process.probe_cpu_s = 20.0, 0.0
    for worker in run.workers:
        worker.tasks, worker.is_thread, worker.engine = tasks, is_thread, "multiprocessing"
    return own_cost(run)


def test_the_stated_cost_counts_items_on_a_queue_and_round_trips():
    assert stated_cost() < 0.001
    assert stated_cost(submissions=[Submission(SUBMIT, "Queue.put", 1_000_000)]) > 0.02
    assert stated_cost(payloads=[Payload("proxy", "DictProxy", 1_000_000, 0)]) > 0.1


def test_tasks_cost_more_if_they_are_submitted_one_by_one_and_less_in_threads():
    singly = [Submission(SUBMIT, "Pool.apply_async", 400_000)]

    assert 1.5 < stated_cost(100_000, submissions=singly) / stated_cost(100_000) < 3
    assert stated_cost(100_000) > 3 * stated_cost(100_000, is_thread=True)


@pytest.mark.parametrize(("start_method", "share"), [("fork", 0.25), ("forkserver", 0.25), ("spawn", 1.0)])
def test_the_stated_cost_counts_the_start_of_each_process(start_method, share):
    run = timeline(FULL)
    brief = {"start_method": start_method, "cpu_s": 0.01, "probe_cpu_s": 0.0, "probed": True}
    run.processes = [Process(pid, "here", "worker", "Process", 1.0, 1.01, **brief) for pid in range(5000)]

    assert own_cost(run) == pytest.approx(share, rel=0.01)


def test_the_workers_of_two_engines_are_no_restarts():
    def lost_s(engines):
        turns = [[(start + 2, start + 12)] for start in (0, 0, 13, 13, 26, 26)]
        run = timeline(turns)
        for worker, engine, [(start, end)] in zip(run.workers, engines, turns, strict=True):
            worker.engine, worker.start, worker.end = engine, start - 2, end
            worker.ledger.buckets["startup"] = gauge(run, 1)
        return repeated_startup(View(run)).sum()

    assert lost_s(["multiprocessing"] * 6) > 0
    assert lost_s(["distributed"] * 2 + ["joblib"] * 4) == 0


def with_workers_replaced(pause_s):
    """Two lanes, whose workers each run three tasks of 10 ms. The next one starts after a pause."""
    life_s, turn_s = 0.03, 0.03 + pause_s
    starts = [turn_s * (turn + lane / 2) for turn in range(100) for lane in range(2)]
    run = timeline([[(start + n / 100, start + (n + 1) / 100) for n in range(3)] for start in starts], cores=2)
    for worker, start in zip(run.workers, starts, strict=True):
        worker.start, worker.end = start, start + life_s
        worker.ledger.totals["queue_wait"] = 0.0
        del worker.ledger.buckets["queue_wait"]
    return run


def test_an_import_that_each_new_worker_repeats_in_its_task_is_start_up():
    run = with_workers_replaced(pause_s=0.001)
    assert analyze(run).verdict == "healthy"
    run.frames.append(Place("<frozen importlib._bootstrap>", 1, "_find_and_load"))
    run.stacks[1] = [*run.stacks[1], len(run.frames) - 1]
    for worker in run.workers:
        worker.samples[0].when = worker.ledger.buckets["compute"]

    finding = analyze(run).findings[0]

    assert finding.id == "startup-overhead" and finding.saving_s > 0.8 * run.job.wall_s
    assert "to import anew, at job.py:5" in " ".join(finding.evidence)


@pytest.mark.parametrize(("process", "action"), [(0, "reuse-workers"), (1, "unnest-pools")])
def test_a_pool_that_each_task_starts_cannot_be_handed_in(process, action):
    run = with_workers_replaced(pause_s=0.015)
    run.submissions.append(Submission(SUBMIT, "Pool", 100, process=process, starts_workers=True))

    assert analyze(run).findings[0].remedy.action == action


def test_the_pause_between_a_worker_and_its_replacement_is_start_up():
    diagnosis = analyze(with_workers_replaced(pause_s=0.015))

    finding = diagnosis.findings[0]
    assert (finding.id, finding.remedy.action, finding.saving_s) == ("startup-overhead", "keep-workers", about(1.5))
    assert diagnosis.replay_error < 0.05


def test_a_long_pause_before_the_next_worker_has_another_cause():
    assert View(with_workers_replaced(pause_s=0.2)).losses.seconds("startup") < 0.1


def test_the_report_says_how_much_of_a_slow_start_is_the_probes_own():
    def evidence(probe_cpu_s):
        run = with_workers_replaced(pause_s=0.015)
        for process in run.processes[1:]:
            process.start, process.start_method, process.probe_cpu_s = 0.01, "fork", probe_cpu_s
        return " ".join(analyze(run).findings[0].evidence)

    assert "About 2.5 ms of each start is diagnose's own" in evidence(probe_cpu_s=0.0)
    assert "diagnose's own" not in evidence(probe_cpu_s=None)


def test_a_long_task_is_late_only_within_its_own_round():
    rounds = [(0.1, 3), (3.1, 8), (8.1, 11)]
    lanes = [rounds, *[[(start, start + 0.5) for start, _ in rounds]] * 3]

    def action(submitted):
        findings = analyze(timeline(lanes, submitted=submitted)).findings
        return next(finding.remedy.action for finding in findings if finding.id == "straggler")

    assert action(submitted=(0.05, 3.05, 8.05)) == "split"
    assert action(submitted=(0.05,)) == "longest-first"


@pytest.mark.parametrize(("queue", "verdict"), [("inboxes[n % 2]", "single-worker-hotspot"), ("inbox", "straggler")])
def test_slow_items_that_are_all_routed_to_one_queue_are_a_pile(queue, verdict):
    run = timeline([back_to_back(40, 1.0), back_to_back(40, 0.05)])
    place = record_source(run, f"for n, item in items:\n    {queue}.put(item)  # send")["send"]
    run.submissions = [Submission(place, "Queue.put", 80, times=[0.0])]

    assert analyze(run).verdict == verdict


def test_queues_that_a_loop_fills_one_after_the_other_are_the_workers_own():
    run = timeline([back_to_back(40, 1.0), back_to_back(40, 0.05)])
    code = "for inbox, items in zip(inboxes, shares):\n    for item in items:\n        inbox.put(item)  # send"
    run.submissions = [Submission(record_source(run, code)["send"], "Queue.put", 80, times=[0.0])]

    assert analyze(run).verdict == "single-worker-hotspot"


def test_the_data_that_holds_tasks_on_one_worker_is_named_by_its_variable():
    run = timeline([back_to_back(40, 1.0), back_to_back(2, 1.0)])
    run.groups[0].place = place = record_source(run, "fs = [client.submit(work, mesh, n) for n in ns]  # send")["send"]
    run.submissions = [Submission(place, "Client", 42, names=["work"], times=[0.0])]
    for worker in run.workers:
        worker.engine = "distributed"
    run.workers[0].gauges = {"ready": gauge(run, 5)}
    run.events = [Event(20.0, "pile-up", 0, {"task": "work", "input": "load", "input_copies": 1})]

    assert "client.replicate(mesh)" in analyze(run).findings[0].advice


@pytest.mark.parametrize(("in_results", "words"), [(10e6, "leaves behind in a global"), (400e6, "persist less")])
def test_a_paused_worker_is_told_to_persist_less_only_if_results_fill_it(in_results, words):
    run = timeline([back_to_back(10, 1.0, every=4.0)] * 2)
    for worker in run.workers:
        worker.engine, worker.memory_limit_bytes = "distributed", 500_000_000
        worker.gauges = {"managed_bytes": gauge(run, in_results), "paused": gauge(run, 0.75)}
        run.processes[worker.process].peak_rss_bytes = 450_000_000

    assert words in analyze(run).findings[0].advice
