"""The weights are integers, so every small step is rounded away and the model learns nothing.

python stalled_progress.py          # the loss never moves
python stalled_progress.py fixed    # float weights
"""

import sys

import numpy as np


def train(features, target, weights):
    for _ in range(1_000):
        error = np.einsum("ij,j->i", features, weights.astype(float)) - target
        loss = float(np.mean(error**2))
        weights[:] = weights - 0.002 * np.einsum("ij,i->j", features, error) / len(target)  # culprit
    return loss


if __name__ == "__main__":
    rng = np.random.default_rng(0)
    features = rng.normal(size=(100_000, 20))
    start = np.array([0.0 if "fixed" in sys.argv else 0] * 20)
    print(f"loss {train(features, features @ rng.random(20), start):.3f}")
