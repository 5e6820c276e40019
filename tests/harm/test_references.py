"""Whenever the job's code can run, the probe holds none of its objects or frames.

Each job samples itself without a pause, hundreds of times as often as the probe would, while the GIL changes hands
every few microseconds.
"""

import subprocess
import sys

from tests.support.command import RECORDING, REPORT, diagnose, write_script
from tests.support.interpreters import everywhere
from tests.support.side_by_side import faults, same_as_bare

STRESS = """
    import sys, threading, time, weakref

    probe, looks = sys._diagnose_probe, [0]
    type(probe.sampler.loops).sample.__globals__.update(_FULL_RATE_READINGS=10**9)
    probe.sampler.loops._main.share = 1e9

    def look():
        while True:
            probe.sample(False)
            looks[0] += 1

    def turns():
        goal = looks[0] + 400
        while looks[0] < goal:
            yield

    sys.setswitchinterval(1e-5)
    threading.Thread(target=look, daemon=True).start()
"""


def under_stress(folder, source, python=sys.executable):
    """The names of the variables that the probe read."""
    write_script(folder, STRESS + source)
    result = diagnose(folder, "run", "--json", REPORT, "-o", RECORDING, "--python", python, "job.py")
    assert (result.status, faults(result)) == (0, []), result.stderr
    return {variable.name for loop in result.run.loops.loops for variable in loop.variables}


@everywhere
def test_objects_die_when_dropped_and_their_counts_never_move(tmp_path, python):
    source = """
    class Model:
        pass

    def step(model):
        for _ in range(3):
            model.loss = 0.5 * model.loss
        return weakref.ref(model)

    def made():
        model = Model()
        model.loss = 1.0
        return model

    def train():
        kept, loss, counts = made(), 1.0, set()
        kept.history = [1.5, 2.5]
        for _ in turns():
            loss = 0.999 * loss + kept.loss
            model = made()
            alive = step(model)
            del model
            assert alive() is None
            assert step(made())() is None
            counts.add(tuple(map(sys.getrefcount, (kept, kept.history, kept.history[0], sys._getframe()))))
        assert len(counts) == 1, counts

    train()
    """
    assert "loss" in under_stress(tmp_path, source, python)


def test_arrays_can_be_resized_and_their_buffers_released(tmp_path):
    source = """
    import numpy as np

    class Model:
        pass

    def train():
        model, weights, memory = Model(), np.ones(5_000), bytearray(800)
        model.layers = [np.ones(3), np.ones(3)]
        counts = set()
        for turn, _ in enumerate(turns()):
            weights = weights - 0.001 * weights
            weights.resize(5_000 + turn % 2)
            counts.add(sys.getrefcount(model.layers[0]))  # On Python 3.14, NumPy never resizes an item in place.
            view = np.frombuffer(memory)
            view += 1
            del view
            memory.extend(b"")
            memory.pop(), memory.append(0)
        assert len(counts) == 1, counts

    train()
    """
    assert "weights" in under_stress(tmp_path, source)


def test_a_thread_that_has_ended_is_freed(tmp_path):
    source = """
    for _ in turns():
        thread = threading.Thread(target=time.sleep, args=(0.001,))
        thread.start()
        thread.join()
        alive, idents = weakref.ref(thread), {thread.ident}
        while idents & set(threading._active):
            pass
        del thread
        assert alive() is None
    """
    under_stress(tmp_path, source)


def test_a_task_that_fails_leaves_no_cycle(tmp_path):
    source = """
        import concurrent.futures, gc, weakref

        class Big:
            pass

        gc.disable()
        big = Big()
        with concurrent.futures.ThreadPoolExecutor(1) as executor:
            future = executor.submit(abs, big)
        references = weakref.ref(big), weakref.ref(future)
        del big, future
        print([reference() for reference in references])
    """
    assert same_as_bare(tmp_path, source).stdout == "[None, None]\n"


def test_code_that_the_job_compiled_is_freed(tmp_path):
    source = """
        import time, weakref

        scope = {"time": time}
        exec(compile("def nap():\\n for _ in range(20): time.sleep(0.02)", "made.py", "exec"), scope)
        code = weakref.ref(scope["nap"].__code__)
        scope.pop("nap")()
        time.sleep(0.3)
        print(code())
    """
    assert same_as_bare(tmp_path, source).stdout == "None\n"


@everywhere
def test_an_audit_hook_gets_no_frame_of_another_thread_and_is_a_blind_spot(tmp_path, python):
    source = """
        import sys, time

        events = set()
        sys.addaudithook(lambda event, _: events.add(event))
        for _ in range(20):
            time.sleep(0.02)
        print("sys._current_frames" in events)
    """
    write_script(tmp_path, source)
    assert subprocess.run([python, "job.py"], cwd=tmp_path, capture_output=True).stdout == b"False\n"
    result = diagnose(tmp_path, "run", "--json", REPORT, "--python", python, "job.py")
    assert result.stdout == "False\n"
    assert any("audit hook" in spot for spot in result.json["blind_spots"])
