"""Advice is written from the user's code: it has their names, and their line as it would read afterwards."""

from concurrent.futures import ThreadPoolExecutor
from multiprocessing.pool import ThreadPool

import dask
import pytest

from diagnose.analyzers.advice import tailor
from diagnose.analyzers.attribution.view import View
from diagnose.analyzers.conflicts import reconcile
from diagnose.analyzers.remedy import Remedy
from diagnose.recording.model import Payload, Submission
from diagnose.recording.operations import Operation
from diagnose.recording.place import Place
from tests.support import made_up
from tests.support.source import record_source
from tests.support.timelines import back_to_back, timeline

NEUTRAL = "Advice for any job."


def advice(
    code,
    action,
    value=None,
    *,
    api="Pool.map",
    engine="multiprocessing",
    callee="",
    lines_only=False,
    sent_bytes=0,
    sent="DictProxy",
    state="compute",
    part=None,
    is_api_in_remedy=True,
):
    """`# send` hands out the work, `# start` starts the workers, and `# slow` is where the time goes."""
    run = timeline([back_to_back(40, 1.0)] * 2, shares={state: 1.0}, driver=[(0, 40, {"compute": 1.0})])
    places = record_source(run, code, lines_only)
    send = places.get("send")
    slow = places.get("slow", send)
    run.groups[0].place = send
    run.submissions = [Submission(send, api, 1), Submission(places.get("start"), "start", 1, starts_workers=True)]
    run.submissions += [Submission(places["outer"], api, 1)] if "outer" in places else []
    run.payloads = [Payload("proxy", sent, 80, sent_bytes, place=slow, part=part)]
    run.frames = [slow or places["start"], Place("/lib/x.py", 1, callee)]
    run.stacks = [[0, 1], [0, 1]]
    run.operations = [Operation(send, "from_map")] if engine == "dask" and send else []
    for worker in run.workers:
        worker.engine, worker.is_thread = engine, "Thread" in code
    remedy = Remedy(
        action, None, places.get("blamed") or slow or places["start"], value, api if is_api_in_remedy else ""
    )
    return tailor(View(run), made_up.finding(advice=NEUTRAL, remedy=remedy)).advice.splitlines()


@pytest.mark.parametrize("lines_only", [False, True])
@pytest.mark.parametrize(
    ("line", "api", "engine", "after"),
    [
        ("out = p.imap(f, rows, 1)", "Pool.imap", "multiprocessing", "out = p.imap(f, rows, 50)"),
        ("p.starmap(f, rows)", "Pool.map", "multiprocessing", "p.starmap(f, rows, chunksize=50)"),
        ("e.map(f, xs, ys)", "Executor.map", "futures", "e.map(f, xs, ys, chunksize=50)"),
        ("Parallel(2)(delayed(f)(x) for x in xs)", "Parallel", "joblib", "Parallel(2, batch_size=50)(delayed(f)(x) "),
    ],
)
def test_batch_is_set_in_the_users_own_call(line, api, engine, after, lines_only):
    prose, code = advice(f"{line}  # send", "batch", 50, api=api, engine=engine, lines_only=lines_only)
    assert "`f`" in prose
    assert code.startswith(after)


@pytest.mark.parametrize(
    ("early", "named"), [("pass", "reduce `small` (train.py:5)"), ("return load(n)", "reduce its result")]
)
def test_a_large_result_is_named_only_if_one_line_returns_it(early, named):
    code = f"def look(n):\n    if n:\n        {early}\n    small = n\n    return small\np.map(look, rows)  # send"

    assert named in advice(code, "return-less", sent_bytes=10**9)[0]


@pytest.mark.parametrize("action", ["send-less", "return-less"])
@pytest.mark.parametrize(("item_bytes", "words"), [(12, "in a plain loop"), (50_000, "file")])
def test_items_that_are_small_already_are_not_to_be_replaced_by_a_file_name(action, item_bytes, words):
    [prose] = advice("p.map(f, rows)  # send", action, sent_bytes=80 * item_bytes)

    assert words in prose


