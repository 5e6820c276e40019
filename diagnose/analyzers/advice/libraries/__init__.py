"""Advice where a library, and not the user's own code, starts the threads, makes the tasks or takes the lock."""

from diagnose.analyzers.advice.advice import Writer
from diagnose.analyzers.advice.libraries import inner_threads, own_locks, own_pools, own_tasks

WRITERS: dict[str, Writer] = {
    "limit-threads": inner_threads.limit_threads,
    "unnest-pools": inner_threads.limit_by_option,
    "unshare-object": own_locks.avoid_lock,
    "use-processes": own_pools.avoid_gil,
    "move-into-tasks": own_tasks.work_between_tasks,
    "tune-library": own_tasks.drop_fixed_arguments,
    "batch": own_tasks.drop_pool,
    "submit-together": own_tasks.short_rounds,
    "split": own_tasks.drop_slow_setting,
    "reuse-workers": own_pools.keep_workers,
}
