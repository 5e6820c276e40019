"""Jobs that have the workers and the cores, but do not let the work reach them."""

import os

import pytest

from diagnose.analyzers.advice import tailor
from diagnose.analyzers.analyze import analyze
from diagnose.analyzers.attribution.view import View
from diagnose.analyzers.attribution.work_shape import busiest_actor
from diagnose.analyzers.remedy import Remedy
from diagnose.recording.model import Submission, TaskGroup
from tests.findings.test_advice import advice
from tests.support import made_up
from tests.support.command import run_script
from tests.support.source import record_source
from tests.support.timelines import PREPARE, back_to_back, timeline


@pytest.mark.quick
@pytest.mark.parametrize(("second", "is_found"), [([0], True), ([1], False), (None, False)])
def test_workers_that_are_tied_to_one_core_are_named_at_the_line(second, is_found):
    run = timeline([back_to_back(40, 1.0)] * 2, shares={"compute": 0.5, "cpu_wait": 0.5})
    place = record_source(run, "os.sched_setaffinity(0, {0})  # ties")["ties"]
    for process, cores in zip(run.processes[1:], ([0], second), strict=True):
        process.affinity, process.run_queue_s = cores, 20.0

    alarms = [(each.id, each.place.line, each.saving_s) for each in analyze(run).alarms]

    assert alarms == [("oversubscription", place.line, pytest.approx(20, rel=0.05))] * is_found


@pytest.mark.jobs
@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="needs CPU affinity")
def test_a_narrowed_affinity_is_recorded(tmp_path):
    source = """
        import os, time
        os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
        time.sleep(3)
    """
    given = os.sched_getaffinity(0)

    driver = run_script(tmp_path, source).run.processes[0]

    assert driver.affinity == ([min(given)] if len(given) > 1 else None)


@pytest.mark.jobs
def test_an_actors_calls_are_tasks_and_no_repeats(tmp_path):
    source = """
        import time
        from distributed import Client
        class Scorer:
            def score(self):
                time.sleep(0.05)
        if __name__ == "__main__":
            with Client(n_workers=1, host="127.0.0.1", dashboard_address=None) as client:
                scorer = client.submit(Scorer, actor=True).result()
                for _ in range(20):
                    scorer.score().result()
    """
    view = View(run_script(tmp_path, source).run)

    assert (view.groups[0].name, view.groups[0].count, view.repeats) == ("Scorer.score", 20, [])
    assert busiest_actor(view).place.line == 8
    assert not [payload for payload in view.run.payloads if payload.kind == "proxy"]


@pytest.mark.quick
@pytest.mark.parametrize(("name", "verdict"), [("Scorer.score", "single-worker-hotspot"), ("score", "starvation")])
def test_one_actor_that_does_all_the_work_is_a_hotspot(name, verdict):
    run = timeline([back_to_back(40, 1.0), []])
    run.groups[0].name = name
    run.groups.append(TaskGroup("Scorer", 1, 0.0, 0.0, 1, place=PREPARE))
    for worker in run.workers:
        worker.engine = "distributed"

    finding = analyze(run).findings[0]

    assert finding.id == verdict
    assert (finding.place == PREPARE and "one actor for each worker" in finding.advice) == ("." in name)


@pytest.mark.quick
def test_threads_beside_a_cluster_that_gets_no_task_are_told_to_use_it():
    run = timeline([*[back_to_back(40, 1.0)] * 2, [], []], shares={"compute": 0.5, "gil_wait": 0.5}, cores=2)
    send = run.groups[0].place = record_source(run, 'dask.compute(*lazy, scheduler="threads")  # send')["send"]
    run.submissions = [Submission(send, "compute", 1, times=[0.0])]
    for worker in run.workers:
        worker.engine, worker.is_thread = ("dask", True) if worker.tasks else ("distributed", False)

    finding = analyze(run).findings[0]

    assert (finding.id, finding.place) == ("gil-contention", send)
    assert finding.advice.endswith("\ndask.compute(*lazy)")


@pytest.mark.quick
def test_a_pool_of_threads_under_the_name_of_processes_gets_another_import():
    code = "from multiprocessing.dummy import Pool  # Thread\npool = Pool(2)  # start\npool.map(f, xs)  # send"

    assert advice(code, "use-processes", 2)[1:] == ["from multiprocessing import Pool", "pool = Pool(2)"]


@pytest.mark.jobs
def test_work_in_the_constructor_of_a_process_is_moved_to_its_run(tmp_path):
    source = """
        import time
        from multiprocessing import Process
        class Job(Process):
            def __init__(self):
                super().__init__()
                time.sleep(0.5)
        if __name__ == "__main__":
            jobs = [Job() for _ in range(2)]
            for job in jobs: job.start()
            for job in jobs: job.join()
    """
    run = run_script(tmp_path, source).run
    place = next(frame for frame in run.frames if frame.user and frame.line == 8)

    finding = tailor(View(run), made_up.finding(remedy=Remedy("move-into-tasks", None, place)))

    assert finding.advice.startswith("`Job.__init__` runs in the main process")
