"""Queues, pipes and managers. In a child process, a task runs from one `get` to the next."""

from __future__ import annotations

import sys
from types import ModuleType
from typing import Any

from ...accounting.accounts import SEND, STARTUP, WAIT, WORK, Account
from ...accounting.streaks import NO_JOB, begin_tiny_task, end_plain_task
from ...accounting.traffic import NOWHERE
from ...context import Probe
from ...hooking.trampolines import is_ours
from ...inspection.sizes import type_name
from .._wrappers import Function, name_of
from . import repeats
from .call_sites import CallSite, label, librarys_call, users_call

_BLOCKING_METHODS = ("acquire", "wait", "join")


def hook_queues(probe: Probe, module: ModuleType) -> None:
    def noted_put(put: Function, queue: Any, /, *args: Any, **kwargs: Any) -> Any:
        account = probe.local.account
        if args and account.sends:
            site = NOWHERE if account.engine else probe.traffic.last_site
            probe.guard("Queue.put", label, probe, args[0], (site, *account.sends))
        if not args or args[0] is None or account.submitting or account.sends:
            return put(queue, *args, **kwargs)
        if type(args[0]).__name__ == "_CallItem":  # An executor's task, which was noted when it was submitted.
            return put(queue, *args, **kwargs)
        try:  # As `guard`, but this runs for every item, where a call counts.
            sender = _note_put(probe, account, args[0])
        except Exception as error:
            sender = None
            probe.note_fault("Queue.put", error)
        result = put(queue, *args, **kwargs)
        if sender is not None:
            try:
                sender.count(probe.traffic)
            except Exception as error:
                probe.note_fault("Queue.put", error)
        return result

    probe.patches.wrap(module.SimpleQueue, "get", _get_hook(probe))
    probe.patches.wrap(module.Queue, "get", _get_hook(probe))
    probe.patches.wrap(module.Queue, "put", noted_put)
    probe.patches.wrap(module.JoinableQueue, "put", noted_put)


def hook_connection(probe: Probe, module: ModuleType) -> None:
    def noted_send(send: Function, connection: Any, /, *args: Any, **kwargs: Any) -> Any:
        account = probe.local.account
        if args and args[0] is not None and not (account.submitting or account.serves):
            try:
                _note_send(probe, account, args[0])
            except Exception as error:
                probe.note_fault("payloads", error)
        previous = account.switch(SEND)
        try:
            return send(connection, *args, **kwargs)
        finally:
            account.switch(previous)

    probe.patches.wrap(module._ConnectionBase, "recv", _get_hook(probe, is_pipe=True))
    probe.patches.wrap(module._ConnectionBase, "send", noted_send)


def hook_managers(probe: Probe, module: ModuleType) -> None:
    take = _get_hook(probe)

    def round_trip(call: Function, proxy: Any, method: str, /, *args: Any, **kwargs: Any) -> Any:
        account = probe.local.account
        if account.submitting:
            return call(proxy, method, *args, **kwargs)
        account.submitting = True
        is_queue = method in ("get", "get_nowait") and hasattr(type(proxy), "task_done")
        try:
            if is_queue:
                return take(call, proxy, method, *args, **kwargs)
            if method in _BLOCKING_METHODS:
                return call(proxy, method, *args, **kwargs)
            previous = account.switch(SEND)
            began = account.since
            try:
                return call(proxy, method, *args, **kwargs)
            finally:
                account.switch(previous)
                probe.guard("proxies", _note_round_trip, probe, proxy, method, account.since - began)
        finally:
            account.submitting = False

    def serve_client(serve: Function, /, *args: Any, **kwargs: Any) -> Any:
        probe.local.account.serves = True
        return serve(*args, **kwargs)

    def handshake(dispatch: Function, /, *args: Any, **kwargs: Any) -> Any:
        """Its reply is no item of work."""
        account = probe.local.account
        nested, account.submitting = account.submitting, True
        try:
            return dispatch(*args, **kwargs)
        finally:
            account.submitting = nested

    probe.patches.wrap(module, "dispatch", handshake)
    probe.patches.wrap(module.BaseProxy, "_callmethod", round_trip)
    probe.patches.wrap(module.Server, "serve_client", serve_client)


