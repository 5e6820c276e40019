"""Dask dataframes on a cluster: check the orders, then join the sales with the shops, then write."""

import sys

import dask.dataframe as dd
import numpy as np
import pandas as pd
from distributed import Client

FAULTS = [
    (["repeated-work"], "dd.read_csv(", "orders[column]"),
    (["shuffle-overhead"], '.set_index("receipt")', "revenue.compute()"),
]


def prepare():
    rng = np.random.default_rng(0)
    for part in range(8):
        orders = pd.DataFrame(rng.random((150_000, 5)), columns=list("abcde"))
        orders.to_csv(f"orders-{part}.csv", index=False)
        rows = 1_200_000
        sales = {"receipt": rng.permutation(rows), "shop": rng.integers(0, 300, rows), "paid": rng.random(rows)}
        pd.DataFrame(sales).to_parquet(f"sales-{part}.parquet")


def main(slow):
    with Client(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0"):
        orders = dd.read_csv("orders-*.csv")
        if not slow:
            orders = orders.persist()
        for column in "abcde":
            print(column, round(orders[column].mean().compute(), 6))

        sales = dd.read_parquet("sales-*.parquet")
        if slow:
            sales = sales.set_index("receipt")
        sales = sales.map_partitions(lambda part: part.assign(net=part.paid / 1.2))
        revenue = sales.groupby("shop").net.sum()
        print(round(revenue.compute().sum()))

        dd.read_parquet("sales-*.parquet").query("paid > 0.5").to_parquet("large", overwrite=True)


if __name__ == "__main__":
    prepare() if sys.argv[1] == "prepare" else main(sys.argv[1] == "slow")
