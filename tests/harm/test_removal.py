"""A probe that is taken out, or that gives up, leaves nothing behind."""

import subprocess
import sys

from diagnose.collectors.launch.probe_archive import pack
from tests.support.command import run_script, write_script


def test_removed_probe_leaves_no_patch_or_thread(tmp_path):
    source = """
        import _thread, gc, multiprocessing.managers, multiprocessing.pool, multiprocessing.popen_fork, sys, time
        import concurrent.futures.process, concurrent.futures.thread, dask.multiprocessing, distributed, joblib
        from diagnose.collectors.probe import core as probe
        from diagnose.collectors.probe.loader import start_from_spool

        def state():
            names = [name for name in sys.modules if name.split(".")[0] in ENGINES]
            owners = [sys.modules[name] for name in names]
            owners += [value for module in owners for value in vars(module).values() if isinstance(value, type)]
            functions = {
                (id(owner), name): (value, getattr(value, "__code__", None))
                for owner in owners
                for name, value in vars(owner).items()
                if callable(value) or isinstance(value, (classmethod, staticmethod))
            }
            return functions, list(sys.meta_path), gc.get_threshold(), set(sys._current_frames())

        ENGINES = ("gc", "os", "multiprocessing", "concurrent", "dask", "distributed", "joblib")
        state()
        before = state()
        start_from_spool(sys.argv[1], late=True)
        time.sleep(0.1)
        assert [old == new for old, new in zip(before, state())][:2] == [False] * 2
        probe.stop()
        assert [old == new for old, new in zip(before, state())] == [True] * 4
    """
    pack(tmp_path / "boot")
    job = subprocess.run([sys.executable, write_script(tmp_path, source), tmp_path], capture_output=True, text=True)
    assert job.returncode == 0, job.stderr


def test_workers_keep_nothing_once_nobody_listens(tmp_path):
    source = """
        import multiprocessing, shutil, sys, time

        def is_watched():
            return sys._diagnose_probe.active

        if __name__ == "__main__":
            with multiprocessing.Pool(1) as pool:
                assert pool.apply(is_watched)
                shutil.rmtree(sys._diagnose_probe.folder, ignore_errors=True)
                while pool.apply(is_watched):
                    shutil.rmtree(sys._diagnose_probe.folder, ignore_errors=True)
                    time.sleep(0.05)
                before = pool.apply(sys.getallocatedblocks)
                pool.map(abs, range(5_000), chunksize=1)
                print(pool.apply(sys.getallocatedblocks) - before)
    """
    result = run_script(tmp_path, source)
    assert result.status == 0, result.stderr
    assert int(result.stdout) < 1_000
