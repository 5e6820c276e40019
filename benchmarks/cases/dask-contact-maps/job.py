import itertools
import random
import sys

import dask

FRAMES = 24
ATOMS = 900


def contacts(frame):
    rng = random.Random(frame)
    atoms = [(rng.random(), rng.random(), rng.random()) for _ in range(ATOMS)]
    close = 0
    for (ax, ay, az), (bx, by, bz) in itertools.combinations(atoms, 2):
        if (ax - bx) ** 2 + (ay - by) ** 2 + (az - bz) ** 2 < 0.01:
            close += 1
    return close


def main(variant):
    if variant == "fixed":
        dask.config.set(scheduler="processes")
    frames = [dask.delayed(contacts)(frame) for frame in range(FRAMES)]
    counts = dask.compute(*frames, num_workers=2)
    print("contacts:", sum(counts))


if __name__ == "__main__":
    main(sys.argv[1])
