"""The time of day, from the one clock that no tool for time travel moves: time-machine patches the others in C."""

from time import perf_counter, time

_ORIGIN = time() - perf_counter()


def unix_time() -> float:
    return _ORIGIN + perf_counter()
