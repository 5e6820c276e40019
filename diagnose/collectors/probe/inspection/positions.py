"""What a stack says of a thread: what it is busy with, and what it waits for if it is off its core."""

from __future__ import annotations

import sys
from _weakref import ref
from collections.abc import Iterable
from opcode import opname
from types import CodeType

from .places import rule_name

# Each purpose lists files, with the functions that count (none: all).
_PURPOSES = {
    "startup": {
        "<frozen importlib._bootstrap>": "_find_and_load",
        "multiprocessing/pool.py": "__init__ terminate __exit__",
        "multiprocessing/process.py": "start",
        "multiprocessing/context.py": "Pool Manager",
        "multiprocessing/managers.py": "__exit__ _finalize_manager",
        "concurrent/futures/process.py": "_python_exit",
        "joblib/externals/loky/process_executor.py": "_python_exit",
        "joblib/parallel.py": "_initialize_backend _terminate_and_reset",
        "mpire/pool.py": "_start_workers stop_and_join terminate",
        "torch/utils/data/dataloader.py": "_get_iterator _shutdown_workers",
        "distributed/deploy/local.py": "__init__",
        "distributed/deploy/spec.py": "__init__ close",
        "distributed/deploy/cluster.py": "__exit__ close wait_for_workers",
        "distributed/client.py": "start close __exit__ shutdown wait_for_workers restart",
    },
    "lock": {
        "multiprocessing/synchronize.py": "__enter__ wait wait_for",
        "threading.py": "wait wait_for acquire __enter__",
        "distributed/semaphore.py": "acquire __enter__",
        "distributed/multi_lock.py": "acquire __enter__",
        "distributed/event.py": "wait",
        "dask/utils.py": "acquire __enter__",
    },
    "wait": {
        "threading.py": "join _shutdown start",
        "queue.py": "get put join",
        "multiprocessing/queues.py": "get put join _finalize_join",
        "multiprocessing/pool.py": "get wait next join",
        "multiprocessing/process.py": "join",
        "multiprocessing/connection.py": "wait",
        "concurrent/futures/_base.py": "result exception wait as_completed result_iterator __exit__",
        "concurrent/futures/thread.py": "shutdown _python_exit",
        "concurrent/futures/process.py": "shutdown",
        "mpire/async_result.py": "get wait next",
        "mpire/comms.py": "wait_for_all_results_received wait_until_progress_bar_is_complete",
        "datasets/utils/py_utils.py": "iflatmap_unordered",
        "distributed/utils.py": "sync",
        "distributed/client.py": "__next__",
        "distributed/queues.py": "get",
    },
    # The engine's own loop: what it computes between its waits is not the user's.
    "drive": {"joblib/parallel.py": "_retrieve", "dask/local.py": "queue_get"},
    # These hand a read or write to a thread of their own, and wait for it.
    "io": {"zarr/core/sync.py": "sync", "fsspec/asyn.py": "sync"},
    # These share their work among threads of their own. To wait for those is to compute.
    "helped": {"pandas/io/parsers/readers.py": "_read_csv_chunks", "pyarrow/pandas_compat.py": "dataframe_to_arrays"},
    "poll": {"multiprocessing/connection.py": "poll"},
    "serialize": {
        "pickle.py": "",
        "cloudpickle/cloudpickle.py": "",
        "dill/_dill.py": "",
        "dask/tokenize.py": "tokenize",
        "joblib/numpy_pickle.py": "dump load",
    },
    "transfer": {
        "multiprocessing/connection.py": "_send_bytes _recv_bytes",
        "distributed/comm/tcp.py": "read write",
        "distributed/client.py": "scatter replicate",
        "distributed/actor.py": "result",
        "tornado/iostream.py": "",
    },
}
_RULES = {
    (file, function): purpose
    for purpose, files in _PURPOSES.items()
    for file, functions in files.items()
    for function in functions.split() or [""]
}

LOCK_CALLS = frozenset("acquire acquire_lock flock lockf".split())
IO_CALLS = frozenset(
    "sleep read readinto readline readlines write writelines flush fsync fdatasync open recv recv_into recvfrom send "
    "sendall sendfile connect accept do_handshake getaddrinfo select poll control waitpid system stat listdir scandir "
    "input execute executemany fetchall commit".split()
)
_NAME_SHIFTS = {
    "LOAD_NAME": 0,
    "LOAD_METHOD": 0,
    "LOAD_GLOBAL": int(sys.version_info >= (3, 11)),
    "LOAD_ATTR": int(sys.version_info >= (3, 12)),
}


def purpose_of(frames: Iterable[tuple[str, int, str, bool]]) -> str:
    """What the user's innermost line is doing through a library; `frames` go outward, and the outermost rule wins."""
    purpose = ""
    for file, _, function, user in frames:
        if user or purpose == "startup":
            break
        short = rule_name(file)
        # Locks of files and of servers ask and sleep by turns. Their packages move their code about.
        lock = "lock" if function == "acquire" and "lock" in short else ""
        purpose = _RULES.get((short, function)) or _RULES.get((short, "")) or lock or purpose
    return purpose


def instruction_at(code: CodeType, offset: int) -> str:
    """ "lock" or "io" where the instruction can block on one, "call" for any other call, else "bytecode".

    The sampler holds the GIL, so a thread that stands at plain bytecode can only be waiting for it.
    """
    raw = code.co_code
    if not 0 <= offset < len(raw):
        return "bytecode"
    while offset and opname[raw[offset]] == "CACHE":
        offset -= 2
    operation = opname[raw[offset]]
    if operation in ("BEFORE_WITH", "SETUP_WITH") or (offset >= 2 and opname[raw[offset - 2]] == "LOAD_SPECIAL"):
        return "lock"
    if "CALL" not in operation and operation != "FOR_ITER":
        return "bytecode"
    names = _names_on_line(code, offset)
    if not LOCK_CALLS.isdisjoint(names):
        return "lock"
    return "call" if IO_CALLS.isdisjoint(names) else "io"


def is_taking_item(reference: ref[CodeType], offset: int) -> bool:
    """Whether the call at `offset` is one of `get`, as far as the last name before it tells."""
    code = reference()
    return code is not None and _names_on_line(code, offset)[-1:] == ["get"]


def _names_on_line(code: CodeType, offset: int) -> list[str]:
    """The globals and attributes loaded on the line of `offset`, up to it: the callee is among them."""
    spans = list(code.co_lines())
    line = next((number for start, end, number in spans if start <= offset < end), None)
    raw, extended = code.co_code, 0
    names: list[str] = []
    for start, end, number in spans:
        for at in range(start, min(end, offset), 2) if number == line else ():
            operation, argument = opname[raw[at]], raw[at + 1] | extended
            extended = argument << 8 if operation == "EXTENDED_ARG" else 0
            if operation in _NAME_SHIFTS:
                names += code.co_names[argument >> _NAME_SHIFTS[operation] :][:1]
    return names
