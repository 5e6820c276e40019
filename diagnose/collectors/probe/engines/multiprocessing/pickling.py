"""Pickling by `multiprocessing`, `concurrent.futures` and loky: its time, and what was sent."""

from __future__ import annotations

from time import perf_counter
from types import ModuleType
from typing import Any

from ...accounting.accounts import SEND, SERIALIZE, Account
from ...accounting.traffic import LARGE_BYTES, NOWHERE, OBSERVED_MESSAGES, Flow
from ...context import Probe
from ...wire import TrafficSums
from .._wrappers import Function, name_of
from . import fast_path, repeats
from .unpickling import hook_loads, resume_timing


def hook_dump(probe: Probe, module: ModuleType) -> None:
    """What a new process is started with."""

    def measured_dump(dump: Function, obj: Any, file: Any, /, *args: Any, **kwargs: Any) -> Any:
        began = perf_counter()
        result = dump(obj, file, *args, **kwargs)
        probe.guard("payloads", _note_start, probe, obj, file, perf_counter() - began)
        return result

    probe.patches.wrap(module, "dump", measured_dump)


def hook_reduction(probe: Probe, module: ModuleType) -> None:
    probe.patches.wrap(module.ForkingPickler, "dumps", dumps_hook(probe, 1))
    hook_dump(probe, module)
    for name in ("connection", "queues"):
        probe.when_imported(f"{module.__package__}.{name}", lambda user: hook_loads(probe, user, "_ForkingPickler"))


def _note_start(probe: Probe, process: Any, file: Any, seconds: float) -> None:
    size = file.tell() if type(file).__name__ == "BytesIO" else 0
    if size >= LARGE_BYTES:
        probe.traffic.sent(probe.traffic.caller(), "startup", None, process, size, seconds)


def dumps_hook(probe: Probe, position: int, unwrap: Function | None = None) -> Function:
    """`unwrap` turns a message of the engine's into the form that the standard library's `Pool` gives it."""

    def measured_dumps(dumps: Function, /, *args: Any, **kwargs: Any) -> Any:
        account = probe.local.account
        message = args[position] if len(args) > position else None
        if account.streak and not account.engine and fast_path.called_once(message) == account.flow_task:
            data = dumps(*args, **kwargs)
            fast_path.count_task(account, len(data))
            return data
        if unwrap is not None:
            message = probe.guard("payloads", unwrap, message)
        task, previous = account.task, account.phase
        is_result = account.in_pool and account.ticket is not None and _is_result(message, account.ticket)
        if is_result:
            account.ticket, previous = None, SEND
            if account.call_checksums:
                probe.guard("repeats", _note_repeat, account, message)
            account.end_task(SERIALIZE)
        else:
            account.switch(SERIALIZE)
        began = account.since
        try:
            data = dumps(*args, **kwargs)
        finally:
            account.switch(previous)
        try:
            if is_result:
                note_result(probe, account, task, message, len(data), account.since - began)
            elif not account.submitting or len(data) >= LARGE_BYTES:
                _note_message(probe, account, message, len(data), account.since - began)
        except Exception as error:
            probe.note_fault("payloads", error)
        return data

    return measured_dumps


def _is_result(message: Any, ticket: Any) -> bool:
    if type(message) is tuple:
        return len(message) == 3 and message[0] is ticket and type(message[2]) is tuple
    return type(message).__name__ == "_ResultItem"


def _value_of(result: Any) -> Any:
    return result[2][1] if type(result) is tuple else result.result


def _note_repeat(account: Account, result: Any) -> None:
    repeats.note_result(account, _value_of(result))


def _added_to_last_flow(account: Account, task: object, size: int, seconds: float) -> bool:
    """A small message like the last one needs no look-up."""
    flow = account.flow
    if flow is None or account.flow_task != task or not size <= flow.largest < LARGE_BYTES:
        return False
    flow.count += 1
    flow.bytes += size
    flow.seconds += seconds
    return True


def _remember(probe: Probe, account: Account, flow: Flow, task: str | None) -> None:
    resume_timing(probe)
    account.flow, account.flow_task, account.streak = flow if flow.count >= OBSERVED_MESSAGES else None, task, 0


def note_result(probe: Probe, account: Account, task: str | None, message: Any, size: int, seconds: float) -> None:
    if account.tally is not None:
        account.tally.store(account)
    if account.since - account.task_start > 0.05:
        probe.catch_up()
        probe.send_loops()
    if _added_to_last_flow(account, task, size, seconds):
        flow = account.flow
        fast_path.offer_result(account, message, size)
    else:
        flow = probe.traffic.sent(NOWHERE, "result", task, _value_of(message), size, seconds)
        _remember(probe, account, flow, task)
    # The pool may end this process once it has the result, and the tally knows only the last task's name.
    if flow.count == 1 and account.has_untold_tasks_besides(task):
        probe.sample(True)
    elif flow.count == 1 or size >= 1_000_000 or probe.traffic.has_much_untold(flow):
        probe.send(probe.traffic.add_to(TrafficSums()))


def _note_message(probe: Probe, account: Account, message: Any, size: int, seconds: float) -> None:
    traffic, kind = probe.traffic, type(message)
    if kind is tuple and len(message) == 5 and type(message[0]) is int and type(message[4]) is dict:
        task = name_of(message[2], message[3])[0]
    elif kind.__name__ == "_CallItem":
        task = name_of(message.fn, message.args)[0]
        if task == "batch_execute_tasks":
            return  # Dask pickled it already, and that was counted.
    else:
        if message is not None and not account.serves:
            _note_item(probe, account, message, size, seconds)
        return
    if _added_to_last_flow(account, task, size, seconds):
        fast_path.offer_task(account, message, size, seconds)
        return
    flow = traffic.sent(traffic.task_sites.get(task, traffic.last_site), "task", task, message, size, seconds)
    _remember(probe, account, flow, task)


def _note_item(probe: Probe, account: Account, item: Any, size: int, seconds: float) -> None:
    """What goes through a queue or a pipe that is no pool's."""
    traffic = probe.traffic
    queued = traffic.queued.pop(id(item), None)
    if queued and _added_to_last_flow(account, (queued, id(type(item))), size, seconds):
        return
    site, kind, task = queued or (traffic.caller(), "message", None)
    if not queued and site[0] is not None and account.engine is None and not account.submitting:
        traffic.submitted(site, "send", (), 1)
    if site[0] is not None or kind != "message" or size >= LARGE_BYTES:
        flow = traffic.sent(site, kind, task, item, size, seconds)
        if queued and flow.count >= OBSERVED_MESSAGES:
            account.flow, account.flow_task, account.streak = flow, (queued, id(type(item))), 0
