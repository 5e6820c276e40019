"""The watch loop: periodic polls, each held to a share of one core, none able to fail the job."""

import threading
import time
import traceback
from collections.abc import Callable

from msgspec import Struct

from diagnose.collectors.system.switches import is_debugging
from diagnose.recording.model import Gap

_MAX_FAILURES = 3
# CPU time that a poll may use ahead of its budget, so that a short job is seen closely.
_ADVANCE_S = 0.012
_PAUSES_PER_AGE = 8
# A few costly polls, as when many processes start, must not leave the rest of a job unseen.
_LONGEST_PAUSE_PER_AGE = 0.5


class Poll(Struct):
    name: str
    """What it does, to complete "diagnose failed at ..."."""
    action: Callable[[], object]
    every_s: float
    budget: float = 1.0
    """The share of one core that it may use: it runs more rarely where it costs more."""
    due_s: float = 0.0
    """When it runs next, counted from the start of the loop."""
    longest_s: float = 0.0
    """If given, its pauses grow with the job's age, from `every_s` to this."""
    strict: bool = False
    """Whether it keeps to its budget even if that leaves much of the job unseen."""
    spent_s: float = 0.0
    failures: int = 0

    def pause_s(self, age_s: float) -> float:
        return max(self.every_s, min(age_s / _PAUSES_PER_AGE, self.longest_s))

    def next_after(self, age_s: float) -> float:
        """When it is due again, having run at this age of the job."""
        if self.failures >= _MAX_FAILURES:
            return float("inf")
        affordable_s = (self.spent_s - _ADVANCE_S) / self.budget
        if not self.strict:
            affordable_s = min(affordable_s, age_s * (1 + _LONGEST_PAUSE_PER_AGE))
        return max(age_s + self.pause_s(age_s), affordable_s)


class Poller:
    def __init__(self, note_gap: Callable[[Gap], None]) -> None:
        self.polls: list[Poll] = []
        self._note_gap = note_gap
        self._failed: set[str] = set()

    def run(self, stop: threading.Event, seconds: float | None = None) -> None:
        """Do polls until `stop` is set or `seconds` have passed."""
        began = time.monotonic()
        end_s = float("inf") if seconds is None else seconds
        while not stop.is_set() and (now_s := time.monotonic() - began) < end_s:
            for poll in self.polls:
                # Waking up is most of the cost, so what is nearly due is done now.
                if poll.due_s <= now_s + poll.pause_s(now_s) / 4 and not stop.is_set():
                    self._do(poll, now_s)
            next_s = min(end_s, now_s + 1, *(poll.due_s for poll in self.polls))
            stop.wait(max(next_s - (time.monotonic() - began), 0))

    def attempt(self, name: str, action: Callable[[], object]) -> bool:
        """A fault of ours becomes a blind spot."""
        try:
            action()
        except Exception as error:
            if is_debugging():
                traceback.print_exc()
            if name not in self._failed:
                self._failed.add(name)
                text = f"part of the run, since diagnose failed at {name} ({type(error).__name__}: {error})."
                self._note_gap(Gap("fault", f"{text} DIAGNOSE_DEBUG=1 shows where."))
            return False
        return True

    def _do(self, poll: Poll, now_s: float) -> None:
        cpu_before = time.thread_time()
        poll.failures = 0 if self.attempt(poll.name, poll.action) else poll.failures + 1
        poll.spent_s += time.thread_time() - cpu_before
        poll.due_s = poll.next_after(now_s)
