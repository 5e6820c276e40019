"""Keeps the probe's thread from counting against the job's limit on address space (`ulimit -v`).

glibc reserves 64 MB for the allocations of each new thread, and never gives them back.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from .context import Probe
from .cpython import c_function
from .machine import read_small

STACK_BYTES = 1 << 20
_THREAD_BYTES = STACK_BYTES + (64 << 20)
_ROOMY_BYTES = 16 << 30
"""Under a larger limit the thread takes less than half a percent, and the job's threads keep their own arenas."""
_M_ARENA_MAX = -8


def make_room(probe: Probe) -> None:
    """To be called before the thread starts."""
    mallopt = c_function("mallopt") if c_function("gnu_get_libc_version") else None
    if mallopt is None:
        return
    limit = read_small("/proc/self/limits").partition("Max address space")[2].split()[:1]
    if limit and limit[0].isdecimal() and int(limit[0]) < _ROOMY_BYTES:
        mallopt(_M_ARENA_MAX, 1)  # All threads share the first arena, so ours reserves nothing.
    else:
        probe.when_imported("resource", lambda resource: _OwnLimits(probe, resource))


class _OwnLimits:
    """A limit that the job sets on itself comes too late for that. It is raised by what the thread has taken."""

    def __init__(self, probe: Probe, resource: Any) -> None:
        self._probe = probe
        self._address_space, self._get = resource.RLIMIT_AS, resource.getrlimit
        self._asked: dict[int, int] = {}
        """The limits as the job gave them, by what they were raised to."""
        for name, hook in (("setrlimit", self._on_set), ("getrlimit", self._on_get), ("prlimit", self._on_both)):
            if hasattr(resource, name):
                probe.patches.wrap_builtin([resource], name, hook)

    def _on_set(self, original: Callable[..., Any]) -> Callable[..., Any]:
        return lambda *args, **kwargs: original(*self._raised(args), **kwargs)

    def _on_get(self, original: Callable[..., Any]) -> Callable[..., Any]:
        return lambda *args, **kwargs: self._as_asked(args, original(*args, **kwargs))

    def _on_both(self, original: Callable[..., Any]) -> Callable[..., Any]:
        def prlimit(*args: Any, **kwargs: Any) -> Any:
            if args[:1] not in ((0,), (self._probe.hello.pid,)):
                return original(*args, **kwargs)
            return self._as_asked(args[1:], original(args[0], *self._raised(args[1:]), **kwargs))

        return prlimit

    def _raised(self, args: tuple[Any, ...]) -> tuple[Any, ...]:
        # A child that `subprocess` has forked is about to become another program.
        if len(args) != 2 or args[0] != self._address_space or not self._probe.is_watching_this_process():
            return args
        limits = args[1]
        if type(limits) not in (tuple, list) or not all(type(limit) is int for limit in limits):
            return args
        return args[0], tuple(map(self._raise, limits))

    def _raise(self, limit: int) -> int:
        if not 0 <= limit < _ROOMY_BYTES:
            return limit
        raised, ceiling = limit + _THREAD_BYTES, self._get(self._address_space)[1]
        if 0 <= ceiling < raised:
            raised = max(ceiling, limit)
        self._asked[raised] = limit
        return raised

    def _as_asked(self, args: tuple[Any, ...], limits: tuple[int, int]) -> tuple[int, ...]:
        if args[0] != self._address_space:
            return limits
        return tuple(self._asked.get(limit, limit) for limit in limits)
