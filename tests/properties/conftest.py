import os
import subprocess
import sys
import time

import pytest

from diagnose.collectors.launch.spool import Spool
from tests.support.command import write_script
from tests.support.spooled import Spooled

_POOLS = """
    import multiprocessing, time

    def fit(data, limit=30):
        loss = 1.0
        for step in range(limit):
            time.sleep(0.004)
            loss *= 0.99
            if loss < 1e-9:
                break
        return data

    if __name__ == "__main__":
        with multiprocessing.get_context("fork").Pool(2) as pool:
            pool.map(fit, [bytes(100_000)] * 6, chunksize=1)
            pool.map(abs, range(20), chunksize=1)
"""
_CLUSTER = """
    import time, dask, distributed

    def load(number):
        time.sleep(0.1)
        return bytes(100_000 + number)

    settings = dict(processes=False, protocol="tcp", host="127.0.0.1", n_workers=2, dashboard_address=None)
    with distributed.Client(**settings):
        dask.delayed(max)([dask.delayed(load)(number) for number in range(8)]).compute()
"""


@pytest.fixture(scope="package", params=[_POOLS, _CLUSTER], ids=["pools", "cluster"])
def spooled(request, tmp_path_factory):
    """What the probes of a real job wrote."""
    folder, spool = tmp_path_factory.mktemp("job"), Spool()
    try:
        started = time.time()
        command = [sys.executable, write_script(folder, request.param)]
        subprocess.run(command, env=spool.environment(os.environ), check=True, timeout=120)
        files = {path.name: path.read_bytes() for path in sorted(spool.folder.iterdir()) if path.is_file()}
        return Spooled(files, started, time.time() - started, folder)
    finally:
        spool.remove()