@pytest.mark.parametrize(
    "code",
    [
        "out = [piece.compute() for piece in pieces]  # send",
        "out = list(abs(piece).compute(scheduler='sync') for piece in pieces)  # send",
        "out = [n + piece.compute() for n, piece in enumerate(pieces)]  # send",
        "for piece in pieces:\n    out.append((2 * piece).compute())  # send",
    ],
)
def test_a_compute_in_each_pass_becomes_one_for_all(code):
    lines = advice(code, "submit-together", api="compute", engine="dask")[1:]

    before, after = ({"pieces": map(dask.delayed, [-1, 5, 2]), "out": []} for _ in range(2))
    exec(code, before)
    exec("\n".join(lines), after)
    assert after["out"] == before["out"]
    assert "".join(lines).count("compute(") == "".join(lines).count("dask.compute(") == 1


def test_a_value_that_is_a_handle_already_is_not_scattered_again():
    code = "mesh = client.scatter(mesh)\nfutures = [client.submit(solve, mesh, n) for n in sizes]  # send"

    assert advice(code, "send-once", api="Client", engine="distributed") == [NEUTRAL]


def test_a_value_that_only_a_branch_scatters_is_named():
    code = "if remote:\n    mesh = client.scatter(mesh)\nout = [client.submit(solve, mesh, n) for n in sizes]  # send"

    lines = advice(code, "send-once", api="Client", engine="distributed")

    assert lines[1:] == ["mesh = client.scatter(mesh, broadcast=True)"]


def test_a_model_that_makes_tasks_for_each_row_gets_all_rows():
    lines = advice(
        "labels = [forest.predict([row]) for row in table]  # send", "batch", 100, api="Parallel", engine="joblib"
    )

    assert lines[1:] == ["results = forest.predict(rows)"]


def test_a_library_whose_tasks_are_tiny_is_tried_with_one_worker():
    lines = advice("best = evolve(cost, bounds, workers=4)  # start", "batch", 100)

    assert lines[1:] == ["best = evolve(cost, bounds, workers=1)"]


def test_a_managers_queue_is_used_less_often_and_not_turned_into_a_dict():
    code = "def work(rows):\n    for row in rows:\n        progress.put(1)  # slow"

    [prose] = advice(code, "merge-results", sent="AutoProxy[Queue]")

    assert "once in a thousand passes and at the end of `work`" in prose


def test_a_value_that_is_appended_with_every_item_is_named():
    code = (
        "with Pool(2) as p:  # start\n    for i in ids:\n        jobs.append((i, data))\n    p.starmap(f, jobs)  # send"
    )

    assert advice(code, "send-once")[-1] == "with Pool(2, initializer=keep, initargs=[data]) as p:"


@pytest.mark.parametrize(
    ("code", "action"),
    [
        ("lazy.to_csv(path, single_file=True)  # send", "break-chain"),
        ("lazy.compute().to_csv(path)  # send", "move-into-tasks"),
        ("table = lazy.compute()\ntable.to_csv(path)  # send", "move-into-tasks"),
    ],
)
def test_the_workers_write_a_file_each(code, action):
    assert advice(code, action, api="compute", engine="dask")[1:] == ["lazy.to_csv(path)"]


def test_a_join_on_a_queue_is_told_of_task_done():
    lines = advice("todo = mp.JoinableQueue()\ntodo.join()  # send", "drain-before-join")

    assert lines[-1] == "finally: todo.task_done()"


def test_an_array_is_not_sent_as_a_list():
    lines = advice("p.map(f, [part.tolist() for part in parts])  # send", "send-less", sent_bytes=10**9, sent="list")

    assert lines[1:] == ["p.map(f, [part for part in parts])"]


@pytest.mark.parametrize(
    ("call", "task", "after"),
    [
        ("map(model.score, rows)", "def score_one(item): return MODEL.score(item)", "map(score_one, rows)"),
        (
            "map(partial(f, model=model), rows, 8)",
            "def f_one(item): return f(item, model=MODEL)",
            "map(f_one, rows, 8)",
        ),
    ],
)
def test_what_every_task_carries_goes_to_the_initializer(call, task, after):
    code = f"def main(model, rows):\n    with Pool(4) as p:  # start\n        p.{call}  # send"
    assert advice(code, "send-once")[1:] == [
        "def keep(value): global MODEL; MODEL = value",
        task,
        "with Pool(4, initializer=keep, initargs=[model]) as p:",
        f"p.{after}",
    ]


