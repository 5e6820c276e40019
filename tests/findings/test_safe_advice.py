"""Advice that is followed word for word must not change what the job computes, or make it fail."""

import sqlite3
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest

from diagnose.analyzers.analyze import analyze
from diagnose.analyzers.attribution.startup import needless_startup, repeated_startup
from diagnose.analyzers.attribution.view import View
from diagnose.analyzers.lines.passes import results_fed_back
from diagnose.analyzers.memory.leak_advice import explain_holder
from diagnose.analyzers.memory.uses import Uses
from diagnose.analyzers.source import statement_at
from diagnose.recording.memory import Holder
from diagnose.recording.model import Sample
from diagnose.recording.place import Place
from tests.findings.test_advice import advice
from tests.support.hot_code import Hot, hot_run
from tests.support.source import record_source
from tests.support.timelines import back_to_back, timeline


@pytest.mark.parametrize(
    ("change", "is_told"), [("weights = out", True), ("weights[0] = out", True), ("other = weights", False)]
)
def test_a_pool_that_is_kept_would_miss_a_global_that_changes(change, is_told):
    code = f"""
        def work(seed):
            return weights[seed]
        for _ in rounds:
            with Pool() as pool:  # start
                out = pool.map(work, seeds)  # send
            {change}
    """
    assert ("what the loop does to `weights`" in advice(code, "reuse-workers")[0]) == is_told


def test_a_pool_that_is_kept_is_not_given_what_the_loop_sets():
    code = "for n in ns:\n    with Pool(2, initializer=keep, initargs=(n,)) as pool:  # start\n        pass"

    assert advice(code, "reuse-workers")[1] == "with Pool(2) as pool:"


@pytest.mark.parametrize(
    ("task", "passed", "words"),
    [
        ("def work(n, out):\n        out.append(n)", "work", "return what it now stores in `out`"),
        ("def work(n):\n        return n", "work", "move `work` to the top level"),
        ("def work(n):\n        return n", "lambda n: work(n)", "A lambda cannot be sent"),
    ],
)
def test_what_does_not_reach_another_process_is_named(task, passed, words):
    code = f"def run():\n    {task}  # slow\n    with ThreadPoolExecutor() as e:  # start\n"
    code += f"        e.map({passed}, xs)  # send"

    assert words in advice(code, "use-processes", 2, api="Executor.map", engine="futures")[0]


def test_a_search_that_stops_early_is_not_handed_over_whole():
    code = "for n in count():\n    found = e.submit(f, n).result()  # send\n    if found:\n        break"

    [prose] = advice(code, "submit-together", api="Executor.submit", engine="futures")

    assert "8 at a time" in prose


@pytest.mark.parametrize(
    ("above", "below", "needed"),
    [
        ("pass", "state = r.get()", {"state"}),
        ("pass", "state.append(r.get())", {"state"}),
        ("state = history[-1]", "history.append(r.get())", {"state"}),
        ("state = load(k)", "state = r.get()", set()),
        ("pass", "state += 1", set()),
        ("pass", "out[k] = r.get()", set()),
    ],
)
def test_a_call_needs_the_last_one_only_if_its_result_comes_round(above, below, needed):
    run = timeline([[(0, 1)]])
    place = record_source(run, f"for k in ks:\n    {above}\n    r = p.send(state, k)  # send\n    {below}")["send"]
    statement = statement_at(run, place)

    assert results_fed_back(statement, statement.call("send").node) == needed


def test_a_step_that_reads_what_the_lock_guards_stays_under_it():
    code = """
        def add():
            with lock:  # blamed
                digest = slow(state["chain"])  # slow
                state["chain"] = digest
    """
    assert "before you take" not in advice(code, "shorten-lock", callee="slow")[0]


def test_a_dict_that_tells_workers_what_is_done_is_not_simply_made_local():
    code = "def crawl(seen, key):\n    if key not in seen:  # slow\n        seen[key] = True"

    assert "would let them do things twice" in advice(code, "merge-results")[0]


def test_what_a_task_loads_and_then_changes_is_copied():
    code = "def work(k):\n    config = json.load(open('a.json'))  # hot\n    config['k'] = k"

    [finding] = analyze(hot_run(Hot(code, instruction="call"))[0]).findings

    assert finding.advice.endswith("config = copy.copy(config)")


def test_lists_become_tuples_before_they_go_into_a_set():
    code = "def work(a, b):\n    return [a, b] in KNOWN  # hot"
    run, _ = hot_run(Hot(code, instruction="operator", variables={"KNOWN": ("list", 9_000)}))
    made, asked = analyze(run).findings[0].advice.splitlines()[1:]
    names = {"KNOWN": [[1, 2]], "a": 1, "b": 2}

    exec(made, names)

    assert eval(asked.removeprefix("return "), names) is True


