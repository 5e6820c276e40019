"""Workers that are asked to end have not died. Those that nobody asked have."""

import textwrap

from diagnose.analyzers.attribution.view import View
from diagnose.analyzers.findings.failures.worker_death import _explain, deaths
from tests.support.command import run_script

PRELUDE = """
import ctypes, multiprocessing as mp, os, pathlib, resource, signal, sys, time
from concurrent.futures import ProcessPoolExecutor

def wait_for(condition):
    while not condition():
        time.sleep(0.01)

def stay(mark):
    pathlib.Path(mark).touch()
    time.sleep(60)

def has_begun(mark):
    return lambda: os.path.exists(mark)

def fail_beside(mark):
    wait_for(has_begun(mark))
    raise KeyError(mark)

def stay_with_child(mark):
    child = mp.get_context("fork").Process(target=stay, args=(mark,))
    child.start()
    child.join()

def die(how):
    time.sleep(0.3)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    if how == "kill":
        os.kill(os.getpid(), signal.SIGKILL)
    if how == "crash":
        ctypes.string_at(0)
    os._exit(how)

if __name__ == "__main__":
"""
CLUSTER = """
    from distributed import Client, LocalCluster
    cluster = LocalCluster(host="127.0.0.1", dashboard_address="127.0.0.1:0", threads_per_worker=1, {})
    client = Client(cluster)
"""


def run_job(folder, *parts):
    body = "".join(textwrap.indent(textwrap.dedent(part), "    ") for part in parts)
    result = run_script(folder, PRELUDE + body)
    assert result.status == 0, result.stderr
    assert [gap.text for gap in result.run.gaps if gap.kind == "probe-fault"] == []
    return result


def how_they_died(result):
    view = View(result.run)
    return [_explain(view, death, None)[0] for death in deaths(view)]


def test_the_job_ends_its_workers_by_their_pids(tmp_path):
    job = """
        import psutil

        children = [mp.Process(target=stay, args=(mark,)) for mark in "ab"]
        for child, mark in zip(children, "ab"):
            child.start()
            wait_for(has_begun(mark))
        os.kill(children[0].pid, signal.SIGTERM)
        psutil.Process(children[1].pid).terminate()
        for child in children:
            child.join()
        time.sleep(0.2)
    """
    result = run_job(tmp_path, job)
    assert (len(result.run.workers), deaths(View(result.run))) == (2, [])


def test_loky_ends_its_workers_and_their_children(tmp_path):
    job = """
        from joblib import Parallel, delayed
        from joblib.externals.loky import get_reusable_executor
        from joblib.externals.loky.backend import utils

        try:
            Parallel(2)([delayed(stay_with_child)("a"), delayed(fail_beside)("a")])
        except KeyError:
            print("raised")

        utils.psutil = None
        for _ in Parallel(2, return_as="generator")([delayed(wait_for)(has_begun("b")), delayed(stay)("b")]):
            break

        executor = get_reusable_executor(2, timeout=0.2, reuse=False)
        list(executor.map(abs, range(4)))
        get_reusable_executor(1, timeout=0.2)
        wait_for(lambda: not mp.active_children())
    """
    result = run_job(tmp_path, job)

    assert result.stdout == "raised\n"
    assert len(result.json["workers"]) >= 6
    assert how_they_died(result) == []


def test_pools_and_parents_end_their_workers(tmp_path):
    job = """
        with mp.Pool(1, maxtasksperchild=1) as pool:
            pool.map(abs, range(2), 1)
            pool.apply_async(stay, ("pool",))
            wait_for(has_begun("pool"))
        for way in ("terminate", "kill", "interrupt"):
            if hasattr(mp.Process, way):
                child = mp.Process(target=stay, args=(way,))
                child.start()
                wait_for(has_begun(way))
                getattr(child, way)()
                child.join()
        for way in ("terminate_workers", "kill_workers"):
            if hasattr(ProcessPoolExecutor, way):
                executor = ProcessPoolExecutor(1)
                executor.submit(stay, way)
                wait_for(has_begun(way))
                getattr(executor, way)()
        mp.Process(target=stay, args=("daemon",), daemon=True).start()
        wait_for(has_begun("daemon"))
    """
    result = run_job(tmp_path, job)

    assert len(result.json["workers"]) >= 6
    assert how_they_died(result) == []