def _note_round_trip(probe: Probe, proxy: Any, method: str, seconds: float) -> None:
    site = probe.traffic.caller()
    if method == "put" and site[0] is not None:
        probe.traffic.submitted(site, "Queue.put", (), 1)
    flow = probe.traffic.flow(site, "proxy", None, type_name(proxy))
    flow.count += 1
    flow.seconds += seconds
    probe.traffic.round_trips += 1


def _note_put(probe: Probe, account: Account, item: object) -> CallSite | None:
    caller = sys._getframe(2).f_back  # Above the hook and its trampoline.
    site = caller and (users_call(probe, account, caller, "Queue.put") or librarys_call(probe, caller, "Queue.put"))
    if site:
        label(probe, item, site.label)
    return site


def _note_send(probe: Probe, account: Account, item: object) -> None:
    """A library's is left to the hook that pickles it, since most of those are an engine's own messages."""
    caller = sys._getframe(2).f_back
    if site := caller and users_call(probe, account, caller, "send"):
        label(probe, item, site.label)
        if account.engine is None:
            site.count(probe.traffic)


def _get_hook(probe: Probe, is_pipe: bool = False) -> Function:
    def watched_get(get: Function, /, *args: Any, **kwargs: Any) -> Any:
        account = probe.local.account
        if is_pipe and account.submitting:
            return get(*args, **kwargs)  # A proxy's reply.
        if not account.loops_on_queue or (account.in_pool and account.ticket is not None):
            previous = account.switch(WAIT)
            try:
                return get(*args, **kwargs)
            finally:
                account.switch(previous)
        if account.phase != SEND:
            try:
                _leave_task(account)
            except Exception as error:
                probe.note_fault("tally", error)
        if account.phase != WAIT:
            account.switch(WAIT)
        item = None
        try:
            item = get(*args, **kwargs)
            return item
        finally:
            try:
                take_item(account, item)
            except Exception as error:
                probe.note_fault("task names", error)

    return watched_get


def _leave_task(account: Account) -> None:
    if account.ticket is not None:
        account.ticket = account.task = None  # The process loops on a queue, so it is not one task after all.
    if account.task is not None and account.phase == WORK and not account.in_pool:
        end_plain_task(account, NO_JOB)
    else:
        account.end_task(WAIT if account.phase != STARTUP else STARTUP)
    if account.tally is not None:
        account.tally.keep_up(account)


def take_item(account: Account, item: Any) -> None:
    if item is None:
        if not account.in_pool:
            account.switch(WORK)
    elif account.in_pool and type(item) is tuple and len(item) == 5 and type(item[4]) is dict:
        account.ticket = item[0]
        name, calls = name_of(item[2], item[3])
        account.begin_task(name, calls)
        repeats.note_call(account, *item[2:])
    elif type(item).__name__ == "_CallItem":
        account.ticket = True
        account.begin_task(*name_of(item.fn, item.args))
        repeats.note_call(account, item.fn, item.args, item.kwargs)
    else:
        name = _taking_function(sys._getframe(2), account.last_ended[0])
        if account.streak and name == account.streak_name:
            begin_tiny_task(account)
        else:
            account.streak = 0
            account.begin_task(name)


def _taking_function(frame: Any, last_name: str) -> str:
    """`frame` is the trampoline's. Mostly its caller is the function that took the last item too."""
    if frame.f_back and frame.f_back.f_code.co_name == last_name:
        return last_name
    while frame.f_back and (is_ours(frame.f_code) or frame.f_code.co_name in ("get", "get_nowait")):
        frame = frame.f_back
    return str(frame.f_code.co_name)
