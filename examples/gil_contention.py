"""Two threads run plain Python, so they take turns. `fixed` uses processes."""

import sys
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor


def collatz_steps(start):
    steps = 0
    for n in range(start, start + 10_000):
        while n > 1:
            n, steps = (3 * n + 1 if n % 2 else n // 2), steps + 1  # culprit
    return steps


if __name__ == "__main__":
    executor = ProcessPoolExecutor if "fixed" in sys.argv else ThreadPoolExecutor
    with executor(2) as pool:
        print(sum(pool.map(collatz_steps, range(1, 280_000, 10_000))), "steps")