def test_initializer_that_is_there_is_not_replaced():
    code = "with Pool(4, setup) as p:  # start\n    p.starmap(f, [(row, table) for row in rows])  # send"
    [prose] = advice(code, "send-once")
    assert "Send `table`" in prose
    assert "`setup`" in prose


@pytest.mark.parametrize(
    ("made", "last"), [("load()", "model = dask.delayed(model)"), ("dask.delayed(load())", NEUTRAL)]
)
def test_a_value_in_every_delayed_call_is_wrapped_once(made, last):
    run = timeline([back_to_back(40, 1.0)] * 2)
    code = f"model = {made}\nout = [dask.delayed(f)(model, n) for n in ns]  # build\ndask.compute(*out)  # send\n"
    places = record_source(run, code)
    run.operations = [Operation(places["build"], "__call__", layers=80)]
    run.payloads = [Payload("task", "ndarray", 1, 64_000_000, place=places["send"])]
    finding = made_up.finding(advice=NEUTRAL, remedy=Remedy("send-less", None, places["send"]))

    assert tailor(View(run), finding).advice.splitlines()[-1] == last


def test_only_what_stays_the_same_is_scattered():
    code = "for item in items:\n    futures.append(c.submit(near, table, item, pure=False))  # send"
    assert advice(code, "send-once", api="Client", engine="distributed")[1:] == [
        "table = c.scatter(table, broadcast=True)"
    ]
    assert advice(code, "send-once", api="Client", engine="distributed", lines_only=True) == [NEUTRAL]


@pytest.mark.parametrize(
    ("body", "after"),
    [
        ("p.map(check, [parse(r) for r in rows])  # send", "p.map(parse_and_check, rows)"),
        ("parsed = [parse(r) for r in rows]  # slow\n    p.map(check, parsed)  # send", "list(p.imap(parse, rows))"),
        ("for r in rows:\n        keep(parse(r))  # slow\n    p.map(check, kept)  # send", "    keep(result)"),
    ],
)
def test_step_of_the_main_process_moves_to_the_workers(body, after):
    assert advice(f"with Pool() as p:  # start\n    {body}", "move-into-tasks", callee="parse")[-1].endswith(after)


@pytest.mark.parametrize(
    ("code", "api"),
    [
        ("for a, b in rows:\n    out.append(a + p.apply(pow, (a, b)))  # send", "Pool.apply"),
        ("out = [a + p.submit(pow, a, b).result() for a, b in rows]  # send", "Executor.submit"),
    ],
)
def test_calls_that_wait_are_handed_over_first_and_give_the_same(code, api):
    lines = advice(code, "submit-together", api=api)[1:]
    pool = ThreadPool(1) if api == "Pool.apply" else ThreadPoolExecutor(1)
    with pool:
        scope = {"rows": iter([(2, 3), (3, 2)]), "out": [], "p": pool}
        exec("\n".join(lines), scope)
    assert len(scope["pending"]) == 2
    assert scope["out"] == [10, 12]


def test_a_pool_inside_the_loop_must_move_before_calls_can_overlap():
    code = "for n in ns:\n    with ProcessPoolExecutor(2) as ex:  # start\n        ex.submit(f, n).result()  # send"
    prose, *_ = advice(code, "submit-together", api="Executor.submit", engine="futures")
    assert prose.startswith("Move `with ProcessPoolExecutor(2) as ex:` above the loop.")


def test_items_that_are_walked_in_step_are_sorted_together():
    lines = advice("out = list(e.map(pow, bases, powers))  # send", "longest-first", api="Executor.map")[1:]
    with ThreadPoolExecutor(1) as executor:
        scope = {"bases": [2, 5, 3], "powers": [1, 2, 3], "cost": lambda row: row[1], "e": executor}
        exec("\n".join(lines), scope)
    assert scope["out"] == [27, 25, 2]


def test_a_helpers_parameter_is_not_taken_for_the_task():
    prose, _ = advice("def fan_out(function, rows):\n    p.map(function, rows)  # send", "batch", 50)
    assert "`function`" not in prose
    assert "`work`" in prose


