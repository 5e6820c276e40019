"""Reading a running function's variables leaves the job as it was.

Each script runs on every interpreter that is installed as python3.10 to python3.14, with a thread that samples
as fast as it can.
"""

import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

from diagnose.collectors import probe
from tests.support.interpreters import everywhere

PRELUDE = """
import sys, threading, time, types
package = sys.modules["_diagnose_probe"] = types.ModuleType("_diagnose_probe")
package.__path__ = [sys.argv[1]]
from _diagnose_probe.loops import jumps, reader as readings
from _diagnose_probe.inspection.places import Places
from _diagnose_probe.inspection.snapshot import Snapshot

readings.MAIN_SHARE = readings._FULL_RATE_READINGS = 10**9
reader = readings.LoopReader(types.SimpleNamespace(places=Places(), task_name_of=lambda _: None))
main, seen, rounds = threading.get_ident(), {}, [0]

def sample():
    while True:
        reader.sample(main, Snapshot().stack(main), 0.02, False, True)
        for record in reader.drain():
            seen.update(getattr(record, "values", None) or {})
        rounds[0] += 1
        time.sleep(0)

def wait(samples=3):
    goal = rounds[0] + samples
    while rounds[0] < goal:
        time.sleep(0.0001)

def fail(error):
    import os, traceback
    traceback.print_exception(error.exc_value)
    os._exit(1)

threading.excepthook = fail
sys.setswitchinterval(1e-5)
threading.Thread(target=sample, daemon=True).start()
"""


def run(tmp_path: Path, source: str, python: str = sys.executable) -> None:
    script = tmp_path / "job.py"
    script.write_text(PRELUDE + textwrap.dedent(source))
    done = subprocess.run([python, "-B", script, *probe.__path__], capture_output=True, text=True, timeout=120)
    assert (done.returncode, done.stderr) == (0, "")


@everywhere
def test_an_object_dies_when_the_job_drops_it(tmp_path, python):
    source = """
        import weakref
        class Big:
            pass
        def job():
            for turn in range(20):
                big = Big()
                alive = weakref.ref(big)
                wait()
                del big
                assert alive() is None
        job()
        assert seen["turn"] == 19, seen
    """
    run(tmp_path, source, python)


@everywhere
@pytest.mark.parametrize("hook", ["settrace", "setprofile"])
@pytest.mark.parametrize("signature", ["frame, event, arg", "*args"])
def test_variables_stay_right_under_a_debugger_or_profiler(tmp_path, python, hook, signature):
    source = f"""
        def callback({signature}):
            time.sleep(0)
            return callback
        def job():
            total, goal, count = 0, rounds[0] + 300, 0
            while rounds[0] < goal:
                count += 1
                total += abs(-2)
            return total, count
        sys.{hook}(callback)
        total, count = job()
        assert sys.{hook.replace("set", "get")}() is callback
        assert total == 2 * count
    """
    run(tmp_path, source, python)


@everywhere
def test_a_function_keeps_the_dict_that_it_or_its_callee_asked_for(tmp_path, python):
    source = """
        def query(name):
            scope = sys._getframe(1).f_locals
            wait()
            return scope[name]
        def lends():
            for turn in range(5):
                assert query("turn") == turn
        def uses():
            for turn in range(5):
                scope = locals()
                wait()
                assert scope["turn"] == turn
        lends(), uses()
        assert seen["turn"] == 4, seen
    """
    run(tmp_path, source, python)


@everywhere
def test_none_of_the_jobs_code_is_run(tmp_path, python):
    source = """
        touched = []
        def trap(*args):
            if threading.get_ident() != main:
                touched.append(sys._getframe(1).f_code.co_name)
            return 1
        names = "repr str float int index len bool eq hash getattr getitem iter array".split()
        traps = {f"__{name}__": trap for name in names}
        Meta = type("Meta", (type,), {"__getattr__": trap, "__eq__": trap, "__hash__": trap})
        Lazy = Meta("Lazy", (), {**traps, "loss": property(trap), "__class__": property(trap)})
        def job():
            lazy, sly = Lazy(), [type("Sly", (base,), traps)() for base in (float, list, dict)]
            number, items, table = sly
            lazy.rate = 0.5
            for _ in range(10):
                lazy.loss, lazy.rate, lazy.missing
                wait()
        job()
        assert seen["lazy.rate"] == 0.5, seen
        assert not touched, touched
    """
    run(tmp_path, source, python)


