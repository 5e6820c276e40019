"""When the probe or a process of the job fails, the outcome is what it would have been without us."""

import signal

import pytest

from tests.support.side_by_side import faults, same_as_bare, tasks_seen

# Breaks the probe's functions from inside, in each process. Those that are spared do the wrapping, or only arithmetic.
SABOTAGE = """
    import sys, types

    SPARED = ("hook_", "_hook_", "dumps_hook", "_get_hook", "preceded_by", "in_phase", "submitting", "__")
    SPARED += ("_noting_result", "_keyed_loads", "raise_if_from_handler")
    SPARED += ("read_small",)  # The sampler needs it too.

    def fail(*args, **kwargs):
        raise ZeroDivisionError

    def probe_module(name):
        importer = sys._diagnose_probe.send.__builtins__["__import__"].__self__
        return importer.load(f"_diagnose_probe.{name}")

    def sabotage(*modules):
        for name in modules if hasattr(sys, "_diagnose_probe") else ():
            module = probe_module(name)
            classes = [value for value in vars(module).values() if isinstance(value, type)]
            watchers = [each for each in classes if each.__module__ == module.__name__ and each.__name__[0] != "_"]
            for owner in [module, *watchers]:
                for attribute, value in list(vars(owner).items()):
                    if isinstance(value, types.FunctionType) and not attribute.startswith(SPARED):
                        value.__code__ = fail.__code__ if not value.__closure__ else value.__code__
"""
STANDARD_ENGINES = """
    import concurrent.futures, multiprocessing, multiprocessing.pool, time

    def size(data):
        time.sleep(0.06)
        return len(data), data

    def echo(inbox, outbox):
        for item in iter(inbox.get, None):
            outbox.put(item)

    if __name__ == "__main__":
        work, context = [bytes(50_000), b""] * 2, multiprocessing.get_context("fork")
        for make in (context.Pool, multiprocessing.pool.ThreadPool):
            with make(2) as pool:
                print([n for n, _ in pool.map(size, work)], pool.apply(abs, (-1,)))
        for make in (concurrent.futures.ProcessPoolExecutor, concurrent.futures.ThreadPoolExecutor):
            with make(2) as executor:
                print([n for n, _ in executor.map(size, work)])
        with context.Manager() as manager:
            inbox, outbox = context.Queue(), manager.Queue()
            child = context.Process(target=echo, args=(inbox, outbox))
            child.start()
            for item in (1, 2, None):
                inbox.put(item)
            print(outbox.get(), outbox.get(), child.join(), child.exitcode)
"""
DASK = """
    import dask, distributed

    if __name__ == "__main__":
        total = dask.delayed(sum)([dask.delayed(len)(dask.delayed(bytes)(50_000 + n)) for n in range(4)])
        with dask.config.set({"multiprocessing.context": "fork"}):
            print(total.compute(scheduler="threads"), total.compute(scheduler="processes", num_workers=1))
        any_port = "127.0.0.1:0"  # With None, Dask still takes port 8787, and warns if another test has it.
        settings = dict(processes=False, protocol="tcp", host="127.0.0.1", n_workers=2, dashboard_address=any_port)
        with distributed.Client(**settings) as client:
            print(total.compute(), client.submit(len, client.scatter(bytes(50_000))).result())
"""


@pytest.mark.parametrize(
    "modules",
    [
        ["engines._wrappers", "inspection.sizes"],
        ["engines.concurrent", *(f"engines.multiprocessing.{part}" for part in ("pickling", "pools", "queues"))],
        ["engines.multiprocessing.processes"],
        ["accounting.traffic", "inspection.places"],
        ["accounting.tasks"],
        ["sampling.sampler", "sampling.meters"],
        ["loops.reader"],
        ["output.sinks"],
    ],
    ids=lambda modules: modules[0],
)
def test_exception_in_any_hook_leaves_the_job_alone(tmp_path, modules):
    result = same_as_bare(tmp_path, f"{SABOTAGE}\n    sabotage(*{modules})\n{STANDARD_ENGINES}")
    assert faults(result) or modules == ["output.sinks"]  # With no sink, a fault cannot be told.


@pytest.mark.parametrize("first", ["pass", "import distributed"], ids=["before hooking", "after hooking"])
def test_exception_in_any_hook_of_dask_leaves_the_job_alone(tmp_path, first):
    modules = ["engines.dask.keys", "engines.dask.local"]
    modules += [f"engines.distributed.{part}" for part in ("client", "scheduler", "worker")]
    found = faults(same_as_bare(tmp_path, f"{SABOTAGE}\n    {first}\n    sabotage(*{modules})\n{DASK}"))
    assert found
    # A sampler that keeps failing takes every hook out, and the rest of the job would then prove nothing.
    assert "sampler" not in " ".join(found)


def test_tasks_whose_keys_cannot_be_made_are_still_counted(tmp_path):
    source = """
    import dask

    if hasattr(sys, "_diagnose_probe"):
        probe_module("engines.dask.keys").checksum = fail
    print(dask.compute(*map(dask.delayed(abs), range(5))))
    """
    result = same_as_bare(tmp_path, SABOTAGE + source)
    assert "Dask tasks" in " ".join(faults(result))
    assert tasks_seen(result) == {"abs": 5}


@pytest.mark.parametrize(
    ("module", "text"),
    [
        ("joblib/parallel.py", "def run(): return 'moved'"),
        ("distributed/worker.py", "class Worker: pass\ndef _run_task(what): return what\nrun = lambda: _run_task(1)"),
        (
            "dask/local.py",
            "def start_state_from_dask(): return 1\ndef execute_task(batch): return batch\n"
            "run = lambda: execute_task(start_state_from_dask())",
        ),
    ],
    ids=["gone", "other-arguments", "fewer-arguments"],
)
def test_engine_whose_internals_moved_is_a_blind_spot(tmp_path, module, text):
    path, name = tmp_path / module, module.removesuffix(".py").replace("/", ".")
    path.parent.mkdir()
    path.with_name("__init__.py").touch()
    path.write_text(text)
    result = same_as_bare(tmp_path, f"import {name}; print({name}.run())")
    assert any(name in spot for spot in result.json["blind_spots"])


def test_killed_worker_breaks_the_pool_as_without_us_and_leaves_its_tasks(tmp_path):
    source = """
        import concurrent.futures, os, signal

        def work(x):
            if x == 5:
                os.kill(os.getpid(), signal.SIGKILL)
            return x

        if __name__ == "__main__":
            with concurrent.futures.ProcessPoolExecutor(1) as executor:
                for x in range(6):
                    print(type(executor.submit(work, x).exception()).__name__)
    """
    result = same_as_bare(tmp_path, source)
    assert tasks_seen(result) == {"work": 5}
    assert result.json["verdict"] == "worker-death"


def test_killed_driver_leaves_a_report_of_its_workers(tmp_path):
    source = """
        import multiprocessing, os, signal

        def square(x):
            return x * x

        if __name__ == "__main__":
            with multiprocessing.Pool(2) as pool:
                print(pool.map(square, range(10)), flush=True)
            os.kill(os.getpid(), signal.SIGKILL)
    """
    result = same_as_bare(tmp_path, source, status=-signal.SIGKILL)
    assert (tasks_seen(result), result.json["job"]["ended_by"]) == ({"square": 10}, "signal")
