"""The garbage collector runs in the job's own threads, with the job's own thresholds."""

from tests.support.interpreters import everywhere
from tests.support.side_by_side import same_as_bare

# Each collection finds one of these, which leaves another behind.
FINALIZERS = """
        import _thread, gc, json, sqlite3, time

        threads = set()

        class Cycle:
            def __init__(self):
                self.me = self

            def __del__(self):
                threads.add(_thread.get_ident())
                if Cycle:
                    Cycle()

        def repeat(step):
            kept, deadline = [], time.monotonic() + 1.5
            Cycle()
            while time.monotonic() < deadline:
                kept = [*kept[-40:], step()]
            gc.collect()
            print(threads == {_thread.get_ident()})
"""


def test_finalizers_run_in_the_jobs_own_thread(tmp_path):
    source = """
        import _thread, gc, time

        threads = set()
        gc.set_threshold(700)

        class Cycle:
            def __init__(self):
                self.me = self

            def __del__(self):
                threads.add(_thread.get_ident())

        for _ in range(20):
            gc.collect(0)
            kept = [Cycle()]
            while gc.get_count()[0] < 695:
                kept.append(Cycle())
            del kept
            time.sleep(0.04)
        print(threads == {_thread.get_ident()})
    """
    assert same_as_bare(tmp_path, source).stdout == "True\n"


@everywhere
def test_a_collection_that_falls_due_inside_c_code_stays_with_the_job(tmp_path, python):
    """`fetchall` makes many objects, and lets go of the GIL at each row."""
    source = """
        database = sqlite3.connect(":memory:")
        database.execute("create table numbers(n)")
        database.executemany("insert into numbers values(?)", zip(range(20_000)))
        repeat(lambda: database.execute("select n from numbers").fetchall())
        Cycle = None
    """
    assert same_as_bare(tmp_path, FINALIZERS + source, python=python).stdout == "True\n"


@everywhere
def test_a_survey_of_growing_memory_sets_off_no_collection(tmp_path, python):
    source = """
        document = json.dumps([{"values": [number]} for number in range(20_000)])
        repeat(lambda: json.loads(document))
        Cycle = None
    """
    assert same_as_bare(tmp_path, FINALIZERS + source, python=python).stdout == "True\n"


@everywhere
def test_the_job_reads_the_thresholds_that_it_has_set(tmp_path, python):
    source = """
        import gc, time

        wrong, deadline = set(), time.monotonic() + 1.5
        while time.monotonic() < deadline:
            for youngest in (900, 0, 2**31 - 1):
                gc.set_threshold(youngest)
                for _ in range(20_000):
                    if (seen := gc.get_threshold()[:2]) != (youngest, 10):
                        wrong.add(seen)
        print(wrong)
    """
    assert same_as_bare(tmp_path, source, python=python).stdout == "set()\n"
