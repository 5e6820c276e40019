"""How much of the probe's code runs where a job repeats itself. Calls are counted, so a busy machine is no matter."""

import pytest

from tests.support.command import run_script

COUNTING = """
import multiprocessing, sys

calls = []

def count(frame, event, _):
    if event == "call" and frame.f_code.co_filename.startswith("<diagnose"):
        calls.append(frame.f_code.co_name)
"""


@pytest.mark.parametrize("method", ["fork", "spawn", "forkserver"])
def test_asking_whether_a_child_lives_runs_none(tmp_path, method):
    job = f"""
if __name__ == "__main__":
    context = multiprocessing.get_context("{method}")
    go = context.Event()
    child = context.Process(target=go.wait)
    child.start()
    sys.setprofile(count)
    lived = all(child.exitcode is None for _ in range(100))
    sys.setprofile(None)
    go.set()
    child.join()
    print(lived, calls, child.exitcode)
"""
    assert run_script(tmp_path, COUNTING + job).stdout == "True [] 0\n"