@pytest.mark.parametrize(("used", "is_needless"), [("Ridge", False), ("len", True)])
def test_an_import_that_the_task_names_is_not_moved_below_the_guard(used, is_needless):
    run = timeline([back_to_back(4, 1.0, start=2)] * 2)
    code = f"from sklearn import Ridge  # top\ndef work(n):\n    return {used}(n)  # task"
    importing = [record_source(run, code)["top"], Place("<frozen importlib._bootstrap>", 1, "_find_and_load")]
    run.frames = [*run.frames, *importing, Place("/env/site-packages/sklearn/base.py", 1, "<module>")]
    run.stacks.append([2, 3, 4])
    run.workers[0].samples.append(Sample(2, "startup", 2.0))

    assert bool(needless_startup(View(run))) == is_needless


def test_pools_in_a_row_count_though_some_of_their_workers_never_got_to_start():
    run = timeline([[(1.9, 2)], [(3.9, 4)], [(3.9, 4)], [(5.9, 6)]], cores=2)
    for worker, start in zip(run.workers, (0.1, 2.1, 2.1, 4.1), strict=True):
        worker.start, worker.end = start, start + 1.9
        worker.ledger.buckets["startup"] = worker.ledger.buckets.pop("queue_wait")

    assert repeated_startup(View(run)).sum() > 1


@pytest.mark.parametrize(
    ("sent", "line"),
    [("dict", "[table] = c.scatter([table], broadcast=True)"), ("ndarray", "table = c.scatter(table, broadcast=True)")],
)
def test_a_container_is_scattered_as_one_value(sent, line):
    code = "fs = [c.submit(f, k, table=table) for k in ks]  # send"

    assert advice(code, "send-once", api="Client", engine="distributed", sent=sent)[1:] == [line]


@pytest.mark.parametrize(
    "rule", ["r.b / r.a if r.a and r.b > 2 else 0", "1 if not r.a else r.b", "r.a > 1 or not r.b % 2", "r.a or r.b"]
)
def test_the_form_on_whole_columns_takes_numbers_for_true_as_python_does(rule):
    code = f"def work(t):\n    out = t.apply(lambda r: {rule}, axis=1)  # hot"
    run, _ = hot_run(Hot(code, "hot pandas/core/frame.py:apply pandas/core/apply.py:apply_series_generator"))
    table = pd.DataFrame({"a": [0, 1, 2, 4], "b": [3, 4, 5, 1]})
    names = {"t": table, "np": np}

    exec("\n".join(analyze(run).findings[0].advice.splitlines()[1:]), names)

    assert list(names["out"]) == list(table.apply(eval(f"lambda r: {rule}"), axis=1))


@pytest.mark.parametrize(
    ("body", "header"),
    [
        ('out[i] = row["unit price"]', 'for i, row in zip(t.index, t.to_dict("records")):'),
        ('out[i] = row["price"]', "for row in t.itertuples():  # a column is row.column_name, and i is row.Index"),
    ],
)
def test_plain_rows_keep_the_index_and_every_column(body, header):
    code = f"def work(t):\n    for i, row in t.iterrows():  # hot\n        {body}"

    [finding] = analyze(hot_run(Hot(code, "hot pandas/core/frame.py:iterrows"))[0]).findings

    assert finding.advice.splitlines()[-1] == header


def test_threads_keep_a_connection_each():
    run, _ = hot_run(Hot("def work(k):\n    con = sqlite3.connect(':memory:')  # hot", instruction="call"))
    for worker in run.workers:
        worker.is_thread = True
    *top, opening, taking = analyze(run).findings[0].advice.splitlines()[1:]
    names = {"sqlite3": sqlite3}
    exec("\n".join([*top, "def work():", f"    {opening}", f"    {taking}", "    return con"]), names)

    with ThreadPoolExecutor(1) as other:
        assert names["work"]() is names["work"]() is not other.submit(names["work"]).result()


def test_a_batch_does_not_swallow_errors_that_were_caught_one_by_one():
    code = """
        for x in xs:
            future = e.submit(f, x)  # send
            try:
                future.result()
            except KeyError:
                pass
    """

    assert "catch it inside" in advice(code, "batch", 50, api="Executor.submit", engine="futures")[0]


