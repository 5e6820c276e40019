"""Where a library starts the threads or takes the lock, the advice is about that library's call."""

import pytest

from diagnose.analyzers.advice import tailor
from diagnose.analyzers.advice.libraries.own_locks import _NOT_THE_USERS
from diagnose.analyzers.analyze import analyze
from diagnose.analyzers.attribution.view import View
from diagnose.analyzers.remedy import Remedy
from diagnose.collectors.probe.inspection.places import USER, owner_of
from diagnose.collectors.probe.inspection.positions import purpose_of
from diagnose.collectors.pyspy.stacks import line_of
from diagnose.recording.model import Payload, Sample, Submission
from diagnose.recording.operations import Operation, Part
from tests.support import made_up
from tests.support.edits import edited
from tests.support.hot_code import library_frame
from tests.support.source import record_source
from tests.support.timelines import back_to_back, timeline

NEUTRAL = "Advice for any job."


def job(code, stack="task", state="compute", is_thread=False):
    """`# send` hands out the work. `stack` has the marks of the user's lines, and `path:function` for a library's."""
    shares = {"compute": 0.5, state: 0.5} if state != "compute" else {state: 1.0}
    driver = [(0, 40, {"compute" if stack.startswith("send") else "queue_wait": 1.0})]
    run = timeline([back_to_back(40, 1.0)] * 2, shares=shares, driver=driver)
    places = record_source(run, code)
    run.frames = [places.get(name) or library_frame(name) for name in stack.split()]
    run.stacks = [list(range(len(run.frames)))] * 2
    run.groups[0].place = places["send"]
    run.submissions = [Submission(places["send"], "Pool.map", 1)]
    for worker in run.workers:
        worker.is_thread = is_thread
    return run, places


def advise(run, action, place, value=None):
    """The line to edit, and the advice's lines."""
    finding = made_up.finding(advice=NEUTRAL, place=place, remedy=Remedy(action, None, place, value))
    finding = tailor(View(run), finding)
    return run.text_at(finding.place).partition("  #")[0], finding.advice.splitlines()


@pytest.mark.parametrize(
    ("made", "after"),
    [
        ("model = XGBClassifier(n_jobs=-1)", "model = XGBClassifier(n_jobs=1)"),
        ("model = Pipeline([('m', Forest(9, n_jobs=8))])", "model = Pipeline([('m', Forest(9, n_jobs=1))])"),
        ("model = lgb.LGBMRegressor(verbose=0)", "model = lgb.LGBMRegressor(verbose=0, n_jobs=1)"),
        ("model = XGBClassifier(n_jobs=1)", None),
        ("model = XGBClassifier()", None),
        ("model = LGBMRegressor(**settings)", None),
    ],
)
@pytest.mark.parametrize(
    "outer",
    [
        "print(cross_val_score(model, X, y, n_jobs=2).mean())  # send",
        "search = GridSearchCV(model, grid, n_jobs=-1)\nsearch.fit(X, y)  # send",
        "scores = pool.map(partial(score, model), folds)  # send",
    ],
)
def test_the_threads_of_the_model_are_limited_and_not_those_of_the_outer_pool(outer, made, after):
    run, places = job(f"{made}\n{outer}", "lightgbm/basic.py:update")

    line, advice = advise(run, "limit-threads", places["send"], 1)

    assert (line, advice[-1]) == (made, after) if after else advice == [NEUTRAL]


@pytest.mark.parametrize(
    ("made", "after"),
    [
        ("params = {'depth': 6, 'nthread': 4}", "params = {'depth': 6, 'nthread': 1}"),
        ("params = torch.set_num_threads(8)", "params = torch.set_num_threads(1)"),
        ("params = dict(num_threads=os.cpu_count())", "params = dict(num_threads=1)"),
    ],
)
def test_a_number_of_threads_inside_the_task_is_found_and_edited(made, after):
    code = f"def train(seed):\n    {made}  # here\n    return fit(params)  # task\npool.map(train, seeds)  # send\n"
    run, places = job(code)
    finding = made_up.finding(remedy=Remedy("limit-threads", None, places["task"], 1))

    finding = tailor(View(run), finding)

    remedy = finding.remedy
    assert (finding.place.line, finding.advice.splitlines()[-1]) == (places["here"].line, after)
    assert edited(code, remedy.action, value=1, api=remedy.api, setting=remedy.setting) == [code.replace(made, after)]


