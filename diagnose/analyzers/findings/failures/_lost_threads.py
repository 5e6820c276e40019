"""A forked process gets the notes on a pool of threads, but not the threads. Work that it hands them is never done."""

import signal

from diagnose.analyzers.attribution.view import View
from diagnose.analyzers.engines import api_of, package_of, profile_of
from diagnose.analyzers.lines.match import recorded_calls
from diagnose.analyzers.lines.profile import Profile
from diagnose.analyzers.words import MAIN_GUARD
from diagnose.recording.model import Process, Thread, Worker

# These keep their threads from call to call, most of them through OpenMP. NumPy's and Arrow's survive a fork.
_KEEP_THREADS = frozenset(
    "catboost duckdb faiss implicit jax lightgbm onnxruntime polars sklearn tensorflow torch xgboost".split()
)
_SPAWN = '"spawn"'


def owner_of_lost_threads(view: View, owner: Worker | Thread) -> str:
    """In words: what the threads belong to that a stuck worker waits for. Empty if it waits for something else."""
    process = view.run.processes[owner.process]
    parent = next((each for each in view.run.processes if each.pid == process.parent_pid), None)
    if not (isinstance(owner, Worker) and _is_fork(view, owner) and parent):
        return ""
    if is_stalled_fork(view, owner):
        package = next(map(package_of, view.stack(owner.last_stack)[-1:]), None)
        return f"`{package}`" if package in _KEEP_THREADS and parent.native_cpu_s != 0 else ""
    return "a pool" if owner.last_state == "queue_wait" and _uses_pool_of(view, owner, parent) else ""


def is_ended_by_numba(view: View, worker: Worker) -> bool:
    """Numba notices that its OpenMP threads are gone, and sends its own process a SIGTERM."""
    process = view.run.processes[worker.process]
    has_parallel_loops = any("parallel=True" in text.replace(" ", "") for text in view.run.excerpts.values())
    return process.exit_code == -signal.SIGTERM and has_parallel_loops and _is_fork(view, worker)


def is_stalled_fork(view: View, worker: Worker) -> bool:
    is_stalled = any(each.is_stalled for each in worker.samples if each.stack == worker.last_stack)
    return is_stalled and worker.last_state == "io" and _is_fork(view, worker)


def _is_fork(view: View, worker: Worker) -> bool:
    return view.run.processes[worker.process].start_method == "fork" and not worker.is_thread


def _uses_pool_of(view: View, worker: Worker, parent: Process) -> bool:
    """It hands out work as its parent did before, and nothing in it has started that could do the work."""
    run, process = view.run, view.run.processes[worker.process]
    entries = [each for each in run.submissions if not api_of(each.api).sends_messages]
    own = [each for each in entries if each.process == worker.process]
    parents = (each for each in entries if run.processes[each.process] is parent)
    earlier = (each for each in parents if min(each.times, default=0.0) < process.start)
    others: list[Worker | Thread] = [*run.workers, *(each for each in run.threads if each.role != "main")]
    is_alone = not any(each.process == worker.process and each is not worker for each in others)
    has_children = any(each.parent_pid == process.pid for each in run.processes)
    return is_alone and not has_children and not {each.api for each in own}.isdisjoint(each.api for each in earlier)


def without_fork(view: View, worker: Worker) -> str:
    """Advice, with its code."""
    for statement, call in recorded_calls(Profile(view), "get_context", "set_start_method"):
        if call.arguments and statement.constant(call.argument("method", 0)) not in ("spawn", "forkserver"):
            return f"Start the workers as new processes, below {MAIN_GUARD}:\n{call.with_arguments([_SPAWN])}"
    if code := profile_of(worker.engine).code.get("avoid-fork"):
        return f"Start the workers as new processes. Make this the first line below {MAIN_GUARD}:\n{code}"
    return f"Start the workers as new processes, with the start method {_SPAWN}."
