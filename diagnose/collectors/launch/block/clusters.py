"""The Dask clusters of a block: the one that runs already, and any that the block connects to."""

from __future__ import annotations

import contextlib

from diagnose.collectors.dask_cluster.finder import ClusterFinder
from diagnose.collectors.launch.block.request import RunningCluster
from diagnose.collectors.probe.output.spool_names import attached_mark
from diagnose.errors import DiagnoseError


class BlockClusters(ClusterFinder):
    def join(self, cluster: RunningCluster, driver_pid: int) -> None:
        """Returns once its workers are watched. If they cannot be, the run gets a blind spot."""
        from diagnose.collectors.dask_cluster.collector import ClusterCollector
        from diagnose.collectors.dask_cluster.target import Target

        # `is_own` leaves out the cluster's history, which says nothing about this block.
        collector = self._clusters[cluster.scheduler] = ClusterCollector(
            Target(cluster.address, cluster.tls), self._assembler, spool=self._spool, driver_pid=driver_pid, is_own=True
        )
        collector.may_end = False
        collector.clients.update(cluster.clients)
        with contextlib.suppress(DiagnoseError):
            collector.start()
            self._mark(attached_mark(cluster.scheduler))
