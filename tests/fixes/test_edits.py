"""Each style is edited as expected, and prints what it printed before."""

import textwrap

import pytest

from tests.support.edits import edited, output_of

TOP = """\
import multiprocessing as mp
from concurrent.futures import ProcessPoolExecutor, as_completed
from functools import partial
from itertools import repeat


def f(x):
    return x * x


def look(table, x, scale=1):
    return table[x] * scale


class Model:
    def __init__(self):
        self.table = [3, 1, 4, 1]

    def score(self, x):
        return self.table[x]


table = [5, 9, 2, 6]
"""
DASK = "import dask\nimport dask.array as da\n\n"

# name: the remedy's action, the code below TOP, and what the first edit must contain.
STYLES = {
    "chunksize by position": (
        "batch",
        "with mp.Pool(2) as p:\n    print(p.map(f, range(9), 1))  # here",
        "range(9), 4))",
    ),
    "chunksize in a constant": (
        "batch",
        "SIZE = 1\nwith mp.Pool(2) as p:\n    print(list(p.imap(f, range(9), chunksize=SIZE)))  # here",
        "SIZE = 4",
    ),
    "a line for each argument": (
        "batch",
        "with mp.Pool(2) as p:\n    r = p.map(  # here\n        f,\n        range(9),\n    )\nprint(r)",
        "        range(9),\n        chunksize=4,\n    )",
    ),
    "batch_size": (
        "batch",
        """
        from joblib import Parallel, delayed
        print(Parallel(n_jobs=1)(delayed(f)(x) for x in range(9)))  # here
        """,
        "Parallel(n_jobs=1, batch_size=4)",
    ),
    "submit for each item": (
        "batch",
        """
        with ProcessPoolExecutor(2) as ex:
            futures = [ex.submit(f, x) for x in range(9)]  # here
            print(sum(each.result() for each in as_completed(futures)))
        """,
        "results = ex.map(f, range(9), chunksize=4)",
    ),
    "apply_async in a loop": (
        "batch",
        """
        with mp.Pool(2) as p:
            jobs = []
            for x in range(4):
                jobs.append(p.apply_async(look, args=(table, x)))  # here
            for job in jobs:
                print(job.get())
        """,
        "p.starmap(look, [(table, x) for x in range(4)], chunksize=4)",
    ),
    "a dict of futures": (
        "batch",
        """
        with ProcessPoolExecutor(2) as ex:
            futures = {ex.submit(look, table, x): x for x in range(4)}  # here
            print(sorted((futures[each], each.result()) for each in as_completed(futures)))
        """,
        "for key, result in results",
    ),
    "delayed calls that a delayed call adds up": (
        "batch",
        DASK + "@dask.delayed\ndef g(x):\n    return -x\nparts = []\nfor x in range(9):\n    parts.append(g(x))\n"
        "total = dask.delayed(tuple)(parts)\nprint(total.compute())  # here",
        "dask.delayed(run_batch)(g, batch)",
    ),
    "delayed calls with a keyword": (
        "batch",
        DASK + "parts = [dask.delayed(look)(table, x, scale=3) for x in range(4)]\nprint(dask.compute(*parts))  # here",
        "dask.delayed(run_batch)(look, batch, scale=3)",
    ),
    "a pool that is passed in": (
        "send-once",
        """
        def run(pool, rows):
            work = partial(look, rows)
            return pool.map(work, range(4))  # here
        with mp.Pool(2) as p:
            print(run(p, table))
        """,
        "initargs=(table,)",
    ),
    "a pool in a field": (
        "send-once",
        """
        class Runner:
            def __init__(self, rows):
                self.rows = rows
                self.pool = mp.Pool(2)
            def run(self):
                with self.pool:
                    return self.pool.starmap(look, [(self.rows, x) for x in range(4)])  # here
        print(Runner(table).run())
        """,
        "initargs=(self.rows,)",
    ),
    "data once for each batch": (
        "send-once",
        """
        from joblib import Parallel, delayed
        print(Parallel(n_jobs=1)(delayed(look)(table, x) for x in range(4)))  # here
        """,
        "Parallel(n_jobs=1, batch_size=2)(",
    ),
    "results in a field": (
        "submit-together",
        """
        class Study(Model):
            def run(self):
                self.results = []
                with mp.Pool(2) as self.pool:
                    for x in range(4):
                        self.results.append(self.pool.apply_async(self.score, (x,)).get())  # here
                return self.results
        print(Study().run())
        """,
        "self.results.append(future.get())",
    ),
    "a lambda for processes": (
        "use-processes",
        """
        from concurrent.futures import ThreadPoolExecutor
        def main(scale):
            with ThreadPoolExecutor(2) as ex:
                return list(ex.map(lambda x: look(table, x, scale), range(4)))  # here
        print(main(3))
        """,
        "def look_task(scale, x):\n    return look(table, x, scale)",
    ),
    "an inner function for processes": (
        "use-processes",
        """
        from concurrent.futures import ThreadPoolExecutor
        def main(scale):
            def scaled(x):
                row = table[x]  # The comment stays.
                return row * scale
            with ThreadPoolExecutor(2) as ex:
                return [ex.submit(scaled, x).result() for x in range(4)]  # here
        print(main(3))
        """,
        "\ndef scaled(scale, x):\n    row = table[x]  # The comment stays.",
    ),
    "delayed for each item": (
        "batch",
        DASK + "tasks = [dask.delayed(f)(x) for x in range(9)]\nprint(dask.compute(*tasks))  # here",
        "in_batches([(x,) for x in range(9)], 4)",
    ),
    "partial": (
        "send-once",
        "with mp.Pool(2) as p:\n    print(p.map(partial(look, table, scale=2), range(4)))  # here",
        "return look(worker_table, *args, scale=2)",
    ),
    "bound method": (
        "send-once",
        """
        def main():
            model = Model()
            with ProcessPoolExecutor(2) as ex:
                print(list(ex.map(model.score, range(4))))  # here
        main()
        """,
        "ProcessPoolExecutor(2, initializer=init_worker, initargs=(model,))",
    ),
    "own method": (
        "send-once",
        """
        class Runner(Model):
            def run(self):
                with mp.Pool(2) as p:
                    return p.map(self.score, range(4))  # here
        print(Runner().run())
        """,
        "initargs=(self,)",
    ),
    "starmap": (
        "send-once",
        "with mp.Pool(2) as p:\n    print(p.starmap(look, [(table, x) for x in range(4)]))  # here",
        "[(x,) for x in range(4)]",
    ),
    "one tuple": (
        "send-once",
        """
        def task(job):
            x, rows = job
            return rows[x]
        jobs = [(x, table) for x in range(4)]
        with mp.Pool(2) as p:
            print(p.map(task, jobs))  # here
        """,
        "return task((item[0], worker_table))",
    ),
    "repeat": (
        "send-once",
        "with ProcessPoolExecutor(2) as ex:\n    print(list(ex.map(look, repeat(table), range(4))))  # here",
        "ex.map(look_in_worker, range(4))",
    ),
    "submit with data": (
        "send-once",
        """
        with ProcessPoolExecutor(2) as ex:
            futures = [ex.submit(look, table, x, scale=x) for x in range(4)]  # here
            print([each.result() for each in futures])
        """,
        "ex.submit(look_in_worker, x, scale=x)",
    ),
    "delayed with data": (
        "send-once",
        DASK + "tasks = [dask.delayed(look)(table, x) for x in range(4)]\nprint(dask.compute(*tasks))  # here",
        "shared_table = dask.delayed(table, traverse=False)",
    ),
    "with in a loop": (
        "reuse-workers",
        """
        for step in range(3):
            items = range(step)
            with mp.Pool(2) as p:  # here
                squares = p.map(f, items)
            print(squares)
        """,
        "with mp.Pool(2) as p:  # here\n    for step in range(3):\n        items = range(step)\n        squares =",
    ),
    "close and join in a loop": (
        "reuse-workers",
        """
        step = 0
        while (step := step + 1) < 3:
            p = mp.Pool(2)  # here
            print(p.map(f, range(step)))
            p.close()
            p.join()
        """,
        "with mp.Pool(2) as p:\n    while",
    ),
    "a pool for each call": (
        "reuse-workers",
        """
        def evaluate(items):
            with ProcessPoolExecutor(2) as ex:  # here
                return list(ex.map(f, items))
        print([evaluate(range(n)) for n in range(3)])
        """,
        "ex = kept_pool(ProcessPoolExecutor, 2)",
    ),
    "result in a loop": (
        "submit-together",
        """
        with ProcessPoolExecutor(2) as ex:
            for x in range(4):
                future = ex.submit(f, x)  # here
                print(x, future.result())
        """,
        "    for x, future in pending:\n        print(x, future.result())",
    ),
    "apply in a loop": (
        "submit-together",
        """
        total = 0
        with mp.Pool(2) as p:
            for x in range(4):
                total += p.apply(f, (x,))  # here
        print(total)
        """,
        "pending = [p.apply_async(f, (x,)) for x in range(4)]",
    ),
    "get in a comprehension": (
        "submit-together",
        "with mp.Pool(2) as p:\n    print({x: p.apply_async(f, (x,)).get() for x in range(4)})  # here",
        "{x: future.get() for x, future in [(x, p.apply_async(f, (x,))) for x in range(4)]}",
    ),
    "compute in a comprehension": (
        "submit-together",
        DASK + "print([dask.delayed(f)(x).compute() for x in range(4)])  # here",
        "list(dask.compute(*[dask.delayed(f)(x) for x in range(4)]))",
    ),
    "compute in a loop": (
        "keep-results",
        DASK + "a = da.arange(9)\nfor n in range(3):\n    b = a > n\n    print(n, b.sum().compute())  # here",
        "for n, result in dask.compute(*pending):",
    ),
    "computes in a row": (
        "keep-results",
        DASK + "a = da.arange(9)\nlow = a.min().compute()\nprint(low, a.max().compute())  # here",
        "low, max_value = dask.compute(a.min(), a.max())",
    ),
    "persist": (
        "keep-results",
        DASK + "a = da.arange(9) ** 2\nmean = a.mean().compute()\nprint((a > mean).sum().compute())  # here",
        "a = a.persist()",
    ),
    "chunks upstream": (
        "larger-chunks",
        DASK + "N = 2\na = da.ones((8, 8), chunks=(N, N))\nb = a + 1\nprint(b.sum().compute())  # here",
        "chunks=(4, 4)",
    ),
    "npartitions": (
        "larger-chunks",
        "import dask.bag as db\nb = db.range(16, npartitions=8)\nprint(b.sum().compute(scheduler='sync'))  # here",
        "npartitions=2",
    ),
    "longest first": (
        "longest-first",
        "with mp.Pool(2) as p:\n    print(p.map(sum, [[1], [2, 3, 4], [5, 6]]))  # here",
        "longest_first(lambda ordered: p.map(sum, ordered, chunksize=1), [[1], ",
    ),
    "threads to processes": (
        "use-processes",
        """
        from multiprocessing.pool import ThreadPool
        class Job:
            def __init__(self):
                self.pool = ThreadPool(2)
            def run(self):
                with self.pool:
                    return self.pool.map(f, range(4))  # here
        print(Job().run())
        """,
        "self.pool = Pool(2)",
    ),
    "processes to threads": (
        "return-less",
        "with ProcessPoolExecutor(2) as ex:\n    print(list(ex.map(f, range(4))))  # here",
        "with ThreadPoolExecutor(2)",
    ),
    "more threads": ("more-threads", "with mp.Pool(2) as p:\n    print(p.map(f, range(4)))  # here", "ThreadPool(4)"),
    "more workers": ("more-workers", "N = 1\nwith mp.Pool(N) as p:\n    print(p.map(f, range(4)))  # here", "N = 2"),
    "below the guard": (
        "guard-top-level",
        """
        items = list(range(4))  # here
        if __name__ == "__main__":
            with mp.Pool(2) as p:
                print(p.map(f, items))
        """,
        '"__main__":\n    items = list(range(4))',
    ),
    "a set": (
        "use-set",
        "def known(x):\n    return x in table  # here\nprint(list(map(known, range(9))))",
        "table_set = set(table)",
    ),
    "a set beside a growing list": (
        "use-set",
        "seen = []\nfor x in [1, 2, 1]:\n    if x not in seen:  # here\n        seen.append(x)\nprint(seen)",
        "seen_set.add(seen[-1])",
    ),
    "append": (
        "append-in-place",
        "r = []\nfor x in range(3):\n    r = r + [x]  # here\nprint(r)",
        "r.append(x)  # here",
    ),
    "concatenate": (
        "concat-once",
        "import numpy as np\nr = np.empty(0)\nfor x in range(3):\n    r = np.append(r, x)  # here\nprint(r)",
        "r = np.concatenate(r_parts, axis=None)",
    ),
    "patterns": (
        "compile-once",
        "import re\nprint([re.sub(p, '-', 'aB', flags=re.I) for p in 'ab'])  # here",
        "compiled(p, re.I).sub('-', 'aB')",
    ),
    "a load in each task": (
        "load-once",
        """
        import io, json
        def task(text, x):
            with io.StringIO(text) as file:
                rows = json.load(file)  # here
            return rows[x]
        print(task("[1, 2]", 0), task("[1, 2]", 1), task("[3]", 0))
        """,
        "    rows = cached_rows(text)",
    ),
    "collect": ("drop-collect", "import gc\ndef g():\n    gc.collect()  # here\nprint(g())", "def g():\n    pass"),
}

