"""The probe uses nothing that the job can replace, hear or run out of."""

import subprocess
import sys

import pytest

from tests.support.command import REPORT, diagnose, write_script
from tests.support.interpreters import everywhere
from tests.support.side_by_side import faults, same_as_bare, tasks_seen


def test_no_function_that_the_job_replaces_is_called_by_the_probe(tmp_path):
    source = """
        import _thread, builtins, gc, io, os, sys, time

        main, ident, clock, callers = _thread.get_ident(), _thread.get_ident, time.perf_counter, []

        def spy_on(module, name, function):
            def spy(*args, **kwargs):
                if ident() != main:
                    callers.append(name)
                return function(*args, **kwargs)
            setattr(module, name, spy)

        functions = [
            (module, name, value)
            for module in (builtins, gc, io, os, os.path, sys, time, _thread)
            for name, value in vars(module).items()
            if type(value) in (type(len), type(spy_on)) and name not in ("globals", "locals", "vars", "_getframe")
        ]
        for entry in functions:
            spy_on(*entry)

        def train():
            loss, end = 1.0, clock() + 0.8
            while clock() < end:
                loss = 0.999999 * loss

        train()
        print(set(callers))
    """
    result = same_as_bare(tmp_path, source)
    assert (result.stdout, faults(result)) == ("set()\n", [])
    assert result.run.loops.loops


def test_a_frozen_clock_is_neither_moved_nor_believed(tmp_path):
    source = """
        import concurrent.futures, datetime, time
        from freezegun import freeze_time

        with freeze_time("2020-01-01", auto_tick_seconds=1):
            before = datetime.datetime.now()
            time.sleep(0.3)
            print(datetime.datetime.now() - before)
        with freeze_time("2030-01-01"), concurrent.futures.ThreadPoolExecutor(1) as executor:
            list(executor.map(time.sleep, [0.1] * 3))
    """
    result = same_as_bare(tmp_path, source)
    assert (tasks_seen(result), result.run.gaps) == ({"sleep": 3}, [])
    assert 0.3 <= result.run.groups[0].total_s < 30


@everywhere
def test_the_jobs_profiler_does_not_hear_the_probes_thread(tmp_path, python):
    source = """
        import cProfile, os, pstats, time

        with cProfile.Profile() as profile:
            time.sleep(0.2)
            os.waitpid(os.fork() or os._exit(0), 0)
            time.sleep(0.2)
        names = {name for _, _, name in pstats.Stats(profile).stats}
        print(sorted(name for name in names if name in ("_run", "_step", "tick")))
    """
    write_script(tmp_path, source)
    result = diagnose(tmp_path, "run", "--python", python, "job.py")
    assert (result.status, result.stdout) == (0, "[]\n")


USE_ALL = """
        import time
        time.sleep(0.2)
        print(resource.getrlimit(resource.RLIMIT_AS), len(bytearray(210 << 20)))
        try:
            bytearray(256 << 20)
        except MemoryError:
            print("full")
"""


@pytest.mark.parametrize("call", ["setrlimit(", "prlimit(0, "])
def test_a_job_has_all_the_address_space_that_it_gives_itself(tmp_path, call):
    source = f"\n        import resource\n        resource.{call}resource.RLIMIT_AS, (256 << 20, 256 << 20)){USE_ALL}"
    assert same_as_bare(tmp_path, source).stdout.endswith("full\n")


def test_a_job_has_all_the_address_space_that_ulimit_gives_it(tmp_path):
    write_script(tmp_path, f"\n        import resource{USE_ALL}")
    command = ["sh", "-c", f"ulimit -v {256 << 10}; exec {sys.executable} job.py"]
    bare = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
    result = diagnose(tmp_path, "run", "--json", REPORT, "--", *command)
    assert (result.status, result.stdout) == (0, bare.stdout)
    assert result.json["blind_spots"] == []