def test_task_that_waits_for_its_own_pool_calls_the_function_itself():
    code = "def work(n):\n    return e.submit(page, n).result()  # send\ne.submit(work, 1)  # outer"
    assert advice(code, "time-out-wait", 60, api="Executor.submit")[1:] == ["return page(n)"]
    assert "timeout=60" in advice(code.replace("e.submit(work", "other.submit(work"), "time-out-wait", 60)[1]


def test_calls_that_need_each_other_are_not_handed_over_together():
    [prose] = advice("for _ in steps:\n    x = p.apply(f, (x,))  # send", "submit-together", api="Pool.apply")
    assert "needs the `x` of the one before" in prose


def test_sorted_items_are_not_sorted_again():
    assert "sorted(rows, key=cost, reverse=True)" in advice("p.map(f, rows)  # send", "longest-first")[1]
    assert advice("rows = sorted(a, reverse=True)\np.map(f, rows)  # send", "longest-first") == [NEUTRAL]


@pytest.mark.parametrize(
    ("action", "after"),
    [
        ("use-processes", ["from concurrent.futures import ProcessPoolExecutor", "with ProcessPoolExecutor(8) as e:"]),
        ("more-threads", ['with ThreadPoolExecutor(max_workers=8, thread_name_prefix="a") as e:']),
    ],
)
def test_workers_are_changed_where_they_start(action, after):
    code = 'with ThreadPoolExecutor(max_workers=2, thread_name_prefix="a") as e:\n    e.map(f, rows)  # send'
    assert advice(code, action, 8, api="Executor.map", engine="futures")[1:] == after


def test_a_librarys_workers_are_set_with_its_own_keyword():
    code = "search = Search(model, n_jobs=16)\nsearch.fit(x)  # send"
    assert advice(code, "fewer-workers", 2)[1:] == ["search = Search(model, n_jobs=2)"]


def test_pool_moves_above_its_outermost_loop():
    code = "for a in days:\n    for b in a:\n        with mp.Pool(2) as p:  # start\n            p.map(f, b)"
    assert advice(code, "reuse-workers")[1:] == ["with mp.Pool(2) as p:", "    for a in days:"]


@pytest.mark.parametrize(
    ("slow", "last"),
    [
        ("out.write(pack(text))", "    out.write(prepared)"),
        ("out.write(pack(out.tell()))", "Then it needs no `guard`."),
        ("total.value += sum(len(word) for word in text)", "    total.value += prepared"),
        ("total.value = max(total.value, len(text))", "Then it needs no `guard`."),
    ],
)
def test_slow_call_leaves_the_lock_only_if_it_can(slow, last):
    code = f"def store(text):\n    with guard, open(path) as out:  # blamed\n        {slow}  # slow"
    assert advice(code, "shorten-lock", callee="pack")[-1].endswith(last)


def test_a_sleep_under_a_lock_may_be_a_servers_limit():
    code = "def throttle():\n    with guard:  # blamed\n        time.sleep(0.1)  # slow"

    [prose] = advice(code, "shorten-lock", state="io")

    assert "If a server sets that pace" in prose


def test_a_proxy_that_is_only_read_is_copied():
    assert advice("def f(table):\n    total += table[key]  # slow", "merge-results")[1:] == ["table = table.copy()"]


def test_a_proxy_is_named_without_the_index_into_its_value():
    assert advice("def f(maps):\n    total += maps[name][row]  # slow", "merge-results")[1:] == ["maps = maps.copy()"]


def test_deadlock_names_both_locks():
    [prose] = advice("def pay(a, b):\n    with a:\n        with b:  # slow\n            pass", "order-locks")
    assert prose.startswith("`pay` holds `a` (train.py:2) while it waits for `b`.")


def test_finding_in_a_library_points_at_the_users_line():
    finding = made_up.finding(place=Place("/venv/site-packages/zarr/storage.py", 9, "get"))
    assert tailor(View(made_up.run()), finding).place == made_up.SUBMIT


@pytest.mark.parametrize(("severity", "left"), [("note", 1), ("warning", 2)])
def test_a_job_that_spills_is_not_told_to_use_larger_chunks(severity, left):
    spill = made_up.finding("memory-pressure", remedy=Remedy("more-memory", "spill"))
    small = made_up.finding(severity=severity, advice="Use larger chunks.", remedy=Remedy("larger-chunks", "dispatch"))
    findings = reconcile([spill, small])
    assert len(findings) == left
    assert not any("larger" in finding.advice for finding in findings)


