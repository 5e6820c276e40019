"""Times the unpickling of messages. In a long run of tiny ones the hook steps aside until the sampler's next look."""

from __future__ import annotations

from types import ModuleType
from typing import Any

from ...accounting.accounts import SERIALIZE
from ...context import Probe
from ...wire import Window
from .fast_path import TINY_BYTES, TINY_S

_BUFFERS = (bytes, memoryview)
_LONG_RUN = 500  # A large message that comes more rarely than this may go untimed.
_TIMED_PER_LOOK = 16


class _TimedLoads:
    def __init__(self, probe: Probe, pickler: Any) -> None:
        self._probe, self._pickler = probe, pickler
        self._tiny_run = 0
        self._hook = staticmethod(self._loads)
        self.subclass: Any = type(pickler.__name__, (pickler,), {"loads": self._hook, "__module__": pickler.__module__})

    def tick(self, elapsed: float) -> None:
        if "loads" not in vars(self.subclass):
            self.subclass.loads = self._hook

    def add_to(self, window: Window) -> None:
        pass

    def _loads(self, data: Any) -> Any:
        account = self._probe.local.account
        previous = account.switch(SERIALIZE)
        began = account.since
        try:
            return self._pickler.loads(data)
        finally:
            account.switch(previous)
            self._note(type(data) in _BUFFERS and len(data) < TINY_BYTES, account.since - began)

    def _note(self, is_tiny: bool, seconds: float) -> None:
        if not is_tiny:
            self._tiny_run = 0
        elif seconds > 10 * TINY_S:  # Perhaps the thread only lost its core.
            self._tiny_run = min(self._tiny_run, 4 * _LONG_RUN) // 2
        else:
            self._tiny_run += 1
            is_due = self._tiny_run > _LONG_RUN and not self._tiny_run % _TIMED_PER_LOOK
            if is_due and vars(self.subclass).get("loads") is self._hook:
                try:
                    del self.subclass.loads
                except AttributeError:  # Another thread was first.
                    pass


def hook_loads(probe: Probe, module: ModuleType, name: str) -> None:
    """`ForkingPickler.loads` is pickle's own builtin, so the module's own name for the class gets a subclass."""
    pickler = getattr(module, name)
    if isinstance(pickler, type):
        timed = _TimedLoads(probe, pickler)
        probe.watchers.append(timed)
        probe.patches.replace(module, name, timed.subclass)


def resume_timing(probe: Probe) -> None:
    """Other messages than before are on their way."""
    for watcher in probe.watchers:
        if type(watcher) is _TimedLoads:
            watcher.tick(0.0)
