"""Dask's distributed scheduler, with its workers, clients and clusters."""

from . import client, departures, round_trips, scheduler, worker

HOOKS = {
    "distributed.protocol": client.hook_protocol,
    "distributed.protocol.pickle": client.hook_pickle,
    "distributed.client": client.hook_client,
    "distributed.deploy.spec": client.hook_cluster,
    "distributed.worker": worker.hook_worker,
    "distributed.worker_memory": departures.hook_memory_monitor,
    "distributed.variable": round_trips.hook_variable,
    "distributed.actor": round_trips.hook_actor,
    "distributed.spill": worker.hook_spill,
    "distributed.scheduler": scheduler.hook_scheduler,
}
