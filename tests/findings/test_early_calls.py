"""A function that is called where it should be handed over."""

import pytest

from diagnose.analyzers.analyze import analyze
from diagnose.recording.model import Sample, Submission
from diagnose.recording.place import Place
from tests.support.command import run_script
from tests.support.source import record_source
from tests.support.timelines import timeline

TITLE = "A function is called instead of being handed over"


def findings(statement, api="Process", body="return sum(range(n))", task_s=0.001):
    """The driver spends 10 s in `work`, called from the statement."""
    run = timeline([[(10, 10 + task_s)]] * 2, driver=[(0, 10, {"compute": 1.0})])
    places = record_source(run, f"def work(n):\n    {body}  # inside\n{statement}  # line\n")
    run.frames, run.stacks = [places["line"], places["inside"]], [[0, 1], []]
    run.submissions = [Submission(places["line"], api, 8)]
    run.groups[0].place = places["line"]
    return [finding for finding in analyze(run).findings if finding.title == TITLE]


@pytest.mark.parametrize(
    ("wrong", "api", "right"),
    [
        ("Process(target=work(n), daemon=True)", "Process", "Process(target=work, daemon=True, args=(n,))"),
        ("pool.submit(work(n, 2))", "Executor.submit", "pool.submit(work, n, 2)"),
        ("pool.apply_async(work(n), callback=f)", "Pool.apply_async", "pool.apply_async(work, (n,), callback=f)"),
        ("dask.delayed(work(n), pure=True)", "compute", "dask.delayed(work, pure=True)(n)"),
    ],
)
def test_the_line_is_shown_as_it_should_read(wrong, api, right):
    [finding] = findings(f"jobs = [{wrong} for n in sizes]", api)

    assert (finding.id, finding.is_alarm, finding.place.line) == ("starvation", True, 3)
    assert finding.advice.splitlines()[-1] == f"jobs = [{right} for n in sizes]"


@pytest.mark.parametrize(
    ("statement", "how"),
    [
        ("table = dask.delayed(work(path))", {}),
        ("jobs = [pool.submit(score, work(n)) for n in sizes]", {}),
        ("jobs = [model.fit(target=work(n)) for n in sizes]", {}),
        ("jobs = [table.apply(work(n)) for n in sizes]", {}),
        ("jobs = [pool.submit(work(n)) for n in sizes]", {"body": "return partial(score, load(n))"}),
        ("jobs = [pool.submit(work(n)) for n in sizes]", {"task_s": 10}),
    ],
)
def test_a_call_whose_result_is_what_was_meant_is_not_blamed(statement, how):
    assert findings(statement, "Executor.submit", **how) == []


@pytest.mark.jobs
def test_threads_whose_target_has_run_already(tmp_path):
    script = """
        import threading, time
        def fetch():
            time.sleep(0.3)
        for _ in range(8):
            threading.Thread(target=fetch()).start()
    """
    [finding] = run_script(tmp_path, script).json["findings"]

    assert finding["title"] == TITLE
    assert finding["advice"].endswith("threading.Thread(target=fetch).start()")


@pytest.mark.parametrize(
    ("library", "is_found"), [("/lib/multiprocessing/process.py", True), ("/site-packages/flow/steps.py", False)]
)
def test_run_in_place_of_start_is_named(library, is_found):
    run = timeline([[(0, 10)]], driver=[(0, 10, {"compute": 1.0})], cores=2)
    places = record_source(run, "def work():\n    count()  # inside\nfor each in todo:\n    each.run()  # line\n")
    run.frames, run.stacks = [places["line"], Place(library, 1, "run"), places["inside"]], [[0, 1, 2]]
    run.workers, run.tasks, run.groups, run.submissions = [], [], [], []

    assert [finding.advice.splitlines()[-1] for finding in analyze(run).findings] == ["each.start()"] * is_found


@pytest.mark.parametrize(
    ("base", "state", "is_found"),
    [("mp.Process", "compute", True), ("Thread", "io", True), ("Thread", "compute", False), ("Step", "io", False)],
)
def test_run_of_a_subclass_is_named_where_start_would_gain(base, state, is_found):
    run = timeline([[(0, 10)]], driver=[(0, 10, {state: 1.0})], cores=2)
    made = f"class Job({base}):\n    def run(self):\n        count()  # inside\n"
    places = record_source(run, made + "for job in jobs:\n    job.run()  # line\n")
    run.frames, run.stacks = [places["line"], places["inside"]], [[0, 1]]
    run.workers, run.tasks, run.groups, run.submissions = [], [], [], []
    run.threads[0].samples = [Sample(0, state, 10, run.threads[0].ledger.buckets[state])]

    told_to_start = [finding.advice.endswith("job.start()") for finding in analyze(run).alarms]
    assert told_to_start == [True] if is_found else not any(told_to_start)


@pytest.mark.parametrize(
    ("made", "seconds", "after"),
    [
        ("GridSearchCV(model, grid)", 60, ["search = GridSearchCV(model, grid, n_jobs=-1)"]),
        ("GridSearchCV(model, grid)", 3, []),
        ("GridSearchCV(RandomForestClassifier(), grid, n_jobs=1)", 60, []),
    ],
)
def test_a_long_search_that_was_not_asked_to_use_the_cores_gets_a_note(made, seconds, after):
    run = timeline([[(0, seconds)]], driver=[(0, seconds, {"compute": 1.0})], cores=2)
    places = record_source(run, f"search = {made}\nsearch.fit(X, y)  # line\n")
    run.frames, run.stacks = [places["line"], Place("/joblib/parallel.py", 1, "_get_sequential_output")], [[0, 1]]
    run.workers, run.tasks, run.groups, run.submissions = [], [], [], []

    diagnosis = analyze(run)

    assert diagnosis.verdict == "healthy"
    assert [finding.advice.splitlines()[-1] for finding in diagnosis.findings] == after
