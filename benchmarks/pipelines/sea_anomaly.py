"""xarray and zarr on Dask's threads: a climatology, a smoothed field, and a store of anomalies."""

import sys

import numpy as np
import xarray as xr

FAULTS = [(["scheduler-overhead"], '{"time": 6,', 'mean("time").compute()')]


def prepare():
    values = np.random.default_rng(0).normal(15, 3, (960, 180, 360)).astype("float32")
    sea = xr.Dataset({"sst": (("time", "lat", "lon"), values)})
    sea.chunk({"time": 60}).to_zarr("sea.zarr", mode="w", consolidated=False)


def smooth(block):
    for _ in range(8):
        block = np.tanh(block / 30) * 30 + np.log1p(np.abs(block)) / 100
    return block


def main(slow):
    sea = xr.open_zarr("sea.zarr", consolidated=False).sst.persist()
    tiles = sea
    if slow:
        tiles = sea.chunk({"time": 6, "lat": 45, "lon": 90})
    normal = (tiles**2).mean("time").compute() ** 0.5

    smoothed = xr.apply_ufunc(smooth, sea, dask="parallelized", output_dtypes=["float32"])
    print(round(float(smoothed.max().compute()), 3))

    anomaly = sea - normal
    anomaly.to_dataset(name="anomaly").to_zarr("anomaly.zarr", mode="w", consolidated=False)


if __name__ == "__main__":
    prepare() if sys.argv[1] == "prepare" else main(sys.argv[1] == "slow")
