"""Each task calls `gc.collect()`, which looks through the whole price list. `fixed` leaves the call out."""

import gc
import sys
from multiprocessing import Pool

PRICES = [[number % 997, number % 19] for number in range(300_000)]


def invoice(account):
    total = sum(price * tax for price, tax in PRICES[account::8])
    if "fixed" not in sys.argv:
        gc.collect()  # culprit
    return total


if __name__ == "__main__":
    with Pool(2) as pool:
        print(sum(pool.imap_unordered(invoice, range(160))))
