"""Dask dataframes on a cluster: load, price, sum up, write."""

import sys

import dask.dataframe as dd
import numpy as np
import pandas as pd
from distributed import Client, wait

FAULTS = [(["straggler", "starvation"], 'read_csv("trips.csv.gz"', ".persist()")]


def prepare():
    rng = np.random.default_rng(0)
    rows = 4_000_000
    trips = pd.DataFrame({"zone": rng.integers(0, 200, rows), "km": rng.gamma(2, 3, rows), "wait": rng.random(rows)})
    trips.to_csv("trips.csv", index=False)
    trips.to_csv("trips.csv.gz", index=False, compression={"method": "gzip", "compresslevel": 1})


def price(trips):
    surge = trips.wait.to_numpy()
    for _ in range(25):
        surge = np.sin(surge) + 0.1
    return trips.assign(fare=3 + trips.km * (1 + surge))


def main(slow):
    with Client(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0"):
        if slow:
            trips = dd.read_csv("trips.csv.gz", blocksize=None).repartition(npartitions=8)
        else:
            trips = dd.read_csv("trips.csv", blocksize="20MB")
        trips = trips.persist()
        wait(trips)
        fares = trips.map_partitions(price).persist()
        wait(fares)
        print(fares.groupby("zone").fare.mean().compute().sum().round(3))
        fares.to_parquet("fares", overwrite=True)


if __name__ == "__main__":
    prepare() if sys.argv[1] == "prepare" else main(sys.argv[1] == "slow")
