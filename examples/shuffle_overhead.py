"""Each day's array is rechunked for a sum that works on any chunks. `fixed` leaves that out."""

import sys

import dask
import dask.array as da

if __name__ == "__main__":
    dask.config.set(num_workers=2)
    for day in range(10):
        readings = da.full((9_000, 9_000), day, chunks=(90, 9_000), dtype="float32").map_blocks(abs)
        if "fixed" not in sys.argv:
            readings = readings.rechunk((9_000, 90))  # culprit
        print(int(readings.sum(axis=0).max().compute()))