def test_numba_has_a_variable_of_its_own():
    run, places = job("def train(seed):\n    step(seed)  # task\npool.map(train, seeds)  # send")
    for process in run.processes:
        process.libraries = ["numba"]

    assert advise(run, "limit-threads", places["task"], 1)[1][-1].startswith("export NUMBA_NUM_THREADS=1 OMP")


@pytest.mark.parametrize(
    ("decorator", "after"),
    [
        ("njit", "njit(nogil=True)"),
        ("numba.jit('f8(f8)', cache=True)", "numba.jit('f8(f8)', cache=True, nogil=True)"),
        ("njit(nogil=True)", None),
        ("functools.cache", None),
    ],
)
def test_a_numba_function_is_told_to_release_the_gil(decorator, after):
    code = (
        f"@{decorator}  # here\ndef smooth(a):\n    return a\ndef work(a):\n    smooth(a)  # task\nrun(work)  # send\n"
    )
    run, places = job(code, is_thread=True)
    for process in run.processes:
        process.libraries = ["numba"]

    advice = advise(run, "use-processes", places["task"], 2)[1]

    assert advice[-1] == (f"@{after}" if after else NEUTRAL)
    if after:
        assert edited(code, "release-gil", text=after) == [code.replace(decorator, after)]


@pytest.mark.parametrize(
    ("line", "caller", "wanted"),
    [
        ("out = thread_map(work, items)", "", "out = process_map(work, items)"),
        ("study.optimize(work, n_jobs=2)", "optuna/study.py:_run_trial", "`optuna` runs `work` in threads of its own"),
    ],
)
def test_threads_that_a_library_runs_have_no_pool_to_swap(line, caller, wanted):
    run, places = job(f"def work(item):\n    go()  # task\n{line}  # send", f"{caller} task", is_thread=True)

    assert wanted in advise(run, "use-processes", places["task"], 2)[1][-1]


def test_a_librarys_pool_that_replaces_its_workers():
    run, places = job("with ProcessPool(2, max_tasks=1) as pool:\n    pool.map(work, items).result()  # send", "send")

    line, advice = advise(run, "reuse-workers", places["send"])

    assert (line, advice[-1]) == ("with ProcessPool(2, max_tasks=1) as pool:", "with ProcessPool(2) as pool:")


@pytest.mark.parametrize(("stack", "is_its_own"), [("send deap/algorithms.py:eaSimple", True), ("send task", False)])
def test_a_librarys_own_work_cannot_be_moved_into_the_tasks(stack, is_its_own):
    run, places = job("def mate():\n    go()  # task\nalgorithms.eaSimple(people, toolbox)  # send", stack)

    advice = advise(run, "move-into-tasks", places["send"])[1]

    assert advice[0].startswith("That is `deap`'s own work") == is_its_own


def test_the_fixed_arguments_of_a_sampler_become_global():
    made = "sampler = EnsembleSampler(16, 2, log_prob, args=(data,), pool=pool)"
    run, places = job(f"{made}\nsampler.run_mcmc(start, 60)  # send", "send")
    run.payloads = [Payload("task", "_FunctionWrapper", 80, 10**9, place=places["send"], part="args")]

    line, advice = advise(run, "tune-library", places["send"])

    assert (line, advice[-1]) == (made, "sampler = EnsembleSampler(16, 2, log_prob, pool=pool)")
    assert "Make `data` global" in advice[0]


@pytest.mark.parametrize(("sent", "is_both"), [(9 * 10**8, True), (10**6, False)])
def test_data_that_travels_both_ways(sent, is_both):
    run, places = job("pool.map(blur, frames)  # send", "send")
    sizes = {"task": sent, "result": 10**9}
    run.payloads = [Payload(kind, "ndarray", 80, size, place=places["send"]) for kind, size in sizes.items()]

    assert ("load its own input" in advise(run, "return-less", places["send"])[1][0]) == is_both


