"""The standard library's `multiprocessing`. The process pools of other engines are built on it."""

from . import pickling, pools, processes, queues

HOOKS = {
    "multiprocessing.process": processes.hook_process,
    "multiprocessing.popen_fork": processes.hook_popen,
    "multiprocessing.popen_forkserver": processes.hook_popen,
    "multiprocessing.reduction": pickling.hook_reduction,
    "multiprocessing.connection": queues.hook_connection,
    "multiprocessing.queues": queues.hook_queues,
    "multiprocessing.managers": queues.hook_managers,
    "multiprocessing.pool": pools.hook_pool,
}