# name: the remedy's action, and code for which its usual edit would be unsound.
TRAPS = {
    "each task needs the last": (
        "submit-together",
        """
        with ProcessPoolExecutor(2) as ex:
            for _ in range(4):
                future = ex.submit(f, table)  # here
                table = future.result()
        """,
    ),
    "results change the input in place": (
        "submit-together",
        "with mp.Pool(2) as p:\n    for x in range(4):\n        table.append(p.apply(look, (table, x)))  # here",
    ),
    "the loop may stop early": (
        "submit-together",
        "with mp.Pool(2) as p:\n    for x in range(4):\n        if p.apply(f, (x,)):  # here\n            break",
    ),
    "one argument is filled anew": (
        "submit-together",
        "with mp.Pool(2) as p:\n    for x in range(4):\n        table[0] = x\n        p.apply(sum, (table,))  # here",
    ),
    "the task reads the field that the results go to": (
        "submit-together",
        """
        class Study(Model):
            def run(self, p):
                for x in range(4):
                    self.table.append(p.apply_async(self.score, (-1,)).get())  # here
        """,
    ),
    "a lambda fills a list": (
        "use-processes",
        "with mp.pool.ThreadPool(2) as p:\n    p.map(lambda x: table.append(x), range(4))  # here",
    ),
    "the keys come from a generator": (
        "batch",
        """
        items = (x for x in range(4))
        with ProcessPoolExecutor(2) as ex:
            futures = {ex.submit(f, x): x for x in items}  # here
            print([(futures[each], each.result()) for each in futures])
        """,
    ),
    "threads fill a table": (
        "use-processes",
        """
        def fill(x):
            table[x] = x
        with mp.pool.ThreadPool(2) as p:
            p.map(fill, range(4))  # here
        print(table)
        """,
    ),
    "tasks seed the global generator": (
        "return-less",
        "import random\ndef draw(x):\n    random.seed(x)\nwith mp.Pool(2) as p:\n    p.map(draw, range(4))  # here",
    ),
    "the data changes between rounds": (
        "send-once",
        """
        def bump(rows):
            rows[0] += 1
        def task(rows, x):
            return __import__("os").getpid() + rows.pop()
        with mp.Pool(2) as p:
            for _ in range(3):
                p.map(partial(task, table), range(4))  # here
                bump(table)
        """,
    ),
    "forked workers read a changing global": (
        "reuse-workers",
        """
        def task(x):
            return x + step
        for step in range(3):
            with mp.Pool(2) as p:  # here
                print(p.map(task, range(4)))
        """,
    ),
    "only closing waits for the tasks": (
        "reuse-workers",
        "for step in range(3):\n    with ProcessPoolExecutor(2) as ex:  # here\n        ex.submit(f, step)",
    ),
    "earlier lists are kept": (
        "append-in-place",
        "r, history = [], []\nr = []\nfor x in range(3):\n    r = r + [x]  # here\n    history.append(r)",
    ),
    "the list is changed elsewhere": (
        "use-set",
        "def known(x):\n    return x in table  # here\ndef learn(x):\n    table.append(x)",
    ),
}


