import sys

import numpy as np
from distributed import Client, LocalCluster, wait

MONTHS = 32
CELLS = 2_000_000
THRESHOLDS = range(14, 20)


def read_month(month):
    return np.linspace(month % 12, 20 + month / 100, CELLS)


def warm_cells(temperature, threshold):
    return int(np.count_nonzero(temperature > threshold))


def main(variant):
    limit = "350MB" if variant == "slow" else "1GB"
    cluster = LocalCluster(
        n_workers=2, threads_per_worker=1, memory_limit=limit, host="127.0.0.1", dashboard_address="127.0.0.1:0"
    )
    with cluster, Client(cluster) as client:
        months = client.map(read_month, range(MONTHS))
        wait(months)
        counts = [sum(client.gather(client.map(warm_cells, months, threshold=level))) for level in THRESHOLDS]
    print("warm cells:", counts)


if __name__ == "__main__":
    main(sys.argv[1])