@pytest.mark.parametrize(
    ("body", "words"), [("seen.add(n)", "stores in `seen`"), ("return rng.random()", "draw the same from `rng`")]
)
def test_a_step_that_uses_the_main_processs_state_is_not_just_moved(body, words):
    code = f"rng = Random(0)\nseen = set()\ndef make(n):\n    {body}\np.map(f, [make(n) for n in ns])  # send"

    assert words in advice(code, "move-into-tasks", callee="make")[0]


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ("out.append(step(out[-1]).compute())  # send", "needs the `out`"),
        ("x[n].compute()  # send\n    break", "early"),
    ],
)
def test_a_compute_in_each_pass_is_not_always_one_for_all(body, words):
    [prose] = advice(f"for n in ns:\n    {body}", "submit-together", api="compute", engine="dask")

    assert words in prose


@pytest.mark.parametrize(("line", "action"), [("re.match(pattern, text)", "mend-pattern"), ("fit(text)", "split")])
def test_a_pattern_that_runs_away_on_one_input_is_not_cut_into_pieces(line, action):
    hot = Hot(f"def work(text):\n    return {line}  # hot")
    run, _ = hot_run(hot, [[(0, 10)], back_to_back(40, 0.001)])

    assert analyze(run).findings[0].remedy.action == action


def test_a_task_that_waits_for_tasks_of_its_cluster_gives_up_its_thread():
    code = "def work(k):\n    return client.gather(client.map(leaf, k))  # send"

    assert "with worker_client() as client:" in advice(code, "time-out-wait", 60, api="Client", engine="distributed")


def test_a_wrapper_of_an_executor_gets_its_own_chunksize():
    lines = advice("out = process_map(f, xs, max_workers=2)  # send", "batch", 50, api="Executor.map", engine="futures")

    assert lines[1] == "out = process_map(f, xs, max_workers=2, chunksize=50)"


def test_rows_that_travel_in_many_pairs_are_sent_once():
    code = "p = Pool()  # start\npairs = [(rows[i], rows[j]) for i, j in ij]\np.starmap(f, pairs)  # send"

    assert advice(code, "send-less", sent_bytes=10**9)[-1] == "p = Pool(initializer=keep, initargs=[rows])"


def test_a_task_that_gives_its_argument_back_is_to_return_what_it_adds():
    code = "def f(part):\n    part['n'] = 1\n    return part\np.map(f, parts)  # send"

    assert "Return only what it adds" in advice(code, "return-less", sent_bytes=10**9)[0]


def test_the_calls_of_one_round_are_handed_over_together_though_the_rounds_need_each_other():
    code = "for _ in rounds:\n    out = [e.submit(f, w, x).result() for x in xs]  # send\n    w = sum(out)"

    assert advice(code, "submit-together", api="Executor.submit", engine="futures")[0].startswith("Hand over every")


def test_a_chain_of_tiny_tasks_is_not_cut_into_batches():
    code = "for _ in steps:\n    state = e.submit(f, state).result()  # send"

    [prose] = advice(code, "batch", 30, api="Executor.submit", engine="futures")

    assert "30 steps in a loop of its own" in prose


@pytest.mark.parametrize(("body", "is_told"), [("world[k] += 1", True), ("return world[k]", False)])
def test_a_task_that_changes_what_it_is_sent_must_copy_it(body, is_told):
    code = f"def f(world, k):\n    {body}\np = Pool()  # start\np.map(partial(f, world), ks)  # send"

    assert ("`f` changes its `world`" in advice(code, "send-once")[0]) == is_told


def test_a_global_that_travels_with_its_function_is_named():
    code = "TABLE = load()\nN = 3\ndef f(k):\n    return TABLE[k] * N\nfs = [c.submit(f, k) for k in ks]  # send"

    _, line = advice(code, "send-once", api="Client", engine="distributed", sent="dict")

    assert line.startswith("[TABLE] = c.scatter([TABLE]")


def test_a_pool_in_a_helper_would_miss_a_global_that_its_caller_changes():
    code = """
        def work(n):
            return n + STEP
        def each(items):
            with Pool() as pool:  # start
                return pool.map(work, items)  # send
        for STEP in steps:
            each(ns)  # outer
    """
    assert "what the loop does to `STEP`" in advice(code, "reuse-workers")[0]


def test_a_counter_that_is_set_under_the_lock_is_copied_before_the_call_leaves_it():
    code = """
        def request(self):
            with self.lock:  # blamed
                self.count += 1
                reply = self.send(self.count)  # slow
    """
    [prose] = advice(code, "shorten-lock", callee="send", state="io")

    assert prose.startswith("`self.send` reads `self.count`")


