"""dask-jobqueue asks a batch system for workers. Which of its jobs have brought none yet?"""

from __future__ import annotations

import sys
from time import perf_counter
from typing import Any

from ...context import Probe
from ...wire import Event, Scalar

_REQUEST = ("cores", "memory", "walltime")


class BatchJobs:
    def __init__(self, probe: Probe) -> None:
        self._probe = probe
        self._started: dict[str, set[str]] = {}
        """By scheduler. A job whose workers have come and gone is not pending again."""

    def levels(self, scheduler: Any) -> dict[str, int]:
        """How many jobs the scheduler's cluster wants, and how many of those are pending."""
        jobs = _jobs_of(scheduler)
        if not jobs:
            return {}
        workers = [str(name) for name in list(scheduler.aliases)]
        # The workers of one job have its name, or its name and a number.
        running = {name if name in jobs else name.rpartition("-")[0] for name in workers}
        started = self._started[scheduler.id] = (self._started.get(scheduler.id, set()) | running) & jobs.keys()
        # A job script can give its workers other names.
        strangers = sum(name not in jobs and name.rpartition("-")[0] not in jobs for name in workers)
        pending = max(len(jobs) - len(started) - strangers, 0)
        if pending:
            self._probe.send(Event(perf_counter(), "batch-request", _request(next(iter(jobs.values())))))
        return {"batch_jobs": len(jobs), "pending_jobs": pending}


def _jobs_of(scheduler: Any) -> dict[str, dict[str, Any]]:
    module = sys.modules.get("distributed.deploy.spec")
    try:
        clusters = list(module.SpecCluster._instances) if module else []
    except (AttributeError, RuntimeError):  # It is being imported, or a cluster came or went just now.
        return {}
    return {
        str(name): spec
        for cluster in clusters
        if cluster.scheduler is scheduler
        for name, spec in list(cluster.worker_spec.items())
        if hasattr(spec["cls"], "submit_command")
    }


def _request(spec: dict[str, Any]) -> dict[str, Scalar]:
    options = spec.get("options", {})
    asked: dict[str, Scalar] = {name: str(options[name])[:40] for name in _REQUEST if options.get(name)}
    return {**asked, "command": str(spec["cls"].submit_command)[:40]}