@pytest.mark.parametrize(
    ("frames", "title", "wanted"),
    [
        (
            "xarray/core/dataset.py:load xarray/backends/locks.py:acquire",
            "inside a library",
            "`xarray` lets one thread",
        ),
        ("filelock/_api.py:__enter__ filelock/_api.py:acquire", "for a lock", "before you take the lock"),
    ],
)
def test_a_lock_that_a_library_takes_for_itself(frames, title, wanted):
    run, _ = job("def work(item):\n    use(item)  # task\nrun(work)  # send", f"task {frames}", "lock_wait", True)

    finding = analyze(run).findings[0]

    assert finding.title.endswith(title)
    assert wanted in finding.advice


@pytest.mark.parametrize(
    ("frame", "method", "wanted"),
    [
        ("polars/engine.py:collect", "fork", "The main process used `polars` before it forked"),
        ("pymssql/cursor.py:execute", "fork", "If it waits for a server, give it a timeout."),
        ("polars/engine.py:collect", "spawn", "Give the call a timeout"),
    ],
)
def test_a_forked_worker_that_stands_still_in_compiled_code(frame, method, wanted):
    made, _ = job("def work(item):\n    use(item)  # task\npool.map(work, items)  # send", f"task {frame}")
    stuck = {"samples": [Sample(1, "io", 40, evidence=(0, "", "stalled"))], "last_state": "io", "last_stack": 1}
    run = made_up.run([made_up.worker(shares={"io": 1.0}, **stuck)], frames=made.frames, stacks=made.stacks)
    run.threads = [made_up.thread(shares={"queue_wait": 1.0})]
    run.sources, run.job.ended_by = made.sources, "timeout"
    run.processes[1].start_method, run.processes[1].parent_pid = method, run.processes[0].pid

    finding = analyze(run).findings[0]

    assert finding.id == "hang"
    assert wanted in finding.advice


@pytest.mark.parametrize(
    ("file", "is_users"),
    [
        ("<class 'networkx.utils.decorators.argmap'> compilation 25", False),
        ("<attrs generated init job.Point>", False),
        ("<decorator-gen-12>", False),
        ("<dynamic-code>", True),
        ("/job/generated/train.py", True),
    ],
)
def test_code_that_a_library_writes_is_not_the_users(file, is_users):
    assert (owner_of(file, "call") == USER) == is_users
    assert line_of((file, 1, "call"))[3] == is_users


@pytest.mark.parametrize(
    ("line", "is_named"),
    [
        ("rows = [(r.params[0], r.aic) for r in pool.map(fit, parts)]", True),
        ("rows = [(r.params, r.summary()) for r in pool.map(fit, parts)]", False),
        ("rows = [(r.params, r) for r in pool.map(fit, parts)]", False),
    ],
)
def test_results_of_which_only_some_attributes_are_read(line, is_named):
    run, places = job(f"{line}  # send", "send")

    assert ("reads only `aic` and `params`" in advise(run, "return-less", places["send"])[1][0]) == is_named


@pytest.mark.parametrize(
    ("code", "after"),
    [
        ("x.to_netcdf('a.nc', encoding=packed)  # send", 'x.to_zarr("result.zarr")'),
        ("x = read()\nx.sum().compute()  # send", _NOT_THE_USERS),
        ("x = da.from_array(store, lock=True)\nx.sum().compute()  # send", "x = da.from_array(store)"),
        ("x = da.from_array(store, lock=guard)\nx.sum().compute()  # send", "x = da.from_array(store)"),
    ],
)
def test_a_lock_that_dask_takes_around_each_chunk(code, after):
    run, _ = job(code, "dask/array/core.py:getter dask/utils.py:acquire", "lock_wait", is_thread=True)
    for worker in run.workers:
        worker.engine = "dask"

    assert analyze(run).findings[0].advice.splitlines()[-1] == after


