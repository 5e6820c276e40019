import sys

import dask
import dask.array as da
import numpy as np

DAYS = 12


def drain(block, day):
    for hour in range(6):
        block = 0.9 * block + 0.1 * np.sin(block + day + hour) ** 2
    return block


def main(variant):
    dask.config.set(scheduler="threads", num_workers=2)
    moisture = da.linspace(0, 1, 400_000, chunks=50_000)
    for day in range(DAYS):
        moisture = moisture.map_blocks(drain, day, meta=np.empty(0))
        if variant == "fixed":
            moisture = moisture.persist()
        print(f"day {day}: mean moisture {moisture.mean().compute():.6f}")


if __name__ == "__main__":
    main(sys.argv[1])
