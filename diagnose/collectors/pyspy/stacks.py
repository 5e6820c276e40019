"""What a stack that was read from outside says of its thread. With no bytecode at hand, the text of a line tells."""

import functools
import linecache
import re
from typing import NamedTuple

from diagnose.collectors.probe.inspection.places import ENGINE_COMMANDS, ENGINE_FOLDERS, MAX_DEPTH, is_generated
from diagnose.collectors.probe.inspection.positions import IO_CALLS, LOCK_CALLS, purpose_of
from diagnose.collectors.probe.wire import Line
from diagnose.collectors.pyspy.py_spy import Frame, Stack
from diagnose.recording.model import ThreadRole

_LIBRARY = re.compile(r".*/(?:site-packages|dist-packages|lib(?:64)?/python3\.\d+t?|Lib)/")
_CALLED = re.compile(r"(\w+)\s*\(")
_PICKLING = re.compile(r"\b(dumps?|loads)\(")
_PICKLERS = ("multiprocessing/", "joblib/externals/loky/", "distributed/protocol/")

# The innermost of these frames that a stack holds says what its thread is for: a lane of an engine, or a helper.
_LANES = {
    ("multiprocessing/pool.py", "worker"): "multiprocessing",
    ("concurrent/futures/process.py", "_process_worker"): "futures",
    ("concurrent/futures/thread.py", "_worker"): "futures",
    ("joblib/externals/loky/process_executor.py", "_process_worker"): "joblib",
    ("distributed/threadpoolexecutor.py", "_worker"): "distributed",
}
_HELPERS: dict[tuple[str, str], ThreadRole] = {
    ("multiprocessing/pool.py", "_handle_tasks"): "feeder",
    ("multiprocessing/queues.py", "_feed"): "feeder",
    ("joblib/externals/loky/backend/queues.py", "_feed"): "feeder",
    ("multiprocessing/pool.py", "_handle_results"): "collector",
    ("concurrent/futures/process.py", "run"): "collector",
    ("joblib/externals/loky/process_executor.py", "run"): "collector",
    ("distributed/utils.py", "run_loop"): "event-loop",
    ("distributed/nanny.py", "_run"): "event-loop",
    ("distributed/cli/dask_worker.py", "main"): "event-loop",
    ("distributed/cli/dask_scheduler.py", "main"): "scheduler",
}
_SERVICES = (("multiprocessing/resource_tracker.py", "main"), ("multiprocessing/forkserver.py", "main"))
_CHILD_START = ("multiprocessing/process.py", "_bootstrap")
_MANAGER = ("multiprocessing/managers.py", "_run_server")


class Reading(NamedTuple):
    lines: tuple[Line, ...]
    """Innermost first."""
    purpose: str
    instruction: str
    engine: str | None
    role: ThreadRole | None
    process: str | None
    """child, manager or helper, if the stack shows its process to be one."""


def short_name(file: str) -> str:
    return _LIBRARY.sub("", file.replace("\\", "/"))


def is_engine_code(file: str) -> bool:
    """For a file that is not the user's. As in the probe, that includes the standard library."""
    return "-packages" not in file or short_name(file).startswith(ENGINE_FOLDERS)


def line_of(frame: Frame) -> Line:
    file, number, function = frame
    is_own = short_name(file) == file.replace("\\", "/") and not file.startswith(("<frozen", "<string>", "<diagnose"))
    is_own = is_own and not file.endswith(ENGINE_COMMANDS) and not is_generated(file)
    return file, max(number, 0), function.rpartition(".")[2], is_own


@functools.lru_cache(maxsize=20_000)
def read(stack: Stack) -> Reading:
    lines = [line_of(frame) for frame in reversed(stack) if not frame[0].startswith("<diagnose")]
    names = [(short_name(file), function) for file, _, function, _ in lines]
    process = "helper" if any(name in _SERVICES or name[0].endswith("resource_tracker.py") for name in names) else None
    if _CHILD_START in names:
        # A forked child still has its parent's frames beneath.
        del lines[names.index(_CHILD_START) :], names[names.index(_CHILD_START) :]
        process = "manager" if _MANAGER in names else "child"
    engine = next((_LANES[name] for name in names if name in _LANES), None)
    role = next((_HELPERS[name] for name in names if name in _HELPERS), None)
    text = linecache.getline(*lines[0][:2]).strip() if lines else ""
    purpose = _purpose(lines, names, text) if lines else ""
    if process is None and ("multiprocessing/spawn.py", "spawn_main") in names:
        purpose, process = "startup", "child"
    return Reading(tuple(lines[:MAX_DEPTH]), purpose, _instruction(text, purpose), engine, role, process)


def _purpose(lines: list[Line], names: list[tuple[str, str]], text: str) -> str:
    """Where the probe has a hook around pickling or a pipe, the innermost frames must tell."""
    file, function = names[0]
    if file.startswith(_PICKLERS) and (_PICKLING.search(text) or file.endswith("reduction.py")):
        return "serialize"
    if file == "multiprocessing/connection.py" and len(lines) > 1 and function in ("_recv", "_send"):
        # A reader waits for the four bytes of length, and then moves the rest.
        is_waiting = "_recv(4)" in linecache.getline(*lines[1][:2])
        is_proxy = any(name == ("multiprocessing/managers.py", "_callmethod") for name in names)
        return "wait" if is_waiting and not is_proxy else "transfer"
    if names[0] in _LANES and (".get(" in text or " get(" in text):
        return "wait"
    if names[0] in _HELPERS and not text.startswith(("send", "put", "obj")):
        return "wait"
    return purpose_of((short, 0, function, line[3]) for (short, function), line in zip(names, lines, strict=True))


def _instruction(text: str, purpose: str) -> str:
    called = set(_CALLED.findall(text))
    if called & LOCK_CALLS or (text.startswith("with ") and not called):
        return "lock"
    if called & IO_CALLS:
        return "io"
    return "call" if called or purpose or not text else "bytecode"