def job(code: str) -> str:
    return TOP + textwrap.dedent(code).strip("\n") + "\n"


@pytest.mark.parametrize(("action", "code", "expected"), STYLES.values(), ids=STYLES)
def test_an_edit_keeps_the_output(action, code, expected):
    first = edited(job(code), action, value=4 if action != "more-workers" else 2)[0]
    assert expected in first
    assert output_of(first) == output_of(job(code)) != ""


@pytest.mark.parametrize(("action", "code"), TRAPS.values(), ids=TRAPS)
def test_an_unsound_edit_is_not_made(action, code):
    assert edited(job(code), action, value=4) == []


@pytest.mark.parametrize(
    ("action", "remedy", "before", "after"),
    [
        ("use-processes", {}, 'Parallel(2, prefer="threads")(tasks)', "Parallel(2)(tasks)"),
        ("use-processes", {}, "total.compute()", 'total.compute(scheduler="processes")'),
        (
            "use-processes",
            {"value": 2},
            "Client(processes=False).map(f, items)",
            "Client(n_workers=2, threads_per_worker=1).map(f, items)",
        ),
        ("keep-workers", {}, "Pool(2, maxtasksperchild=1)", "Pool(2)"),
        ("spread", {}, "c.map(f, x, workers=w)", "c.map(f, x, workers=w, allow_other_workers=True)"),
        (
            "keep-workers-alive",
            {"api": "DataLoader", "setting": "persistent_workers"},
            "DataLoader(data, num_workers=2)",
            "DataLoader(data, num_workers=2, persistent_workers=True)",
        ),
        (
            "set-option",
            {"api": "ones", "setting": "chunks", "text": "(5, 9)"},
            "ones(n, chunks=1)",
            "ones(n, chunks=(5, 9))",
        ),
        (
            "set-option",
            {"api": "from_pandas", "setting": "npartitions", "text": "8"},
            "from_pandas(df, chunksize=10)",
            "from_pandas(df, npartitions=8)",
        ),
        ("append-call", {"api": "map", "text": ".persist()"}, "b = a.map(f)", "b = a.map(f).persist()"),
        ("drop-option", {"api": "set_index", "setting": "divisions"}, "a.set_index(k, divisions=d)", "a.set_index(k)"),
        (
            "plain-rows",
            {"text": "t['y'] = list(map(f, rows))"},
            "t['y'] = t.apply(f, axis=1)",
            "t['y'] = list(map(f, rows))",
        ),
        ("skip-sort", {"text": "out.append(d.argmin())"}, "out.append(np.argsort(d)[0])", "out.append(d.argmin())"),
        ("drop-call", {"api": "set_index"}, "b = a.set_index('k').sum()", "b = a.sum()"),
        ("one-partition", {"api": "merge", "setting": "right"}, "a.merge(b)", "a.merge(b.repartition(npartitions=1))"),
        ("whole-column", {"setting": "a.x + 1"}, "b = a.x.apply(lambda v: v + 1).sum()", "b = (a.x + 1).sum()"),
    ],
)
def test_one_call_is_changed(action, remedy, before, after):
    assert edited(f"{before}  # here\n", action, **remedy)[0] == f"{after}  # here\n"