def test_a_child_that_outlives_a_signal_is_watched_to_its_end(tmp_path):
    source = """
        import multiprocessing, signal, time

        def tidy_up(ready):
            signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])
            ready.set()
            signal.sigwait([signal.SIGTERM])
            time.sleep(1)

        if __name__ == "__main__":
            ready = multiprocessing.Event()
            child = multiprocessing.Process(target=tidy_up, args=(ready,))
            child.start()
            ready.wait()
            child.terminate()
            child.join()
    """
    [worker] = run_script(tmp_path, source).json["workers"]

    assert worker["lifetime_s"] > 0.95


def test_real_deaths_are_found_in_every_pool(tmp_path):
    job = """
        from joblib import Parallel, delayed

        for how in ("kill", "crash", 0):
            try:
                Parallel(2)([delayed(stay)("a"), delayed(die)(how)])
            except Exception as error:
                print(type(error).__name__)
        with ProcessPoolExecutor(2) as executor:
            executor.submit(stay, "b")
            executor.submit(die, 3).exception()
        with mp.Pool(1) as pool:
            pool.apply_async(die, (0,))
            pool.apply(abs, (1,))
        child = mp.Process(target=die, args=("kill",))
        child.start()
        time.sleep(3)  # The parent learns of it long after.
        child.join()
    """
    result = run_job(tmp_path, job)

    killed, unasked = "was killed (SIGKILL)", "exited without being asked to"
    assert result.stdout == "TerminatedWorkerError\n" * 3
    assert how_they_died(result) == [killed, "crashed (SIGSEGV)", unasked, "exited with status 3", unasked, killed]
    assert result.json["verdict"] == "worker-death"


def test_a_worker_that_dies_at_once_after_a_slow_start_is_found(tmp_path):
    source = """
        import multiprocessing, os, time

        if __name__ == "__main__":
            child = multiprocessing.get_context("spawn").Process(target=os._exit, args=(3,))
            child.start()
            child.join()
        else:
            time.sleep(0.5)
    """
    assert how_they_died(run_script(tmp_path, source)) == ["exited with status 3"]


def test_a_cluster_retires_restarts_and_dismisses_busy_workers(tmp_path):
    job = """
        def keep_busy():
            addresses = sorted(client.nthreads())
            futures = [client.submit(time.sleep, 1, pure=False, workers=[a]) for a in addresses for _ in range(20)]
            wait_for(lambda: all(client.processing().values()))
            return addresses, futures

        addresses, futures = keep_busy()
        client.restart_workers(addresses[:1])
        client.wait_for_workers(3)
        addresses, futures = keep_busy()
        cluster.scale(2)
        wait_for(lambda: len(cluster.workers) == 2)
        addresses, futures = keep_busy()
        client.retire_workers(addresses[:1])
        client.restart()
        addresses, futures = keep_busy()
        cluster.close()
    """
    result = run_job(tmp_path, CLUSTER.format("n_workers=3"), job)

    assert sum(event.kind == "worker-lost" and event.facts["assigned_tasks"] > 0 for event in result.run.events) >= 4
    assert how_they_died(result) == []


def test_a_cluster_that_closes_right_after_a_death_does_not_hide_it(tmp_path):
    job = """
        cluster.scheduler.allowed_failures = 0
        for how in ("crash", 0):
            client.wait_for_workers(1)
            print(type(client.submit(die, how).exception()).__name__)
        cluster.close()
    """
    result = run_job(tmp_path, CLUSTER.format("n_workers=1"), job)

    assert result.stdout == "KilledWorker\n" * 2
    assert how_they_died(result) == ["crashed (SIGSEGV)", "exited without being asked to"]


def test_an_interrupted_child_has_not_died(tmp_path):
    job = """
        child = mp.get_context("fork").Process(target=stay, args=("a",))
        child.start()
        wait_for(has_begun("a"))
        child._popen._send_signal(signal.SIGINT)  # All that `interrupt` does, which only Python 3.14 has.
        child.join()
        print(child.exitcode)
    """
    result = run_job(tmp_path, job)

    assert result.stdout == "1\n"
    assert how_they_died(result) == []
