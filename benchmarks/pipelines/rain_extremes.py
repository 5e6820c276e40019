"""xarray and zarr on a cluster: yearly totals, daily maps, and a store of wet days."""

import sys

import numpy as np
import xarray as xr
from distributed import Client

FAULTS = [(["shuffle-overhead"], '{"time": -1,', "wettest.compute()")]


def prepare():
    values = np.random.default_rng(0).gamma(1, 4, (1440, 240, 360)).astype("float32")
    rain = xr.Dataset({"rain": (("time", "lat", "lon"), values)})
    rain.chunk({"time": 36}).to_zarr("rain.zarr", mode="w", consolidated=False)


def main(slow):
    with Client(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0"):
        rain = xr.open_zarr("rain.zarr", consolidated=False).rain
        rain = np.sqrt(rain).persist()
        print(round(float(rain.mean().compute()), 2))

        series = rain
        if slow:
            series = rain.chunk({"time": -1, "lat": 30, "lon": 60})
        wettest = series.max("time")
        print(round(float(wettest.compute().mean()), 2))

        (rain > 3).to_dataset(name="wet").to_zarr("wet.zarr", mode="w", consolidated=False)


if __name__ == "__main__":
    prepare() if sys.argv[1] == "prepare" else main(sys.argv[1] == "slow")
