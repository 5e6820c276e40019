"""A function that closes over a large table, which dill pickles again for every task."""

import sys

from pathos.pools import ProcessPool

PRICES = {}


def total(order, prices):
    return sum(prices[f"item-{(order * step) % 8000}"][0] for step in range(120_000))


def main():
    prices = {f"item-{number}": (number % 97, number % 5) for number in range(8000)}
    if "fixed" in sys.argv:
        PRICES.update(prices)
        print(sum(ProcessPool(2).imap(lambda order: total(order, PRICES), range(100))))
    else:
        print(sum(ProcessPool(2).imap(lambda order: total(order, prices), range(50))))  # culprit


if __name__ == "__main__":
    main()
