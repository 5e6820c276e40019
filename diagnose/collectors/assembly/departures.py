"""Which workers were asked to end. Word of that comes from several processes, and in any order."""

from collections.abc import Mapping
from typing import NamedTuple

from diagnose.collectors.assembly.totals.process import ProcessTotals
from diagnose.recording.model import Scalar

MAX_NOTICES = 20
"""For each address. A worker with a fixed port gets the same address after every restart."""


def was_ended_on_purpose(process: ProcessTotals, by_pid: Mapping[tuple[str | None, int], ProcessTotals]) -> bool:
    """By its parent, or along with an ancestor: loky kills a worker's whole tree."""
    if process.asked_to_end is not None:
        return True
    seen = {process}
    ancestor = by_pid.get((process.host, process.parent_pid or 0))
    while ancestor is not None and ancestor not in seen:
        if ancestor.asked_to_end is not None and ancestor.asked_to_end <= (process.ended or 0.0):
            return True
        seen.add(ancestor)
        ancestor = by_pid.get((ancestor.host, ancestor.parent_pid or 0))
    return False


class _Notice(NamedTuple):
    time: float
    fact: str
    afterwards: bool
    """Dask logs a retirement or a restart once the worker has gone."""


class DaskDepartures:
    """The scheduler's account of a removal seldom says why. Other events do."""

    def __init__(self) -> None:
        self._notices: dict[Scalar, list[_Notice]] = {}
        self._removals: dict[Scalar, list[float]] = {}

    def note_leaving(self, time: float, facts: Mapping[str, Scalar]) -> None:
        fact = "expected" if facts.get("asked") else "closed_cleanly"
        notices = self._notices.setdefault(facts.get("address"), [])
        notices.append(_Notice(time, fact, bool(facts.get("afterwards"))))
        del notices[:-MAX_NOTICES]

    def note_removal(self, time: float, facts: Mapping[str, Scalar]) -> None:
        self._removals.setdefault(facts.get("address"), []).append(time)

    def explain(self, time: float, facts: Mapping[str, Scalar]) -> dict[str, Scalar]:
        """The facts of the removal at `time`, with what the notices add."""
        address = facts.get("address")
        explained = dict(facts)
        for notice in self._notices.get(address, ()):
            if _removal_meant(notice, self._removals[address]) == time:
                explained[notice.fact] = True
        return explained


def _removal_meant(notice: _Notice, removals: list[float]) -> float | None:
    if notice.afterwards:
        return max((time for time in removals if time <= notice.time), default=None)
    return min((time for time in removals if time >= notice.time), default=None)
