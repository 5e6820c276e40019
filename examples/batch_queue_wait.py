"""Workers that ask for a whole day wait in the queue. `fixed` asks for ten minutes.

`Job` stands in for dask-jobqueue and a busy batch system, so that this runs anywhere.
"""

import asyncio
import sys

from distributed import Client, Scheduler, SpecCluster, Worker
from distributed.deploy import ProcessInterface

LOOPBACK = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}


class Job(ProcessInterface):
    submit_command = "sbatch"

    def __init__(self, scheduler, name, walltime):
        super().__init__()
        self.worker = Worker(scheduler, name=name, nthreads=1, **LOOPBACK)
        self.queue_s = 5 if walltime == "24:00:00" else 0

    async def start(self):
        asyncio.get_running_loop().call_later(self.queue_s, asyncio.ensure_future, self.worker.start())
        await super().start()

    async def close(self):
        await self.worker.close()
        await super().close()


if __name__ == "__main__":
    scheduler = {"cls": Scheduler, "options": LOOPBACK}
    job = {"cls": Job, "options": {"walltime": "00:10:00" if "fixed" in sys.argv else "24:00:00"}}
    with SpecCluster(scheduler=scheduler, worker=job) as cluster, Client(cluster) as client:  # culprit
        cluster.scale(1)
        print(sum(client.gather(client.map(sum, [range(n, 5_000_000) for n in range(4)]))))
