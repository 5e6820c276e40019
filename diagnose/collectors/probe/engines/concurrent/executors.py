"""Who submits what to an executor, and the hooks that the workers of a process executor get."""

from __future__ import annotations

from types import ModuleType
from typing import Any

from ...context import Probe
from .._submit_loops import submitting_one
from .._wrappers import Function, many_calls, submitting
from ..multiprocessing.pools import add_short_cuts, hook_errors
from .chores import SERVICE_THREADS, is_chore_function


def hook_standard_process_executor(probe: Probe, module: ModuleType) -> None:
    def serve(work: Function, tasks: Any, results: Any, /, *args: Any, **kwargs: Any) -> Any:
        probe.guard("Executor", add_short_cuts, probe, tasks, results)
        return work(tasks, results, *args, **kwargs)

    hook_process_executor(probe, module)
    probe.patches.wrap(module, "_process_worker", serve)
    hook_errors(probe, module._ExceptionWithTraceback)


def hook_process_executor(probe: Probe, module: ModuleType) -> None:
    hook_executor(probe, module.ProcessPoolExecutor)
    probe.patches.wrap(module.ProcessPoolExecutor, "__init__", submitting(probe, "Executor", starts=True))


def hook_executor(probe: Probe, executor: Any) -> None:
    def admit(pool: Any, function: Any) -> bool:
        if is_chore_function(function):
            return False
        known = vars(pool)
        size = known.get("_max_workers")
        if type(size) is int and size > probe.traffic.executor_size:
            if not known.get("_thread_name_prefix", "").startswith(SERVICE_THREADS):
                probe.traffic.executor_size = size
        return True

    probe.patches.wrap(executor, "submit", submitting_one(probe, "Executor.submit", admit))
    probe.patches.wrap(executor, "map", submitting(probe, "Executor.map", many_calls))
