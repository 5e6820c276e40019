"""Many small graphs. The tests find a line by its comment."""

import dask
import dask.array as da
import dask.bag as db
import dask.dataframe as dd
import numpy as np
import pandas as pd


def table(rows, seed=0):
    random = np.random.default_rng(seed)
    hot = np.where(random.random(rows) < 0.9, 0, random.integers(1, 1000, rows))
    return pd.DataFrame({"key": random.integers(0, 1000, rows), "hot": hot, "x": random.random(rows)})


def double(part):
    return part.assign(x=part.x * 2)


def running_total(part):
    return part.assign(x=part.x.cumsum())


class Store:
    """As a Zarr array or an HDF5 dataset."""

    shape, chunks, dtype, ndim = (40, 60), (4, 60), np.dtype(float), 2

    def __getitem__(self, key):
        return np.ones(self.shape)[key]


dask.config.set(num_workers=2)
for number in range(4):
    table(5_000, number).to_csv(f"{number}.csv", index=False)
    table(20_000 if number == 2 else 1_000).to_parquet(f"{number}.parquet")
table(5_000).to_csv("all.csv.gz", index=False)

trips = dd.read_csv("*.csv")  # reread
trips.x.mean().compute()
trips.key.max().compute()
trips.groupby("key").hot.sum().compute()

kept = dd.read_csv(["0.csv", "1.csv"]).persist()  # kept
kept.x.mean().compute()
kept.key.max().compute()

packed = dd.read_csv("all.csv.gz", blocksize=None)  # gzip
packed.map_partitions(double).x.sum().compute()  # after gzip
files = dd.read_parquet("*.parquet")  # skewed files
files.map_partitions(double).x.sum().compute()  # after skewed files

sales = dd.from_pandas(table(40_000, 1), npartitions=12)
totals = sales.groupby("key").sum(split_out=1)  # split_out
totals.map_partitions(double).compute()  # after split_out
by_hot = sales.shuffle(on="hot")  # hot key
by_hot.map_partitions(double).compute()  # after hot key
cut = sales.set_index("key", divisions=[0, 5, 10, 15, 1000])  # divisions
cut.map_partitions(double).compute()  # after divisions

shops = dd.from_pandas(pd.DataFrame({"key": range(1000), "shop": 1}), npartitions=6)
sales.merge(shops, on="key", how="left").compute()  # small merge
dd.merge(shops, sales, on="key").compute()  # small merge as a function
others = dd.from_pandas(table(30_000, 2).assign(key=range(30_000)), npartitions=8)
sales.merge(others, on="key").compute()  # large merge

ordered = sales.sort_values("x")  # needless sort
ordered.groupby("key").x.sum().compute()
by_key = sales.sort_values("key")  # needed sort
by_key.map_partitions(running_total).x.max().compute()
indexed = sales.set_index("x")  # needed index
indexed.loc[0.2:0.3].key.sum().compute()

rows = da.ones((400, 400), chunks=(40, 400))
columns = rows.rechunk((400, 40))  # needless rechunk
columns.sum().compute()
images = da.zeros((300, 300), chunks=(30, 300))
da.fft.fft(images.rechunk((300, 30)), axis=0).compute()  # rechunk of a source
merged = da.ones((200, 200), chunks=(10, 200)).rechunk((100, 200))  # larger chunks
merged.sum().compute()
tall = da.ones((100, 100), chunks=(100, 20))
wide = da.zeros((100, 100), chunks=(20, 100))
(tall + wide).compute()  # unlike chunks

tiny = da.ones((600, 10), chunks=(2, 10))  # tiny chunks
mean = tiny.mean(axis=0)  # reduction
(tiny - mean).max().compute()

across = da.from_array(Store(), chunks=(40, 10), name=False)  # across the store
across.sum().compute()
along = da.from_array(Store(), chunks=(20, 60), name=False)  # along the store
along.sum().compute()
strips = da.from_array(Store(), chunks=(40, 10), name=False)  # one strip
for column in range(3):
    strips[:, column].sum().compute()

prices = dd.from_pandas(table(2_000, 3), npartitions=2)  # filtered
dear = prices[prices.x > 0.5]
for key in range(15):
    dear[dear.key == key].x.sum().compute()  # for each key

joined = dd.from_pandas(table(3_000, 4), npartitions=3).repartition(npartitions=1)
joined.groupby("key").x.median().compute()  # shuffle of one

words = db.from_sequence(range(100), npartitions=5).map(str)  # bag
words.compute(scheduler="threads")
dask.compute([dask.delayed(table)(10, seed) for seed in range(3)])  # delayed
print(tiny.name, shops._name)
