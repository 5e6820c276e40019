"""What the probe reads of memory and the collector in real processes, and that the job does not notice."""

import subprocess

import pytest

from tests.harm.test_references import under_stress
from tests.support.command import RECORDING, diagnose, run_script, write_script
from tests.support.interpreters import everywhere
from tests.support.side_by_side import same_as_bare

pytestmark = pytest.mark.jobs


def test_collector_time_agrees_with_the_jobs_own_callback(tmp_path):
    source = """
        import gc, time

        clock = []
        gc.callbacks.append(lambda phase, info: clock.append(time.perf_counter()))
        rows = [[number] for number in range(300_000)]
        for _ in range(200):  # For many samples, since the last one may find the loop over.
            gc.collect()
        gc.callbacks.clear()  # One more collection could come between the two sums.
        print(sum(clock[1::2]) - sum(clock[::2]))
    """
    result = run_script(tmp_path, source)

    collector = result.run.processes[0].gc
    assert collector.seconds == pytest.approx(float(result.stdout), rel=0.1)
    assert 100 <= collector.explicit_count <= 205 < collector.count  # A call that comes when one is due is automatic.
    line = max(collector.lines, key=lambda line: line.seconds).place
    assert result.run.sources[line.file][line.line].text == "gc.collect()"


def test_an_interrupt_during_a_collection_reaches_the_job(tmp_path):
    source = """
        import gc, signal

        rows = [[number] for number in range(300_000)]
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        for _ in range(10):
            try:
                signal.setitimer(signal.ITIMER_REAL, 0.002)
                for _ in range(50):
                    gc.collect()
                print("swallowed")
            except KeyboardInterrupt:
                pass
    """
    assert same_as_bare(tmp_path, source).stdout == ""


@everywhere
def test_the_job_finds_only_its_own_callbacks_and_they_work_as_ever(tmp_path, python):
    source = """
        import gc, sys, time, weakref

        def failing(phase, info):
            raise AttributeError(phase)

        def noting(phase, info):
            print(phase, sorted(info), sys._getframe(1).f_code.co_name, len(gc.callbacks))

        gc.disable()
        sys.unraisablehook = lambda unraisable: print(unraisable.exc_value)
        print(gc.callbacks)
        gc.callbacks += [failing, noting]
        gc.collect()
        gc.callbacks.clear()
        alive = weakref.ref(noting)
        del noting
        print(alive())
        gc.collect()
        time.sleep(0.2)
    """
    script = write_script(tmp_path, source)
    bare = subprocess.run([python, script], capture_output=True, text=True)
    result = diagnose(tmp_path, "run", "-o", RECORDING, "--python", python, script)

    assert result.stdout == bare.stdout
    assert result.run.processes[0].gc.explicit_count == 2


def test_a_view_is_weighed_with_its_base_and_none_of_the_jobs_code_runs(tmp_path):
    source = """
        import time
        import numpy as np

        def refuse(*_):
            print("called")

        class Nosy(dict):
            __len__ = __iter__ = __sizeof__ = __reversed__ = __getattr__ = values = refuse

        def main():
            corners = Nosy()
            for number in range(60):
                corners[number] = np.ones(250_000)[:4]
            time.sleep(1.5)

        main()
    """
    result = run_script(tmp_path, source)

    holder = max(result.run.processes[0].memory.holders, key=lambda holder: holder.size)
    assert (result.stdout, holder.function, holder.name, holder.length) == ("", "main", "corners", 60)
    assert (holder.size, holder.behind_views) == pytest.approx((120e6, 120e6), rel=0.05)


@everywhere
def test_a_survey_holds_nothing_while_the_job_runs(tmp_path, python):
    source = """
    class Item:
        pass

    while len(probe._memory._parts) < 2:
        time.sleep(0.01)
    levels = probe._memory._parts[1]
    probe.sample = lambda *_: levels._survey()

    def main():
        items, counts, goal = {"kept": [Item()]}, set(), looks[0] + 15
        while looks[0] < goal:
            items["new"] = [Item()]
            alive = weakref.ref(items["new"][0])
            del items["new"]
            assert alive() is None
            counts.add(tuple(map(sys.getrefcount, (items, items["kept"], items["kept"][0]))))
        assert len(counts) == 1, counts

    main()
    """
    under_stress(tmp_path, source, python)
