"""The ledger of Dask's `async def` tasks. Each holds one of its worker's lanes, but runs on the event loop's thread."""

from collections.abc import Callable, Iterator

from diagnose.collectors.assembly.thread_states import Charge
from diagnose.collectors.probe.accounting.accounts import SPILL, WORK
from diagnose.collectors.probe.wire import ThreadWindow
from diagnose.recording.model import State

_LOOP_ROLES = ("event-loop", "scheduler")
_AWAITING = SPILL


class CoroutineLedger:
    """Of one window. The tasks' own clocks say how long they held the loop; the loop's say what that time was."""

    def __init__(self, lanes: list[ThreadWindow], is_users: Callable[[int], bool]) -> None:
        self._is_users = is_users
        self._held_s = sum(max(lane.wall[WORK], 0.0) for lane in lanes)
        self._seconds: dict[State, float] = {}
        self._in_tasks: list[Charge] = []

    def take_from(self, thread: ThreadWindow, charges: list[Charge]) -> list[Charge]:
        """What stays with the thread: the CPU time of tasks is not the engine's work."""
        if thread.role not in _LOOP_ROLES or not self._held_s:
            return charges
        self._in_tasks += [charge for charge in charges if charge.stack is not None and self._is_users(charge.stack)]
        used = self._take("compute", sum(thread.cpu))
        self._take("cpu_wait", thread.run_queue or 0.0)
        self._take("gil_wait", _total(charges, "gil_wait"))
        computed = _total(charges, "compute")
        moved = min(used, computed)
        if not moved:
            return charges
        kept = [charge for charge in charges if charge.state != "compute"]
        share = 1 - moved / computed
        kept += [charge._replace(seconds=charge.seconds * share) for charge in charges if charge.state == "compute"]
        return [*kept, Charge("other", moved, None)]

    def charges_of(self, lane: ThreadWindow) -> list[Charge]:
        held, awaited = max(lane.wall[WORK], 0.0), max(lane.wall[_AWAITING], 0.0)
        # While another task holds the loop, this one may be waiting for its data or only for its turn.
        unknown = min(awaited, self._held_s - held)
        charges = [Charge("io", awaited - unknown, None), Charge("other", unknown, None)]
        if held:
            blocked: State = "io" if self._seconds else "other"
            for state, seconds in (*self._seconds.items(), (blocked, self._unexplained_s())):
                charges += self._at_users_lines(state, seconds * held / self._held_s)
        return charges

    def _unexplained_s(self) -> float:
        return max(self._held_s - sum(self._seconds.values()), 0.0)

    def _take(self, state: State, at_most: float) -> float:
        seconds = min(max(at_most, 0.0), self._unexplained_s())
        self._seconds[state] = self._seconds.get(state, 0.0) + seconds
        return seconds

    def _at_users_lines(self, state: State, seconds: float) -> Iterator[Charge]:
        on_core = state != "io"
        seen = [charge for charge in self._in_tasks if (charge.state == "compute") == on_core]
        total = sum(charge.seconds for charge in seen)
        if total:
            yield from (charge._replace(state=state, seconds=seconds * charge.seconds / total) for charge in seen)
        else:
            yield Charge(state, seconds, None)


def _total(charges: list[Charge], state: State) -> float:
    return sum(charge.seconds for charge in charges if charge.state == state)