@pytest.mark.parametrize("action", ["batch", "one-step"])
def test_the_wait_for_each_result_is_not_also_told_as_tiny_tasks(action):
    waiting = made_up.finding("starvation", remedy=Remedy("submit-together", "rounds"))
    small = made_up.finding("scheduler-overhead", remedy=Remedy(action, "dispatch"))
    elsewhere = made_up.finding("scheduler-overhead", remedy=Remedy(action, "dispatch"), place=made_up.TASK)

    assert reconcile([waiting, small, elsewhere]) == [waiting, elsewhere]


@pytest.mark.parametrize(("saving_s", "stage", "left"), [(1.0, 0, 1), (4.0, 0, 2), (1.0, 1, 2)])
def test_small_note_beside_a_large_fault_of_its_stage_is_left_out(saving_s, stage, left):
    fault = made_up.finding(saving_s=10.0, stages=[0])
    assert len(reconcile([fault, made_up.finding(severity="note", saving_s=saving_s, stages=[stage])])) == left


def test_call_that_fills_a_cache_is_not_moved_above_its_check():
    code = "with guard:  # blamed\n    if key not in seen:\n        seen[key] = load(key)  # slow"
    [prose] = advice(code, "shorten-lock", callee="load")
    assert "Release it while `load` runs" in prose


@pytest.mark.parametrize(("shared", "words"), [("queue.Queue()", "JoinableQueue"), ("load()", "pool.submit(work, q)")])
def test_a_threads_queue_is_not_handed_to_a_process(shared, words):
    code = f"def work(q):\n    spin()  # slow\nq = {shared}  # made\nThread(target=work, args=(q,)).start()  # blamed"

    assert words in "\n".join(advice(code, "use-processes", 2, api="Thread", engine="threading"))


@pytest.mark.parametrize(("line", "is_told"), [("found.append(n)", True), ("return [].append(n)", False)])
def test_what_a_task_stores_in_a_global_must_be_returned_before_it_runs_in_processes(line, is_told):
    code = f"def work(n):\n    {line}  # slow\ne = ThreadPoolExecutor(2)  # start\ne.map(work, rows)  # send"

    prose, *_ = advice(code, "use-processes", 2, api="Executor.map", engine="futures")

    assert prose.startswith("First let `work` return what it now stores in `found`") == is_told


def test_pieces_that_the_main_process_loads_for_a_lazy_array_are_loaded_by_tasks():
    code = "stack = [da.from_array(load(path)) for path in paths]  # send"

    lines = advice(code, "move-into-tasks", engine="dask", callee="load")

    assert lines[-1] == "stack = [da.from_delayed(dask.delayed(load)(path), shape=..., dtype=...) for path in paths]"


@pytest.mark.parametrize(("more", "is_same"), [("", True), ("parts[0] = w", False)])
def test_pieces_that_each_round_sends_again_are_sent_once(more, is_same):
    code = f"for step in range(9):\n    w = [c.submit(grad, p, w) for p in parts]  # send\n    {more}"

    lines = advice(code, "send-less", api="Client", engine="distributed")

    assert ("parts = c.scatter(parts)" in lines) == is_same


TRAINER = """
class Model:
    def __init__(self):
        self.data, self.w, self.history = load()
    def grad(self, seed):
        return self.loss(seed)  # task
    def loss(self, seed):
        return self.data[seed] @ self.w  # inner
    def fit(self):
        with Pool(2) as p:  # start
            for _ in range(9):
                g = p.map(self.grad, seeds)  # send
                {}
"""


@pytest.mark.parametrize(
    ("change", "part", "words"),
    [
        ("self.w -= sum(g)", "history", 'if k != "history"}'),
        ("self.w[0] = sum(g)", "data", "Send `data`, if that stays the same, to each worker once"),
        ("self.history.append(g)", None, "its large parts that stay the same"),
        ("print(g, self.w)", "data", "initargs=[self]"),
    ],
)
def test_an_object_that_changes_between_rounds_is_not_sent_only_once(change, part, words):
    assert words in "\n".join(advice(TRAINER.format(change), "send-once", part=part))


