"""diagnose's own NumPy starts no thread for each core, whichever step loads it."""

import os

import pytest

from tests.support.command import run_script, write_script

REPORTING = """
    import atexit, os, sys

    def tell():
        import threadpoolctl
        threads = {each["num_threads"] for each in threadpoolctl.threadpool_info()}
        print(threads, os.environ.get("OPENBLAS_NUM_THREADS"))

    if "diagnose" in sys.orig_argv:
        atexit.register(tell)
"""
JOBS = {
    "plain": "pass",
    "with a program": "import subprocess; subprocess.run(['true'])",
    "with an event loop": "import asyncio\nasync def main(): await asyncio.to_thread(abs, 1)\nasyncio.run(main())",
}


@pytest.mark.parametrize("job", JOBS.values(), ids=JOBS)
def test_numpy_gets_one_thread_and_the_users_setting_is_kept(tmp_path, job):
    write_script(tmp_path, REPORTING, "site/sitecustomize.py")
    env = {"PYTHONPATH": os.fspath(tmp_path / "site"), "OPENBLAS_NUM_THREADS": "2"}

    assert run_script(tmp_path, job, env=env).stdout == "{1} 2\n"
