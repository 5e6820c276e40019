import sys

from distributed import Client, LocalCluster

METERS = 1_200


def bill(meter):
    units = 80 + meter * 37 % 400
    return 950 + min(units, 200) * 24 + max(units - 200, 0) * 31


def bill_batch(meters):
    return sum(map(bill, meters))


def main(variant):
    cluster = LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0")
    with cluster, Client(cluster) as client:
        if variant == "slow":
            futures = client.map(bill, range(METERS))
        else:
            futures = client.map(bill_batch, [range(first, METERS, 4) for first in range(4)])
        cents = sum(client.gather(futures))
    print("billed", cents, "cents")


if __name__ == "__main__":
    main(sys.argv[1])
