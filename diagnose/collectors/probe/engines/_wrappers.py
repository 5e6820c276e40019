"""Wrappers that several engines share, and how a task gets its name."""

from __future__ import annotations

from _functools import partial  # type: ignore[import-not-found, unused-ignore]
from collections.abc import Callable
from time import perf_counter
from typing import Any

from ..accounting.accounts import Account
from ..accounting.traffic import Submission
from ..context import Probe
from ..inspection.sizes import class_name, type_name
from ..wire import ThreadRole

Function = Callable[..., Any]

FUNCTION = type(lambda: 0)
METHOD = type((lambda: 0).__get__(0))
_BUILTIN = type(len)
_POOL_MODULES = ("multiprocessing.pool", "multiprocess.pool", "billiard.pool")
_WRAPPERS = {
    "_TracebackCapturingWrapper": "func",  # joblib
    "_FuncWrapper": "function",  # joblib
    "SafeFunction": "func",  # joblib
    "_lru_cache_wrapper": "__wrapped__",
    "CPUDispatcher": "py_func",  # Numba
    "_FunctionWrapper": "f",  # SciPy, emcee
}
"""By the name of a class that stands for a function: the attribute that holds it."""


def name_of(function: Any, args: Any = ()) -> tuple[str, int]:
    """The name of the user's function beneath an engine's wrapping, and how many calls of it the task makes."""
    kind = type(function)
    if kind is FUNCTION:
        name = function.__name__
        if name in ("mapstar", "starmapstar") and function.__module__ in _POOL_MODULES:
            return name_of(args[0][0])[0], len(args[0][1])
        if name == "_wrap_func_call" and args:  # joblib 1.3.0's wrapper.
            return name_of(args[0])
        if name == "<lambda>" and function.__module__ == "pathos.helpers.mp_helper":
            return name_of(function.__closure__[0].cell_contents)
        if name == "_write_generator_to_queue" and len(args) == 3:  # Hugging Face's datasets.
            return name_of(args[2].get("function", args[1]))
        return name, 1
    if kind is partial:
        if name_of(function.func)[0] == "_process_chunk":
            return name_of(function.args[0])[0], len(args[0]) if args and type(args[0]) is tuple else 1
        if type(function.func) is _BUILTIN:  # `asyncio.to_thread` binds the function to `Context.run`.
            return name_of(function.func, function.args)
        return name_of(function.func)
    if kind is METHOD:
        return name_of(function.__func__)
    if kind is _BUILTIN:
        if args and function.__qualname__ == "Context.run":
            return name_of(args[0], args[1:])
        return function.__name__, 1
    if issubclass(kind, type):
        return class_name(function), 1
    name = type_name(function)
    if name == "BatchedCalls":
        return name_of(function.items[0][0])[0], len(function.items)
    if name in _WRAPPERS and _WRAPPERS[name] in vars(function):
        return name_of(vars(function)[_WRAPPERS[name]])
    return name, 1


def plain_name(function: Any) -> str | None:
    """As `name_of`, for a hot path: no wrapping is looked beneath."""
    return function.__name__ if type(function) is FUNCTION or type(function) is _BUILTIN else None


def in_phase(probe: Probe, phase: int) -> Function:
    def timed(original: Function, /, *args: Any, **kwargs: Any) -> Any:
        account = probe.local.account
        previous = account.switch(phase)
        try:
            return original(*args, **kwargs)
        finally:
            account.switch(previous)

    return timed


def preceded_by(probe: Probe, part: str, action: Function) -> Function:
    """Calls `action(probe, first argument)` before the function."""

    def preceded(original: Function, owner: Any, /, *args: Any, **kwargs: Any) -> Any:
        probe.guard(part, action, probe, owner)
        return original(owner, *args, **kwargs)

    return preceded


def taking_role(probe: Probe, role: ThreadRole) -> Function:
    """For the function that one of an engine's own threads runs."""

    def serve(original: Function, /, *args: Any, **kwargs: Any) -> Any:
        probe.local.account.role = role
        return original(*args, **kwargs)

    return serve


def sending(probe: Probe, kind: str) -> Function:
    """What the function puts on a queue is the engine's own message: a "task", or the "result" of the last one."""

    def send(original: Function, /, *args: Any, **kwargs: Any) -> Any:
        account = probe.local.account
        task = account.last_ended[0] if kind == "result" else None
        before, account.sends = account.sends, (kind, task)
        try:
            return original(*args, **kwargs)
        finally:
            account.sends = before

    return send


def submitting(probe: Probe, api: str, read_call: Function | None = None, starts: bool = False) -> Function:
    """Notes the line of a call that hands out work. `read_call(args, kwargs)` gives task names and their count."""

    def submit(original: Function, /, *args: Any, **kwargs: Any) -> Any:
        account, entry = probe.local.account, None
        try:
            names, tasks = read_call(args, kwargs) if read_call else ((), 0)
            entry = note_submission(probe, account, api, names, tasks, starts)
        except Exception as error:
            probe.note_fault(api, error)
        nested, account.submitting, began = account.submitting, True, perf_counter()
        try:
            return original(*args, **kwargs)
        finally:
            account.submitting = nested
            if entry is not None:
                entry.seconds += perf_counter() - began

    return submit


def note_submission(
    probe: Probe, account: Account, api: str, names: tuple[str, ...], tasks: int, starts: bool = False
) -> Submission | None:
    """None for an engine's own call, which is on behalf of the last one that the user made."""
    traffic = probe.traffic
    site = traffic.last_site if account.submitting and not starts else traffic.caller()
    if site[0] is None or (account.submitting and api not in ("Pool", "Executor")):
        # The user's own call may have named them already, and since then another thread may have made one.
        if not (account.submitting and names == account.submitted_names):
            traffic.name_tasks(names, traffic.last_site)
        return None
    account.submitted_names = names
    return traffic.submitted(site, api, names, tasks, starts)


def one_call(args: Any, kwargs: Any) -> tuple[tuple[str, ...], int]:
    return (name_of(args[1], args[2:])[0],), 1


def many_calls(args: Any, kwargs: Any) -> tuple[tuple[str, ...], int]:
    items = args[2] if len(args) > 2 else None
    return one_call(args[:2], kwargs)[0], len(items) if type(items) in (list, tuple, range) else 0  # type: ignore[arg-type]
