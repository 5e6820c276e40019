"""Dask's local schedulers, and what they share with `distributed`."""

from . import fused_steps, lineage, local

HOOKS = {
    "dask.local": local.hook_local,
    "dask.multiprocessing": local.hook_multiprocessing,
    "dask._task_spec": fused_steps.hook_fused_tasks,
    "dask.highlevelgraph": lineage.hook_collections,
}
