"""Looks at objects on their way to another process, and reports those that will not arrive whole."""

from __future__ import annotations

import sys
from collections.abc import Callable
from types import FrameType, ModuleType
from typing import Any

from ..clock import unix_time
from ..context import Probe
from ..inspection.atomic import obstacle
from ..inspection.objects import loaded_numpy
from ..inspection.snapshot import Snapshot
from ..interrupts import raise_if_from_handler
from ..loop_records import Line, Lost
from .losses import array_shape, own_attributes, pickle_losses, type_name

_MAX_REPORTS = 20
# These mean the same as a plain array.
_PLAIN_ENOUGH = ("numpy.memmap", "numpy.core.memmap.memmap", "joblib.")


class SerializationWatcher:
    def __init__(self, probe: Probe) -> None:
        self._probe = probe
        self.reset()
        probe.pickle_observers.append(self._look_into)
        probe.when_imported("distributed.protocol.numpy", self._hook_dask_arrays)

    def reset(self) -> None:
        self._reported: set[tuple[str, str]] = set()

    def _look_into(self, message: object, task: str | None = None, place: Line | None = None) -> None:
        try:
            for loss in pickle_losses(message):
                self._report(loss, message, task, place)
        except Exception as error:  # Another thread may change the message meanwhile.
            raise_if_from_handler(error)

    def _hook_dask_arrays(self, module: ModuleType) -> None:
        def serialize(original: Callable[..., Any], x: object, /, *args: Any, **kwargs: Any) -> Any:
            header, frames = original(x, *args, **kwargs)
            try:
                self._check_array(x, header, module.dask_serialize)
            except Exception as error:  # Another release of Dask may lay out its headers differently.
                raise_if_from_handler(error)
            return header, frames

        for name in ("serialize_numpy_ndarray", "serialize_numpy_maskedarray"):
            self._probe.patches.wrap(module, name, serialize)

    def _check_array(self, x: object, header: dict[str, Any], registry: Any) -> None:
        """Dask picks a serializer by the nearest base class that has one, and builds that class on arrival."""
        numpy, kind = loaded_numpy(), type(x)
        if numpy is None or kind is numpy.ndarray or not issubclass(kind, numpy.ndarray):
            return
        name = type_name(kind)
        if header.get("pickle") or name.startswith(_PLAIN_ENOUGH) or (name, "dask") in self._reported:
            return
        serializer = registry.dispatch(kind)
        if not serializer.__module__.startswith("distributed.") or _is_trial(sys._getframe()):
            return
        bases = [base for base in kind.__mro__ if issubclass(base, numpy.ndarray)]
        base = [base for base in bases if registry.dispatch(base) is serializer][-1]
        if base is not kind:
            attributes = own_attributes(x)
            public = [each for each in attributes if not each.startswith("_")]
            lost = (public or attributes)[:8]
            loss = Lost(name, type_name(base), type_name(base), "dask", lost, array_shape(x))
            loss.pickle_drops = any(pickle_losses(x))
            self._report(loss, x)

    def _report(self, loss: Lost, sent: object, task: str | None = None, place: Line | None = None) -> None:
        key = loss.sent_type, loss.serializer
        if key in self._reported or len(self._reported) >= _MAX_REPORTS:
            return
        self._reported.add(key)
        task = task or _dask_task_of(sent, sys._getframe()) or self._probe.current_task_name()
        place = self._probe.places.user_place(sys._getframe()) or (place if place and place[3] else None)
        if place is None and task is None and not obstacle():
            # An engine's own thread serializes, while the main thread waits at the line that asked for it.
            main = sys.modules["threading"].main_thread().ident
            place = self._probe.places.user_place_in(Snapshot().stack(main))
        loss.time, loss.place, loss.task = unix_time(), place, task
        self._probe.send(loss)


def _is_trial(frame: FrameType | None) -> bool:
    """Where plain pickle fails, Dask tries a pickler that uses its serializers, and often discards the result."""
    while frame is not None and frame.f_code.co_name != "dask_dumps":
        if frame.f_code.co_name == "reducer_override":
            return True
        frame = frame.f_back
    return False


def _dask_task_of(sent: object, frame: FrameType | None) -> str | None:
    """The name of the task whose result a worker is sending."""
    while frame is not None:
        if frame.f_code.co_name == "dumps" and frame.f_globals.get("__name__") == "distributed.protocol.core":
            message = frame.f_locals.get("msg")
            data = message.get("data") if type(message) is dict and "status" in message else None
            if type(data) is not dict or not data:
                return None
            key = next((key for key in data if getattr(data[key], "data", None) is sent), next(iter(data)))
            return str(sys.modules["dask.utils"].key_split(key))
        frame = frame.f_back
    return None
