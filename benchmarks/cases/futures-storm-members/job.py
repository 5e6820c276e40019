import multiprocessing as mp
import sys
from concurrent.futures import ProcessPoolExecutor

import numpy as np
from scipy import ndimage

MEMBERS = 5


def gust_area(member, level):
    wind = np.random.default_rng([member, level]).standard_normal((400, 400))
    return int((ndimage.gaussian_filter(wind, 4) > 0.1).sum())


def new_pool():
    return ProcessPoolExecutor(2, mp_context=mp.get_context("spawn"))


def member_area(pool, member):
    return sum(pool.map(gust_area, [member] * 8, range(8)))


def main(variant):
    areas = []
    if variant == "slow":
        for member in range(MEMBERS):
            with new_pool() as pool:
                areas.append(member_area(pool, member))
    else:
        with new_pool() as shared:
            areas = [member_area(shared, member) for member in range(MEMBERS)]
    print("cells with gusts:", sum(areas))


if __name__ == "__main__":
    main(sys.argv[1])
