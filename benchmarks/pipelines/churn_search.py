"""scikit-learn and joblib: build features, search a grid, then bootstrap the best model's score."""

import sys
import warnings

import numpy as np
from joblib import Parallel, delayed
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.preprocessing import scale

FAULTS = [
    (["iteration-cap-hit"], "GridSearchCV(|search.fit(", "search.fit("),
    (["gil-contention"], "delayed(resampled_score)|rng.random()|sum(", "delayed(resampled_score)"),
]


def prepare():
    pass


def features(seed):
    rng = np.random.default_rng(seed)
    spending = np.sort(rng.random((2_500, 3_000)))[:, ::150]
    return spending + rng.normal(size=spending.shape) * np.logspace(0, 3, 20)


def resampled_score(hits, seed):
    import random

    rng = random.Random(seed)
    return sum(hits[int(rng.random() * len(hits))] for _ in range(1_000_000)) / 1_000_000


def main(slow):
    warnings.simplefilter("ignore")
    table = np.vstack(Parallel(n_jobs=2)(delayed(features)(seed) for seed in range(16)))
    left = table[:, 0] + np.random.default_rng(0).normal(size=len(table)) > 0
    if not slow:
        table = scale(table)

    search = GridSearchCV(LogisticRegression(solver="saga", max_iter=120), {"C": [0.1, 1]}, cv=3, n_jobs=2)
    search.fit(table, left)

    hits = (search.predict(table) == left).tolist()
    prefer = "threads" if slow else "processes"
    scores = Parallel(n_jobs=2, prefer=prefer)(delayed(resampled_score)(hits, seed) for seed in range(24))
    print(round(float(np.mean(scores)), 3))


if __name__ == "__main__":
    prepare() if sys.argv[1] == "prepare" else main(sys.argv[1] == "slow")
