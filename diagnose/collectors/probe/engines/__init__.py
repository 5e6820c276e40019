"""One module an engine. Each is imported only when the job imports what it hooks."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from ..core import Probe

_HOOKS = {
    "multiprocessing.process": "processes.hook_process",
    "multiprocessing.reduction": "pickling.hook_reduction",
    "multiprocessing.connection": "queues.hook_connection",
    "multiprocessing.queues": "queues.hook_queues",
    "multiprocessing.managers": "queues.hook_managers",
    "multiprocessing.pool": "pools.hook_pool",
    "concurrent.futures.thread": "pools.hook_thread_executor",
    "concurrent.futures.process": "pools.hook_process_executor",
    "joblib.parallel": "pools.hook_joblib",
    "joblib.externals.loky.process_executor": "pools.hook_process_executor",
    "joblib.externals.loky.backend.queues": "pickling.hook_loky",
    "dask.local": "dask_local.hook_local",
    "dask._task_spec": "dask_steps.hook_fused_tasks",
    "dask.multiprocessing": "dask_local.hook_multiprocessing",
    "distributed.protocol": "dask_client.hook_protocol",
    "distributed.client": "dask_client.hook_client",
    "distributed.deploy.spec": "dask_client.hook_cluster",
    "distributed.worker": "dask_worker.hook_worker",
    "distributed.worker_memory": "dask_departures.hook_memory_monitor",
    "distributed.spill": "dask_worker.hook_spill",
    "distributed.scheduler": "dask_scheduler.hook_scheduler",
}


def install(probe: Probe) -> None:
    for module_name, hook in _HOOKS.items():
        probe.when_imported(module_name, _caller_of(hook, probe))


def _caller_of(hook: str, probe: Probe) -> Callable[[Any], None]:
    def call(module: Any) -> None:
        ours, function = hook.split(".")
        getattr(__import__(ours, globals(), fromlist=(function,), level=1), function)(probe, module)

    return call