def test_nothing_is_left_out_of_an_object_whose_methods_were_not_all_recorded():
    code = TRAINER.format("self.w -= sum(g)").replace("  # task", "").replace("  # inner", "")

    assert "__getstate__" not in "".join(advice(code, "send-once", part="data"))


def test_a_value_that_changes_may_be_sent_once_to_a_pool_that_is_new_in_each_round():
    code = "for w in ws:\n    with Pool() as p:  # start\n        p.map(partial(f, w), rows)  # send"

    assert "initargs=[w]" in "".join(advice(code, "send-once"))


@pytest.mark.parametrize(
    ("start", "call", "engine", "api", "last"),
    [
        ("Pool()", "p.apply_async(f, (w, table))", "multiprocessing", "Pool.apply_async", "p.apply_async(f_one, [w])"),
        ("Client()", "p.submit(f, w, table)", "distributed", "Client", "table = p.scatter(table, broadcast=True)"),
        ("Pool()", "p.map(partial(f, w, table), xs)", "multiprocessing", "Pool.map", "initargs=[table])"),
    ],
)
def test_of_two_values_the_one_that_changes_is_still_sent_with_each_task(start, call, engine, api, last):
    code = f"p = {start}  # start\nfor step in steps:\n    out = [{call} for k in ks]  # send\n    w = w - sum(out)"

    lines = advice(code, "send-once", engine=engine, api=api)

    assert lines[0].startswith("Send `table` to")
    assert last in lines[-1]


@pytest.mark.parametrize(
    "code",
    [
        "p = Pool()  # start\ntable = load()\np.map(partial(f, table), xs)  # send",
        "def run(table):\n    p.map(partial(f, table), xs)  # send\np = Pool()  # start",
    ],
)
def test_a_value_that_is_made_after_the_pool_needs_a_later_start(code):
    assert "start the workers later" in advice(code, "send-once")[0]


@pytest.mark.parametrize(("more", "is_same"), [("pass", True), ("X[0] = 1", False)])
def test_an_array_that_is_cut_up_in_each_round_is_sent_once(more, is_same):
    code = f"p = Pool()  # start\nfor _ in rounds:\n    p.map(f, np.array_split(X, 8))  # send\n    {more}"

    assert (advice(code, "send-less", sent_bytes=10**9)[-1] == "p = Pool(initializer=keep, initargs=[X])") == is_same


def test_a_lock_that_is_only_handed_over_too_often_is_taken_once():
    code = "def count(words):\n    for word in words:\n        with lock:  # slow\n            counts[word] += 1"

    assert "Take `lock` only once, below the loop" in advice(code, "shorten-lock")[0]


def test_a_table_in_a_managers_namespace_is_not_taken_for_a_result():
    code = "def work(ns):\n    return ns.table[0]  # slow\nif main:\n    ns = m.Namespace()\n    ns.table = load()\n"
    code += "    p.map(work, [ns])  # send"

    assert advice(code, "merge-results", sent="NamespaceProxy")[0].startswith("Each use of `ns.table` copies")


def test_a_pool_whose_block_alone_waits_needs_only_to_move():
    code = "for x in xs:\n    with ProcessPoolExecutor() as e:  # start\n        out.append(e.submit(f, x))  # send"

    [prose] = advice(code, "submit-together", api="Executor.submit", engine="futures")

    assert prose.startswith("Move `with ProcessPoolExecutor() as e:` above the loop: the end of its block")


@pytest.mark.parametrize(
    ("code", "words"),
    [
        ("grid = a * b  # slow\np.map(f, grid)  # send", "before the first task. If `grid` is the same"),
        ("out = p.map(f, grid)  # send\ntotal = out * 2  # slow", "after the last task"),
        ("for _ in xs:\n    grid = a * b  # slow\n    p.map(f, grid)  # send", NEUTRAL),
    ],
)
def test_a_step_outside_the_tasks_is_told_apart_by_where_it_stands(code, words):
    assert words in advice(code, "move-into-tasks")[0]


def test_a_method_of_what_is_scattered_is_called_inside_the_task():
    code = "model = load()\nout = [client.submit(model.predict, part) for part in parts]  # send"

    lines = advice(code, "send-once", api="Client", engine="distributed", sent="Forest")

    assert (
        lines[-1] == "out = [client.submit(lambda model, *rest: model.predict(*rest), model, part) for part in parts]"
    )
