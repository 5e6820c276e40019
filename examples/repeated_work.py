"""Each statistic makes Dask build the whole array again. `fixed` keeps it."""

import sys

import dask
import dask.array as da

if __name__ == "__main__":
    dask.config.set(num_workers=2)
    signal = da.sin(da.random.default_rng(0).gamma(2, size=20_000_000, chunks=1_000_000)) ** 3
    if "fixed" in sys.argv:
        signal = signal.persist()
    for level in range(6):
        print(int((signal > level / 6).sum().compute()))  # culprit
