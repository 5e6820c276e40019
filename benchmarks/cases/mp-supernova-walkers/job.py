import math
import multiprocessing as mp
import random
import sys

STEPS = 6
WORKER = {}


class LightCurve:
    def __init__(self):
        rng = random.Random(1)
        self.archive = [(day * 0.01, rng.random(), f"obs-{day}") for day in range(90_000)]
        self.points = [(day, math.exp(-day / 300) + noise / 50) for day, noise, _ in self.archive[::4]]

    def log_likelihood(self, decay):
        return -sum((flux - math.exp(-day / decay)) ** 2 for day, flux in self.points)


def install(model):
    WORKER["model"] = model


def installed_likelihood(decay):
    return WORKER["model"].log_likelihood(decay)


def main(variant):
    model = LightCurve()
    if variant == "slow":
        pool = mp.Pool(2)
        score = model.log_likelihood
    else:
        pool = mp.Pool(2, initializer=install, initargs=(model,))
        score = installed_likelihood
    rng, best = random.Random(2), 150.0
    with pool:
        for _ in range(STEPS):
            walkers = [best * rng.uniform(0.8, 1.2) for _ in range(16)]
            scores = pool.map(score, walkers)
            best = max(zip(scores, walkers, strict=False))[1]
    print(f"decay time {best:.3f} days")


if __name__ == "__main__":
    main(sys.argv[1])
