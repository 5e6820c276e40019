"""The main process parses every record before a worker may check it. `fixed` lets the workers parse."""

import sys
from concurrent.futures import ProcessPoolExecutor


def parse(record):
    return sum(int(str(record * n)[-2:]) for n in range(300_000))


def check(value):
    return sum(value % n == 0 for n in range(1, 100_000))


def parse_and_check(record):
    return check(parse(record))


def main():
    with ProcessPoolExecutor(2) as pool:
        futures = []
        for record in range(1, 49):
            if "fixed" in sys.argv:
                futures.append(pool.submit(parse_and_check, record))
            else:
                futures.append(pool.submit(check, parse(record)))  # culprit
        return sum(future.result() for future in futures)


if __name__ == "__main__":
    print("divisors:", main())
