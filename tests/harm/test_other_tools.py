"""The probe beside tools that also trace, patch or schedule."""

import subprocess
import sys

import pytest

from tests.support.side_by_side import faults, same_as_bare, tasks_seen
from tests.support.skips import other_version

POOL = """
    import multiprocessing

    def square(x):
        return x * x

    if __name__ == "__main__":
        with multiprocessing.get_context("fork").Pool(2) as pool:
            print(pool.map(square, range(10)))
            pool.close()
            pool.join()
"""


def test_fork_warns_of_no_thread(tmp_path):
    source = """
        import os, time

        for _ in range(50):
            pid = os.fork()
            if not pid:
                os._exit(os.fork() and os.wait()[1])
            print(os.waitpid(pid, 0)[1])
            time.sleep(0.003)
    """
    # Python drops this warning when it is an error, so it has to be shown to be noticed.
    for action in ("error", "always"):
        assert not faults(same_as_bare(tmp_path, source, "-X", "dev", "-W", action))


def test_coverage_measures_the_job_alone(tmp_path):
    result = same_as_bare(tmp_path, POOL, "-m", "coverage", "run")
    report = subprocess.run([sys.executable, "-m", "coverage", "report"], cwd=tmp_path, capture_output=True, text=True)
    assert report.returncode == 0, report.stdout + report.stderr
    assert [line.split()[0] for line in report.stdout.splitlines() if ".py" in line] == ["job.py"]
    assert tasks_seen(result) == {"square": 10}


def test_debugger_reads_and_changes_variables_of_a_watched_loop(tmp_path):
    source = """
        import time

        def count():
            total = 0
            for step in range(3):
                time.sleep(0.1)
                if step == 1:
                    breakpoint()
                total += 1
            return total

        print(count(), input())
    """
    commands = "p step\n!total = 100\n!time.sleep(0.3)\nnext\ncontinue\ntyped\n"
    assert same_as_bare(tmp_path, source, stdin=commands).stdout.endswith("102 typed\n")


def test_gevent_with_everything_patched(tmp_path):
    source = """
        from gevent import monkey
        monkey.patch_all()
        import concurrent.futures, multiprocessing, time, gevent

        def nap(x):
            time.sleep(0.05)
            return x

        print([each.get() for each in [gevent.spawn(nap, x) for x in range(20)]])
        with concurrent.futures.ThreadPoolExecutor(4) as executor:
            print(list(executor.map(nap, range(8))))
        child = multiprocessing.get_context("fork").Process(target=nap, args=(1,))
        child.start()
        child.join()
        print(child.exitcode)
    """
    result = same_as_bare(tmp_path, source)
    assert not faults(result)
    assert [process.probed for process in result.run.processes if process.role != "other"] == [True, True]


def test_asyncio_with_executors_subprocesses_and_signals(tmp_path):
    source = """
        import asyncio, concurrent.futures, os, signal, sys

        def square(x):
            return x * x

        async def main():
            loop, signalled = asyncio.get_running_loop(), asyncio.Event()
            with concurrent.futures.ProcessPoolExecutor(2) as executor:
                print(await asyncio.gather(*(loop.run_in_executor(executor, square, x) for x in range(6))))
            print(await asyncio.to_thread(abs, -1))
            child = await asyncio.create_subprocess_exec(sys.executable, "-c", "raise SystemExit(7)")
            print(await child.wait())
            loop.add_signal_handler(signal.SIGUSR1, signalled.set)
            os.kill(os.getpid(), signal.SIGUSR1)
            print(await signalled.wait())

        if __name__ == "__main__":
            asyncio.run(main())
    """
    assert tasks_seen(same_as_bare(tmp_path, source)) == {"square": 6, "abs": 1}


def test_mocks_count_only_the_jobs_calls(tmp_path):
    source = """
        import time
        from unittest import mock

        with mock.patch("os.open") as opened, mock.patch("os.write") as wrote, mock.patch("os.getpid") as asked:
            time.sleep(0.5)
        print(opened.call_count, wrote.call_count, asked.call_count)
    """
    assert not faults(same_as_bare(tmp_path, source))


@pytest.mark.skipif(sys.version_info < (3, 14), reason=other_version("InterpreterPoolExecutor is new in Python 3.14"))
def test_subinterpreters_run_and_are_a_blind_spot(tmp_path):
    source = """
        from concurrent.futures import InterpreterPoolExecutor

        with InterpreterPoolExecutor(2) as executor:
            print(list(executor.map(eval, ["sum(i * i for i in range(2_000_000))"] * 4)))
    """
    assert faults(same_as_bare(tmp_path, source))
