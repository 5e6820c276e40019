"""Dask's calls as they look in the user's code: those that hand out work, and those that set the workers."""

import math

from diagnose.analyzers.engines.calls import Layout, Method, Starter
from diagnose.analyzers.source import Call
from diagnose.analyzers.words import size

SPILLS_AT = 0.6  # Dask's default for `distributed.worker.memory.target`.
_SMALLEST_LIMIT_BYTES = 5e8  # A worker needs room for its libraries, however small the data.
_PROCESSES_PER_JOB = 8  # Small batch jobs leave the queue sooner.
_OPTIONS = ("key", "workers", "resources", "retries", "priority", "allow_other_workers", "pure", "actor", "batch_size")


def _scheduler(layout: Layout) -> dict[str, object]:
    return {"scheduler": '"threads"' if layout.threads else '"processes"', "num_workers": layout.lanes}


def spell_scheduler(layout: Layout) -> list[str]:
    return ["dask.config.set(scheduler={scheduler}, num_workers={num_workers})".format_map(_scheduler(layout))]


def _respell_compute(call: Call, layout: Layout) -> list[str]:
    """Its keywords overrule the configuration."""
    is_set_here = call.argument("scheduler") or call.argument("num_workers")
    return [call.with_keywords(_scheduler(layout))] if is_set_here else []


def _processes(layout: Layout) -> int:
    return math.ceil(layout.lanes / (layout.threads or 1))


def _memory(layout: Layout, processes: int = 1) -> str:
    needed = (layout.bytes_per_lane or 0) * (layout.threads or 1) / SPILLS_AT
    return f'"{size(max(needed, _SMALLEST_LIMIT_BYTES) * processes)}"'


def _cluster(layout: Layout) -> dict[str, object]:
    keywords: dict[str, object] = {"n_workers": _processes(layout), "threads_per_worker": layout.threads or 1}
    if layout.bytes_per_lane:
        keywords["memory_limit"] = _memory(layout)
    return keywords


def spell_cluster(layout: Layout) -> list[str]:
    if not layout.on_batch_system:
        return [f"LocalCluster({', '.join(f'{name}={value}' for name, value in _cluster(layout).items())})"]
    per_job = min(_processes(layout), _PROCESSES_PER_JOB)
    return [
        f"SLURMCluster(cores={per_job * (layout.threads or 1)}, processes={per_job}, memory={_memory(layout, per_job)})"
        f".scale(jobs={math.ceil(_processes(layout) / per_job)})"
    ]


def _respell_cluster(call: Call, layout: Layout) -> list[str]:
    if call.node.args or call.argument("address") or call.argument("scheduler_file"):
        return []
    keywords = _cluster(layout)
    if not layout.threads:
        keywords["processes"] = None
    return [call.with_keywords(keywords)]


LOCAL_STARTERS = {name: Starter(respell=_respell_compute, given_pool="pool") for name in ("compute", "persist")}
_CLUSTER = Starter(respell=_respell_cluster)
_CLIENT = Starter(respell=_respell_cluster, map="{pool}.gather({pool}.map({function}, {items}))")
CLUSTER_STARTERS = {"LocalCluster": _CLUSTER, "Client": _CLIENT}
CLIENT_METHODS = {
    "map": Method(maps=True, zips=True, options=_OPTIONS, pin="workers", result="result", gather="gather"),
    "submit": Method(options=_OPTIONS, pin="workers", result="result"),
}
