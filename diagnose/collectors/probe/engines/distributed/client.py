"""The client's side of `distributed`, and the serialization that all its parts share."""

from __future__ import annotations

from _operator import attrgetter
from itertools import islice
from time import perf_counter
from types import ModuleType
from typing import Any

from ...accounting.accounts import SERIALIZE
from ...accounting.traffic import LARGE_BYTES, NOWHERE
from ...context import Probe
from ...inspection.sizes import estimate, type_name
from .._wrappers import Function, in_phase, preceded_by, submitting
from ..dask.keys import group_of
from . import departures, notices
from .deliveries import Deliveries

_CONTROL_FRAMES = 1  # Most messages are such, and carry none of the job's data.
_nbytes = attrgetter("nbytes")


def _graph_call(args: Any, kwargs: Any) -> tuple[set[str], int]:
    keys = args[2]
    if not isinstance(keys, (list, tuple, set)):
        return set(), 0
    return {group_of(key) for key in islice(keys, 4)}, len(keys)


def hook_client(probe: Probe, module: ModuleType) -> None:
    def note_scatter(data: Any, seconds: float) -> None:
        probe.traffic.sent(probe.traffic.caller(), "scatter", None, data, estimate(data), seconds)

    def measured_scatter(scatter: Function, client: Any, data: Any, /, *args: Any, **kwargs: Any) -> Any:
        began = perf_counter()
        futures = scatter(client, data, *args, **kwargs)
        probe.guard("payloads", note_scatter, data, perf_counter() - began)
        return futures

    probe.patches.wrap(module.Client, "_graph_to_futures", submitting(probe, "Client", _graph_call))
    probe.patches.wrap(module.Client, "scatter", measured_scatter)
    notices.hook_client(probe, module.Client)


def hook_cluster(probe: Probe, module: ModuleType) -> None:
    probe.patches.wrap(module.SpecCluster, "__init__", submitting(probe, "Cluster", starts=True))
    notices.hook_cluster(probe, module.SpecCluster)
    dismissing = preceded_by(probe, "Dask scaling", departures.note_dismissals)
    probe.patches.wrap(module.SpecCluster, "_correct_state", dismissing)


def hook_protocol(probe: Probe, module: ModuleType) -> None:
    deliveries = Deliveries(probe)

    def measured_loads(loads: Function, frames: Any, /, *args: Any, **kwargs: Any) -> Any:
        account = probe.local.account
        previous, began = account.switch(SERIALIZE), account.since
        try:
            message = loads(frames, *args, **kwargs)
        finally:
            account.switch(previous)
        try:  # As `guard`, but this runs for every task, where a call counts.
            if len(frames) > _CONTROL_FRAMES:
                size = _bytes_in(frames)
                account.moved += size
                if size >= LARGE_BYTES:
                    _note_arrival(probe, deliveries, message, size, account.since - began)
        except Exception as error:
            probe.note_fault("payloads", error)
        return message

    def measured_dumps(dumps: Function, /, *args: Any, **kwargs: Any) -> Any:
        account = probe.local.account
        previous = account.switch(SERIALIZE)
        try:
            frames = dumps(*args, **kwargs)
        finally:
            account.switch(previous)
        try:
            if len(frames) > _CONTROL_FRAMES:
                account.moved += _bytes_in(frames)
        except Exception as error:
            probe.note_fault("payloads", error)
        return frames

    probe.patches.wrap(module, "dumps", measured_dumps)
    probe.patches.wrap(module, "loads", measured_loads)


def hook_pickle(probe: Probe, module: ModuleType) -> None:
    serializing = in_phase(probe, SERIALIZE)

    def measured_pickle(dumps: Function, value: Any, /, *args: Any, **kwargs: Any) -> Any:
        try:  # As `guard`, but this runs several times for every task, where a call counts.
            if type(value) is not type:  # A worker reports the class of each result.
                probe.traffic.note_pickled(value)
        except Exception as error:
            probe.note_fault("serialization check", error)
        if not probe.local.account.submitting:
            return dumps(value, *args, **kwargs)
        began, buffers, keep = perf_counter(), [], kwargs.get("buffer_callback")

        def keep_buffer(buffer: Any) -> Any:
            buffers.append(buffer)
            return keep(buffer)  # type: ignore[misc]

        data = serializing(dumps, value, *args, **({**kwargs, "buffer_callback": keep_buffer} if keep else kwargs))
        probe.guard("payloads", _note_graph, probe, value, [data, *buffers], perf_counter() - began)
        return data

    probe.patches.wrap(module, "dumps", measured_pickle)


def _bytes_in(frames: Any) -> int:
    return sum(map(_nbytes, map(memoryview, frames)))  # type: ignore[arg-type]


def _note_graph(probe: Probe, graph: Any, frames: list[Any], seconds: float) -> None:
    probe.traffic.sent(probe.traffic.last_site, "task", None, graph, _bytes_in(frames), seconds)


def _note_arrival(probe: Probe, deliveries: Deliveries, message: Any, size: int, seconds: float) -> None:
    """Results arrive at a client, or at a worker from its peer. The scheduler passes them on unopened."""
    if type(message) in (list, tuple):
        deliveries.note(message, size, seconds)
    data = message.get("data") if type(message) is dict and message.get("status") == "OK" else None
    if type(data) is dict and data:
        key, value = next(iter(data.items()))
        if type_name(value) != "Serialized":
            # A worker opens a large message in another thread than its event loop's.
            kind = "peer" if any(each.serves for each in list(probe.accounts.values())) else "result"
            count = len(data)  # One message holds all that were asked for together.
            flow = probe.traffic.sent(NOWHERE, kind, group_of(key), value, size // count, seconds)
            flow.count += count - 1
            flow.bytes += size - size // count
