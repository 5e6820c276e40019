"""What a look from outside gives the assembler. Times are Unix times."""

from msgspec import Struct


class ProcessReading(Struct, frozen=True):
    """One look at one process. Counters are totals since the process began."""

    time: float
    pid: int
    parent_pid: int | None
    started: float
    name: str
    is_python: bool
    cpu_s: float
    rss_bytes: int
    threads: int
    run_queue_s: float | None = None
    peak_rss_bytes: int | None = None
    affinity: list[int] | None = None
    """The cores that it may run on, if they are fewer than ours."""


class SharingReading(Struct, frozen=True):
    """A process's memory: all of it, with each shared page split among its users, and without shared pages."""

    time: float
    pid: int
    rss_bytes: int
    pss_bytes: int
    uss_bytes: int
