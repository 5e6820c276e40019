"""Dask dataframes on a cluster, then scikit-learn: derive columns, grade the loans, fit a forest."""

import sys

import dask.dataframe as dd
import numpy as np
import pandas as pd
from distributed import Client
from sklearn.ensemble import RandomForestClassifier

FAULTS = [
    (["scheduler-overhead"], 'loans[f"ratio', "loans.persist()"),
    (["slow-code"], "axis=1", "grades.compute()"),
]


def prepare():
    rng = np.random.default_rng(0)
    for part in range(4):
        pd.DataFrame(rng.random((200_000, 2)), columns=["debt", "income"]).to_parquet(f"loans-{part}.parquet")


def ratios(part):
    return part.assign(**{f"ratio{number}": part.debt / (part.income + number) for number in range(1, 61)})


def main(slow):
    with Client(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0"):
        loans = dd.read_parquet("loans-*.parquet")
        if slow:
            for number in range(1, 61):
                loans[f"ratio{number}"] = loans.debt / (loans.income + number)
        else:
            loans = loans.map_partitions(ratios)
        loans = loans.persist()
        sample = loans.head(6_000)

        if slow:
            grades = loans.apply(lambda loan: loan.debt * 2 - loan.income, axis=1, meta=("grade", "f8"))
        else:
            grades = loans.debt * 2 - loans.income
        risky = grades.compute().to_numpy()[:6_000] > 0.5

    forest = RandomForestClassifier(150, n_jobs=2, random_state=0).fit(sample, risky)
    print(round(forest.score(sample, risky), 3))


if __name__ == "__main__":
    prepare() if sys.argv[1] == "prepare" else main(sys.argv[1] == "slow")
