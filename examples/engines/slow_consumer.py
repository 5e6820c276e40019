"""A producer and a consumer, joined by a queue. The consumer is the slower side."""

import sys
import time
from multiprocessing import Process, Queue

WRITERS = 4 if "fixed" in sys.argv else 1


def decode(number):
    """Takes 4 ms on any machine."""
    until = time.process_time() + 0.004
    while time.process_time() < until:
        number = sum(n * number % 7 for n in range(500))
    return number


def parse(records):
    for number in range(400 if WRITERS > 1 else 130):
        records.put(decode(number))
    for _ in range(WRITERS):
        records.put(None)


def store(records):
    while records.get() is not None:
        time.sleep(0.015)  # culprit


if __name__ == "__main__":
    queue = Queue(maxsize=8)
    sides = [Process(target=side, args=(queue,)) for side in [parse, *[store] * WRITERS]]
    for side in sides:
        side.start()
    for side in sides:
        side.join()
