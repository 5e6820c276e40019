import os
import sys
from concurrent.futures import ProcessPoolExecutor

import numpy as np

REGIONS = 8
TREES = 20


def fit_region(region):
    from sklearn.ensemble import HistGradientBoostingRegressor

    rng = np.random.default_rng(region)
    policies = rng.standard_normal((12_000, 16))
    claims = np.sin(policies[:, 0]) + policies[:, 1] * policies[:, 2] + rng.normal(0, 0.1, len(policies))
    model = HistGradientBoostingRegressor(max_iter=TREES, early_stopping=False, random_state=0)
    model.fit(policies[:10_000], claims[:10_000])
    return model.score(policies[10_000:], claims[10_000:])


def main(variant):
    if variant == "fixed":
        os.environ["OMP_NUM_THREADS"] = "1"
    with ProcessPoolExecutor(2) as pool:
        scores = list(pool.map(fit_region, range(REGIONS)))
    print(f"mean R2 {np.mean(scores):.4f}")


if __name__ == "__main__":
    main(sys.argv[1])