@pytest.mark.parametrize(
    ("file", "purpose"),
    [("filelock/_core/_lock.py", "lock"), ("fasteners/process_lock.py", "lock"), ("camera/driver.py", "")],
)
def test_a_sleep_inside_the_taking_of_a_lock_is_a_wait_for_it(file, purpose):
    path = f"/env/site-packages/{file}"

    assert purpose_of([(path, 9, "_poll", False), (path, 1, "acquire", False)]) == purpose


def test_a_sampler_whose_tasks_are_tiny_does_without_the_pool():
    run, places = job("sampler = EnsembleSampler(8, 2, f, pool=pool)\nsampler.run_mcmc(start, 60)  # send", "send")

    assert advise(run, "batch", places["send"], 3_000)[1][-1] == "sampler = EnsembleSampler(8, 2, f)"


@pytest.mark.parametrize(("step", "is_batched"), [("state = move(state, a)", False), ("out.append(a)", True)])
def test_rows_are_not_collected_where_each_follows_from_the_last_result(step, is_batched):
    run, places = job(f"for _ in steps:\n    a = m.predict([state])  # send\n    {step}", "send")

    assert (advise(run, "batch", places["send"], 3_000)[1][-1] == "results = m.predict(rows)") == is_batched


def test_the_slow_fit_of_a_search_is_not_to_be_cut_into_pieces():
    run, places = job("search = GridSearchCV(SVC(), grid)\nsearch.fit(X, y)  # send", "send")
    run.groups[0].name = "_fit_and_score"

    assert "mean_fit_time" in advise(run, "split", places["send"])[1][0]


def test_thousands_of_small_groups_travel_in_a_few_pieces():
    run, places = job("out = pool.map(f, [g for _, g in table.groupby('k')])  # send", "send")
    run.groups[0].items = 12_000

    assert "cut the table by its key into 8 pieces" in advise(run, "send-less", places["send"])[1][0]


@pytest.mark.parametrize(("option", "wanted"), [("parallel=True", "Numba ends a forked"), ("cache=True", "dmesg")])
def test_a_forked_worker_that_numba_ends(option, wanted):
    made, _ = job(f"@njit({option})\ndef work(a):\n    use(a)  # task\npool.map(work, items)  # send")
    run = made_up.run([made_up.worker(end=10.0), made_up.worker()], excerpts=made.excerpts)
    run.processes[1].start_method, run.processes[1].exit_code = "fork", -15

    assert wanted in analyze(run).findings[0].advice


def test_rounds_that_a_library_makes_cannot_be_handed_over_together():
    run, places = job("Selector(model, n_jobs=2).fit(X, y)  # send", "send sklearn/selection.py:fit")
    run.threads[0].samples = [Sample(0, "queue_wait", 30.0)]

    assert advise(run, "submit-together", places["send"])[1][0].startswith("`sklearn` makes these rounds itself")


@pytest.mark.parametrize(
    ("waiting", "result_bytes", "severity", "wanted"),
    [
        (0.5, 10**3, "critical", 'scheduler="processes"'),
        (0.5, 10**9, "critical", "Client(n_workers=2"),
        (0.25, 10**9, "note", "Client(n_workers=2"),
    ],
)
def test_a_graph_with_large_results_is_not_sent_to_the_scheduler_for_processes(waiting, result_bytes, severity, wanted):
    run = timeline([back_to_back(40, 1.0)] * 2, shares={"compute": 1 - waiting, "gil_wait": waiting})
    run.operations = [Operation(made_up.SUBMIT, "map_blocks")]
    for worker in run.workers:
        worker.engine, worker.is_thread = "dask", True
    for task in run.tasks:
        task.parts = [Part(0, "map", 1.0, result_bytes)]

    [finding] = analyze(run).findings

    assert finding.severity == severity
    assert wanted in finding.advice


def test_a_model_that_goes_into_each_graph_is_scattered_by_its_name():
    run, places = job("model = Forest(40).fit(X, y)\ntable.map_partitions(score, model).compute()  # send", "send")
    run.operations = [Operation(places["send"], "map_partitions")]
    run.payloads = [Payload("task", "Forest", 6, 10**9, place=places["send"])]
    for worker in run.workers:
        worker.engine = "distributed"

    assert advise(run, "send-once", places["send"])[1][-1] == "model = client.scatter(model, broadcast=True)"
