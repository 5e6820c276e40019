"""Programs that the job runs: each one's command, line, thread and CPU time."""

from __future__ import annotations

from _thread import get_ident
from os import cpu_count, getpid, times
from time import perf_counter

from ..inspection.snapshot import ThreadFacts
from ..wire import Line, ProgramRun

MAX_RUNNING = 10_000
_MOST_NAMES = 4
_SHELL_WORDS = ("cd", "export", "set", "exec", "env", "nice", "time")


def command_name(command: object, by_shell: bool) -> str:
    """The programs' names alone, such as "sort | uniq". Arguments may be data or secrets."""
    if (type(command) is list or type(command) is tuple) and command:
        command = command[0]
    if type(command) is bytes:
        command = command.decode(errors="replace")
    elif type(command).__module__.startswith("pathlib"):
        command = str(command)
    if type(command) is not str:
        return "program"
    programs = _programs_in(command) if by_shell else [command]
    return " | ".join(path.rpartition("/")[2][:40] for path in programs[:_MOST_NAMES]) or "sh"


def _programs_in(line: str) -> list[str]:
    # What follows a quote, an escape or a here-document may be text, and no command.
    for mark in ("'", '"', "\\", "<<"):
        line = line.partition(mark)[0]
    for separator in ("&&", ";", "\n"):
        line = line.replace(separator, "|")
    steps = ([word for word in step.split() if "=" not in word] for step in line.split("|"))
    return [words[0] for words in steps if words and words[0] not in _SHELL_WORDS]


def _children_cpu_s() -> float:
    """The system adds a child's CPU time, with that of its own children, when the child is collected."""
    return sum(times()[2:4])


class Programs:
    def __init__(self) -> None:
        self._pid = getpid()
        self._running: dict[int, ProgramRun] = {}
        self._counted_s = 0.0

    def note_start(self, key: int, command: str, place: Line | None, began: float) -> None:
        if self._pid != getpid() or len(self._running) > MAX_RUNNING:
            self._pid, self._running = getpid(), {}
        if not self._running:
            # Workers of a pool are children too, and some may have been collected since the last program.
            self._counted_s = _children_cpu_s()
        self._running[key] = ProgramRun(command, place, ThreadFacts(get_ident()).name[:80], began, began, 0.0)

    def note_end(self, key: int) -> ProgramRun | None:
        """Right after the program was collected."""
        total_s = _children_cpu_s()
        used_s, self._counted_s = total_s - self._counted_s, total_s
        run = self._running.pop(key, None)
        if run is not None:
            run.end = perf_counter()
            run.cpu_s = min(max(used_s, 0.0), (run.end - run.start + 0.01) * (cpu_count() or 1))
        return run
