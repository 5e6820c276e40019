import sys

from joblib import Parallel, delayed

READINGS = 360_000
BLOCK = 36_000


def wind_chill(reading):
    celsius, wind = reading % 35 - 25, (5 + reading % 60) ** 0.16
    return 13.12 + 0.6215 * celsius - 11.37 * wind + 0.3965 * celsius * wind


def chill_block(first):
    return [wind_chill(reading) for reading in range(first, min(first + BLOCK, READINGS))]


def main(variant):
    if variant == "slow":
        chills = Parallel(n_jobs=2)(delayed(wind_chill)(reading) for reading in range(READINGS))
    else:
        blocks = Parallel(n_jobs=2)(delayed(chill_block)(first) for first in range(0, READINGS, BLOCK))
        chills = [chill for block in blocks for chill in block]
    print(f"mean wind chill {sum(chills) / len(chills):.4f}")


if __name__ == "__main__":
    main(sys.argv[1])
