import os
import sys

import dask
from distributed import Client, LocalCluster, wait

PAGES = 16


def read_page(page):
    ink = page
    for dot in range(1_000_000):
        ink = (ink * 33 + dot) % 65_521
    return ink


def native_decode(header):
    """Stands in for a C library that gives up on bad input by calling exit()."""
    if len(header) < 8:
        os._exit(1)
    return sum(header)


def read_cover(header, validate):
    if validate and len(header) < 8:
        return 0
    return native_decode(header)


def main(variant):
    dask.config.set({"distributed.scheduler.allowed-failures": 1})
    cluster = LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0")
    with cluster, Client(cluster) as client:
        pages = client.map(read_page, range(PAGES))
        wait(pages)
        cover = client.submit(read_cover, b"II*", validate=variant == "fixed")
        wait(cover)
        total = sum(client.gather(pages))
    print(len(pages), "pages read, checksum", total)


if __name__ == "__main__":
    main(sys.argv[1])