@everywhere
def test_every_kind_of_variable_is_read(tmp_path, python):
    source = """
        class Slotted:
            __slots__ = ("rate", "unset")
        LIMIT = 7
        def outer(free):
            def job(shared, options):
                model = types.SimpleNamespace(inner=Slotted(), history=[1.0, 2.0, 3.0])
                model.inner.rate = 0.25
                for turn in range(LIMIT):
                    lambda: (shared, never)
                    free, options["tol"], model.inner.rate, model.history, turn < 0 and model.inner.unset
                    wait()
                never = later = 1
            job(2, {"tol": 0.5})
        outer(3)
        history = seen["model.history"]
        assert (history.length, history.first, history.last_but_one, history.last) == (3, 1.0, 2.0, 3.0)
        wanted = {"LIMIT": 7, "shared": 2, "free": 3, "options.tol": 0.5, "model.inner.rate": 0.25, "turn": 6}
        assert wanted.items() <= seen.items(), seen
    """
    run(tmp_path, source, python)


@everywhere
def test_a_property_that_takes_an_attributes_place_is_not_run(tmp_path, python):
    source = """
        touched = []
        class Plain:
            pass
        class Computed:
            rate = property(lambda _: touched.append(threading.get_ident()))
        def job(models):
            for model in models:
                model.rate
                wait()
        plain = Plain()
        plain.rate = 0.5
        job([plain] * 5 + [Computed(), plain] * 10)
        assert set(touched) == {main}
        assert seen["model.rate"] == 0.5, seen
    """
    run(tmp_path, source, python)


@everywhere
def test_loops_are_found_in_this_versions_bytecode(tmp_path, python):
    source = """
        for head in ("for _ in x:", "while x:"):
            for length in (1, 300):
                code = compile("a()\\n" + head + "\\n" + "    b()\\n" * length + "c()\\n", "job", "exec")
                assert set(range(3, 3 + length)) <= jumps.loop_lines(code) <= set(range(2, 3 + length))
                assert jumps.outermost_for_lines(code) == ({2} if head.startswith("for") else set())
                nested = head + "\\n    for _ in y:\\n" + "        b()\\n" * length + "    c()\\n"
                assert 2 not in jumps.outermost_for_lines(compile(nested, "job", "exec"))
    """
    run(tmp_path, source, python)


def test_arrays_are_read_without_their_subclass_and_never_in_memory_that_may_be_gone(tmp_path):
    source = """
        import mmap
        import numpy as np
        class Loud(np.ndarray):
            def __array_finalize__(self, _):
                assert threading.get_ident() == main
        def job():
            memory = mmap.mmap(-1, 1 << 20)
            gone = np.ndarray(1 << 17, buffer=memory)
            memory.close()
            loud, wild = np.ones(5).view(Loud), np.array([1e308, 1e308, np.nan])
            huge = np.broadcast_to(np.float32(1e-42), (10**6, 10**6))
            for _ in range(10):
                wait()
        job()
        assert "gone" not in seen
        assert seen["loud"].level == 1 and seen["wild"].level == "nan" and seen["huge"].subnormal == 1, seen
    """
    run(tmp_path, source)


def test_loops_are_still_read_beside_coverage(tmp_path):
    source = """
        import coverage
        def job():
            for turn in range(10):
                wait()
        measure = coverage.Coverage(data_file=None, config_file=False)
        measure.start()
        job()
        measure.stop()
        assert seen["turn"] == 9, seen
        assert job.__code__.co_firstlineno + 2 in measure.get_data().lines(__file__)
    """
    run(tmp_path, source)
