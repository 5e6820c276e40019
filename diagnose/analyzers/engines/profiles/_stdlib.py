"""Advice in terms of the standard library's pools, for profiles that have nothing closer."""

from collections.abc import Callable

from diagnose.analyzers.engines.calls import Layout, Starter
from diagnose.analyzers.source import Call

KEEP_SHARED = "def keep(value): global SHARED; SHARED = value\n"
REUSE = " as pool:\n    for items in rounds: pool.map(f, items)"
CODE = {
    "add-processes": "import multiprocessing\nprocesses = multiprocessing.Pool({value})\n"
    "processes.apply({function}, (...,))  # in the task, with its arguments",
    "avoid-fork": 'import multiprocessing; multiprocessing.set_start_method("spawn")',
    "use-processes": "concurrent.futures.ProcessPoolExecutor({value})",
    "replace-threads": (
        "pool = concurrent.futures.ProcessPoolExecutor({value})\n"
        "future = pool.submit({call})   # in place of each thread\n"
        "future.result()   # in place of each join"
    ),
    "pool-around-loop": (
        "pool, futures = concurrent.futures.{kind}PoolExecutor({value}), []   # above the loop at {loop}\n"
        "futures.append(pool.submit({call}))   # in place of each start and wait\n"
        "results = [future.result() for future in futures]   # below the loop"
    ),
    "more-threads": "concurrent.futures.ThreadPoolExecutor({value})",
    "smaller-chunks": "pool.map(f, items, chunksize={value})",
    "merge-results": "for part in pool.imap_unordered(task, items): merged.update(part)",
    "reuse-workers": f"with Pool(){REUSE}",
}
PHRASES = {
    "processes-on-a-queue": "use `multiprocessing.Process` in place of `Thread`, and `multiprocessing.JoinableQueue` "
    "in place of `Queue`",
    "queue-of-processes": "`multiprocessing.Queue()`",
    "event-of-processes": "a `multiprocessing.Event()`",
    "avoid-fork": 'use `get_context("spawn")`',
    "keep-workers": "Let workers live on: drop `maxtasksperchild` (or `max_tasks_per_child`), or raise it.",
    "hang-after-death": "Prevent the death. `ProcessPoolExecutor` would raise an error where `Pool` waits.",
}


def pool_layout(of_threads: str, of_processes: str) -> Callable[[Layout], list[str]]:
    def spell(layout: Layout) -> list[str]:
        call = of_threads if layout.threads else of_processes
        return [call.format(layout.lanes)]

    return spell


EXECUTORS = pool_layout("ThreadPoolExecutor({})", "ProcessPoolExecutor({})")


def _resizer(keyword: str, is_threads: bool, other: str) -> Callable[[Call, Layout], list[str]]:
    """`other` is the dotted name of the class for the other kind of worker."""
    module, _, name = other.rpartition(".")

    def respell(call: Call, layout: Layout) -> list[str]:
        if bool(layout.threads) == is_threads:
            return [call.with_keyword(keyword, layout.lanes, position=0)]
        shared = [call.text_of(each) for each in call.node.keywords if each.arg in ("initializer", "initargs")]
        arguments = ", ".join([str(layout.lanes), *shared])
        return [f"from {module} import {name}", call.replaced_by(f"{name}({arguments})")]

    return respell


_POOL_MAP = "{pool}.imap({function}, {items})"
_EXECUTOR_MAP = "{pool}.map({function}, {items})"
STARTERS = {
    "Pool": Starter(
        respell=_resizer("processes", False, "multiprocessing.pool.ThreadPool"),
        map=_POOL_MAP,
        initializer_position=1,
        recycle="maxtasksperchild",
    ),
    "ThreadPool": Starter(respell=_resizer("processes", True, "multiprocessing.Pool"), map=_POOL_MAP),
    "ProcessPoolExecutor": Starter(
        respell=_resizer("max_workers", False, "concurrent.futures.ThreadPoolExecutor"),
        map=_EXECUTOR_MAP,
        initializer_position=2,
        recycle="max_tasks_per_child",
    ),
    "ThreadPoolExecutor": Starter(
        respell=_resizer("max_workers", True, "concurrent.futures.ProcessPoolExecutor"), map=_EXECUTOR_MAP
    ),
}
# `multiprocessing.dummy.Pool` is a pool of threads.
THREAD_STARTERS = {"ThreadPool": STARTERS["ThreadPool"], "Pool": STARTERS["ThreadPool"]}
