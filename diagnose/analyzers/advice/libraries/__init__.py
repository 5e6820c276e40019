"""Advice where a library, and not the user's own code, starts the threads or takes the lock."""

from diagnose.analyzers.advice.advice import Writer
from diagnose.analyzers.advice.libraries import inner_threads, own_locks, own_pools

WRITERS: dict[str, Writer] = {
    "limit-threads": inner_threads.limit_threads,
    "unnest-pools": inner_threads.limit_by_option,
    "unshare-object": own_locks.avoid_lock,
    "use-processes": own_pools.avoid_gil,
    "move-into-tasks": own_pools.work_between_tasks,
    "tune-library": own_pools.drop_fixed_arguments,
    "reuse-workers": own_pools.keep_workers,
}
