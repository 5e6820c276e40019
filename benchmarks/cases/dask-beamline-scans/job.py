import math
import sys

import dask

PIXELS = 1_500_000


def integrate(detector):
    total = 0.0
    for pixel in range(PIXELS):
        radius = math.hypot(pixel % 2048 - detector, pixel // 2048)
        total += math.exp(-radius / 900)
    return total


def main(variant):
    options = {"chunksize": 1} if variant == "fixed" else {}
    scans = [dask.delayed(integrate)(detector) for detector in range(6)]
    totals = dask.compute(*scans, scheduler="processes", num_workers=2, **options)
    print(f"integrated intensity {sum(totals):.3f}")


if __name__ == "__main__":
    main(sys.argv[1])