@pytest.mark.parametrize(("read", "is_bounded"), [("HISTORY[-2] - HISTORY[-1]", True), ("sum(HISTORY)", False)])
def test_a_history_is_bounded_only_if_its_old_items_are_never_read(read, is_bounded):
    run = timeline([[(0, 1)]])
    place = record_source(run, f"HISTORY = []\ndef work(x):\n    HISTORY.append(x)  # add\n    return {read}")["add"]
    uses = Uses({"add": [statement_at(run, place)], "other": [statement_at(run, place)]})
    holder = Holder(1.0, place.file, "", "HISTORY", "list", "ndarray", 90, 9 * 10**7)

    _, words, _ = explain_holder(View(run), None, holder, uses, 1e6)

    assert words.endswith("HISTORY = collections.deque(maxlen=2)") == is_bounded


def test_items_that_a_loop_skips_are_not_handed_out():
    code = "for x in xs:\n    if x < 0:\n        continue\n    out.append(e.submit(f, x).result())  # send"

    lines = advice(code, "submit-together", api="Executor.submit", engine="futures")

    assert lines[1] == "pending.append(e.submit(f, x))   # in the loop"


@pytest.mark.parametrize(("guard", "is_mapped"), [("", True), ("    if not x:\n        continue\n", False)])
def test_a_step_is_mapped_over_all_items_only_if_the_loop_runs_it_on_all(guard, is_mapped):
    code = f"p = Pool()  # start\np.map(f, ys)  # send\nfor x in xs:\n{guard}    row = parse(x)  # slow"

    assert ("p.imap(parse, xs)" in " ".join(advice(code, "move-into-tasks", callee="parse"))) == is_mapped


def test_a_task_that_takes_over_a_step_still_takes_its_keywords():
    code = "out = [e.submit(round, float(x), ndigits=1) for x in xs]  # send"
    lines = advice(code, "move-into-tasks", api="Executor.submit", engine="futures", callee="float")[1:]

    with ThreadPoolExecutor(1) as executor:
        scope = {"e": executor, "xs": ["1.26"]}
        exec("\n".join(lines), scope)

    assert scope["out"][0].result() == 1.3


def test_a_list_is_not_told_to_take_in_its_own_items():
    *_, merging = advice("def work(n, results):\n    results.append(n)  # slow", "merge-results", sent="ListProxy")
    names = {"results": [], "returned": [[1], [2, 3]]}

    exec(merging, names)

    assert names["results"] == [1, 2, 3]


def test_no_block_is_left_empty_when_its_only_call_leaves_the_lock():
    code = "def work(n):\n    with lock:  # blamed\n        burn(n)  # slow"

    [prose] = advice(code, "shorten-lock", callee="burn")

    assert "drop `with lock:`" in prose


@pytest.mark.parametrize(("keeping", "is_lost"), [("out.append(n)", True), ("out.put(n)", False)])
def test_what_a_thread_on_a_queue_stores_elsewhere_is_named(keeping, is_lost):
    code = f"""
        def work(todo, out):
            for n in iter(todo.get, None):
                {keeping}  # slow
        todo = queue.Queue()
        Thread(target=work, args=(todo, out)).start()  # send
    """
    [prose] = advice(code, "use-processes", 2, api="Thread", engine="threading")

    assert ("stores in `out` would be lost" in prose) == is_lost


@pytest.mark.parametrize(
    ("first", "api", "ending"),
    [
        ("scores = {}", "Pool.map", "Use its `scores` here."),
        ("best = max({})", "Pool.map", "results = p.map(f, xs)"),
        ("scores = {}", "Pool.imap", "results = list(p.imap(f, xs))"),
        ("scores = list({})", "Pool.imap", "Use its `scores` here."),
    ],
)
def test_an_earlier_result_is_used_again_only_if_all_of_it_was_kept(first, api, ending):
    call = f"p.{api.removeprefix('Pool.')}(f, xs)"
    code = f"{first.format(call)}  # outer\nworst = min({call})  # send"

    assert advice(code, "cache-results", api=api)[-1].endswith(ending)


@pytest.mark.parametrize(("action", "marks"), [("return-less", ("  # send", "")), ("send-less", ("", "  # send"))])
def test_results_that_only_go_back_to_the_workers_stay_there(action, marks):
    code = "def main():\n    parts = p.map(float, xs){}\n    total = sum(p.map(round, parts)){}".format(*marks)

    with ThreadPoolExecutor(1) as executor:
        scope = {"p": executor, "xs": ["1.2", "2.9"]}
        exec("\n".join(advice(code, action, sent_bytes=10**9)[1:]), scope)

    assert scope["total"] == 4


@pytest.mark.parametrize("rest", ["p.map(g, parts)\n    save(parts)", "for _ in rounds:\n        p.map(g, parts)"])
def test_results_that_are_used_twice_are_not_made_in_the_next_task(rest):
    code = f"def main():\n    parts = p.map(f, xs)  # send\n    {rest}"

    assert "f_and_g" not in "".join(advice(code, "return-less", sent_bytes=10**9))
