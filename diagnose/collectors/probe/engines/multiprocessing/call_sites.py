"""The line that sends an item through a queue or a pipe. In a loop it is found once, and not for each item."""

from __future__ import annotations

from _weakref import ref
from types import FrameType

from ...accounting.accounts import Account
from ...accounting.traffic import Label, Site, Submission, Traffic
from ...context import Probe
from ...inspection.places import USER

_MOST_QUEUED = 10_000


class CallSite:
    __slots__ = ("_api", "_entry", "code", "label", "offset")

    def __init__(self, frame: FrameType, site: Site, api: str) -> None:
        self.code, self.offset = ref(frame.f_code), frame.f_lasti
        self.label: Label = site, "message", None
        self._api = api
        self._entry: Submission | None = None

    def count(self, traffic: Traffic) -> None:
        entry, site = self._entry, self.label[0]
        if entry is None or entry.times_left or traffic.last_site is not site:
            self._entry = traffic.submitted(site, self._api, (), 1)
        else:
            entry.calls += 1
            entry.tasks += 1


def users_call(probe: Probe, account: Account, caller: FrameType, api: str) -> CallSite | None:
    """None if a library made the call."""
    last: CallSite | None = account.call_site
    if last is not None and last.offset == caller.f_lasti and last.code() is caller.f_code:
        return last
    if probe.places.owner(caller.f_code) != USER:
        return None
    account.call_site = found = CallSite(caller, probe.places.site(caller), api)
    return found


def librarys_call(probe: Probe, caller: FrameType, api: str) -> CallSite | None:
    """It may be on behalf of another line of the user's each time. None for an engine's own."""
    site = probe.places.site(caller)
    return None if site[0] is None else CallSite(caller, site, api)


def label(probe: Probe, item: object, text: Label) -> None:
    """For the hook that pickles the item: in a feeder thread, its line is no longer on any stack."""
    queued = probe.traffic.queued
    if len(queued) > _MOST_QUEUED:
        queued.clear()
    queued[id(item)] = text
