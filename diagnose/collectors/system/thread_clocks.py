"""The kernel's counters for each thread of a process. Reading them needs no ptrace rights."""

import contextlib
from pathlib import Path
from typing import NamedTuple

from diagnose.collectors.probe.machine import has_proc


class Clock(NamedTuple):
    cpu_s: float = 0.0
    run_queue_s: float = 0.0
    written_bytes: float = 0
    writes: float = 0

    def since(self, before: "Clock") -> "Clock":
        return Clock(*(max(now - then, 0) for now, then in zip(self, before, strict=True)))


def thread_clocks(pid: int) -> dict[int, Clock]:
    """By the system's thread id; empty where there is no /proc."""
    clocks: dict[int, Clock] = {}
    if not has_proc():
        return clocks
    with contextlib.suppress(OSError):
        for task in Path(f"/proc/{pid}/task").iterdir():
            with contextlib.suppress(OSError, ValueError):
                cpu_ns, waited_ns, _ = (task / "schedstat").read_bytes().split()
                clocks[int(task.name)] = Clock(int(cpu_ns) / 1e9, int(waited_ns) / 1e9, *_writes(task))
    return clocks


def _writes(task: Path) -> tuple[int, int]:
    try:
        words = (task / "io").read_bytes().split()
        return int(words[words.index(b"wchar:") + 1]), int(words[words.index(b"syscw:") + 1])
    except (OSError, ValueError):
        return 0, 0