def test_a_field_that_changes_is_not_sent_at_the_start():
    code = """
        class Runner:
            def __init__(self):
                self.rows = [1]
                self.pool = mp.Pool(2)
            def learn(self):
                self.rows[0] += 1
            def run(self):
                return self.pool.map(partial(look, self.rows), [0])  # here
    """
    assert not any("initializer" in each for each in edited(job(code), "send-once"))


def test_data_is_scattered_once_before_the_loop():
    source = "client = Client()\nrows = load()\nfor x in items:\n    client.submit(f, rows, x)  # here\n"
    assert edited(source, "send-once")[0].splitlines()[2:] == [
        "[shared_rows] = client.scatter([rows], broadcast=True)",
        "for x in items:",
        "    client.submit(f, shared_rows, x)  # here",
    ]


def test_native_threads_are_limited_before_any_import():
    [source] = edited('"""Doc."""\nimport numpy\nimport os\nnumpy.dot(a, b)  # here\n', "limit-threads", value=1)
    assert source.startswith('"""Doc."""\nimport os\n')
    assert source.index('os.environ["OPENBLAS_NUM_THREADS"] = "1"') < source.index("import numpy")
    assert source.count("import os") == 1


def test_the_heap_is_frozen_once_in_a_process():
    [source] = edited('def task():\n    """Doc."""\n    work()  # here\n', "freeze-gc")
    assert "freeze_once = functools.cache(gc.freeze)" in source
    assert '"""Doc."""\n    freeze_once()' in source


def test_a_plain_dict_of_many_items_is_scattered_as_a_subclass():
    source = "client = Client()\nrows = load()\nfor x in items:\n    client.submit(f, rows, x)  # here\n"

    first = edited(source, "send-once", subject="rows", setting="dict")[0]

    assert first.index("class Whole(dict):") < first.index("[shared_rows] = client.scatter([Whole(rows)], broadcast")


@pytest.mark.parametrize(("new", "is_edited"), [("total += fast(x)", True), ("total -= fast(x)", False)])
def test_a_faster_statement_may_add_to_the_same_total(new, is_edited):
    assert edited("total += slow(x)  # here\n", "use-faster-call", text=new) == [f"{new}  # here\n"] * is_edited
