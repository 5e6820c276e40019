"""The standard library's `multiprocessing`. The process pools of other engines are built on it."""

from .._wrappers import Function
from . import pickling, pools, processes, queues


def hooks_for(package: str) -> dict[str, Function]:
    """For `multiprocessing`, or a fork that has the same modules."""
    return {
        f"{package}.process": processes.hook_process,
        f"{package}.popen_fork": processes.hook_popen_fork,
        f"{package}.popen_forkserver": processes.hook_popen,
        f"{package}.popen_spawn_win32": processes.hook_popen,
        f"{package}.reduction": pickling.hook_reduction,
        f"{package}.connection": queues.hook_connection,
        f"{package}.queues": queues.hook_queues,
        f"{package}.managers": queues.hook_managers,
        f"{package}.pool": pools.hook_pool,
    }


HOOKS = hooks_for("multiprocessing")
