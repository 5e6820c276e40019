"""The weights of unused mixture components shrink until they are subnormal, which many Intel CPUs compute slowly.

On a CPU that computes subnormals at full speed (recent AMD), the report has a note instead of a warning.

python subnormal_slowdown.py          # weights decay without bound
python subnormal_slowdown.py fixed    # tiny weights are set to zero
"""

import sys

import numpy as np


def fit(likelihood, tiny):
    weights = np.full(likelihood.shape[1], 1 / likelihood.shape[1])
    for _ in range(6_000):
        density = np.einsum("ij,j->i", likelihood, weights)
        weights = weights * np.einsum("i,ij->j", 1 / density, likelihood) / len(density)  # culprit
        weights[abs(weights) < tiny] = 0
    return weights


if __name__ == "__main__":
    points = np.random.default_rng(0).normal(size=1_300)
    centres = np.linspace(-12, 12, 300)
    likelihood = np.exp(-((points[:, None] - centres) ** 2) / 8) + 0.4
    weights = fit(likelihood, tiny=1e-150 if "fixed" in sys.argv else 0.0)
    print(f"heaviest component at {centres[weights.argmax()]:.2f}")
