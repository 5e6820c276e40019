"""Advice on a library's one lock for the whole process, which no object of each thread's own would avoid."""

from msgspec.structs import replace

from diagnose.analyzers.advice.advice import Advice
from diagnose.analyzers.advice.expressions import task_in_words
from diagnose.analyzers.advice.handout import with_layout
from diagnose.analyzers.attribution.locks import library_under_lock
from diagnose.analyzers.attribution.view import View
from diagnose.analyzers.engines import advise, graph_calls
from diagnose.analyzers.engines.calls import Layout
from diagnose.analyzers.lines.match import recorded_calls
from diagnose.analyzers.lines.profile import Profile
from diagnose.analyzers.remedy import Remedy
from diagnose.analyzers.source import call_at
from diagnose.analyzers.timeline.stacks import seconds_by_line, short
from diagnose.analyzers.words import MAIN_GUARD

_HOLDS_OPEN_FILES = "h5py"
_OPENS_IN_EACH_PROCESS = "xarray"
_NOT_THE_USERS = "No line of yours runs in these tasks. Workers that are processes would each have such a lock."


def avoid_lock(view: View, remedy: Remedy) -> Advice | None:
    return _write_side_by_side(view, remedy) or _drop_lock(view, remedy) or _in_processes(view, remedy)


def _write_side_by_side(view: View, remedy: Remedy) -> Advice | None:
    """Processes could not write to one such file at once either."""
    call = call_at(view.run, remedy.place, *graph_calls.WRITE_UNDER_LOCK)
    if not (call and view.engine.has_graph):
        return None
    prose = (
        f"`{call.name}` writes and compresses one chunk at a time, since the file takes only one writer. Write Zarr, "
        "whose chunks are files of their own. If it must be this format, leave out the compression or lower it:"
    )
    code = call.replaced_by(f'{call.receiver}.to_zarr("result.zarr")')
    return Advice(prose, [code], replace(remedy, action="write-side-by-side"))


def _drop_lock(view: View, remedy: Remedy) -> Advice | None:
    for statement, call in recorded_calls(Profile(view), graph_calls.WRAP_ARRAY):
        lock = call.argument("lock")
        if lock and statement.constant(lock) is not False and library_under_lock(view) != _HOLDS_OPEN_FILES:
            prose = (
                f"`lock={call.text_of(lock)}` lets one thread read at a time. Drop it, if several may read from this "
                "source at once:"
            )
            remedy = replace(remedy, action="drop-option", place=statement.place, api=call.name, setting="lock")
            return Advice(prose, [call.without_keyword("lock")], remedy, statement.place)
    return None


def _in_processes(view: View, remedy: Remedy) -> Advice | None:
    library = library_under_lock(view)
    if library not in (_HOLDS_OPEN_FILES, _OPENS_IN_EACH_PROCESS):
        return None if seconds_by_line(view, view.lane_owners, "lock_wait") else Advice(_NOT_THE_USERS)
    processes = max(round(view.parallelism), 1)
    prose = f"`{library}` lets one thread of a process read at a time, even with a file for each. "
    prose += f"Use processes, and start them below {MAIN_GUARD}."
    if library == _HOLDS_OPEN_FILES:
        prose += f" An open file cannot be sent to them: let {task_in_words(remedy.place)} open it, and read its part."
    in_processes = replace(remedy, action="use-processes", value=processes)
    if change := with_layout(view, Layout(processes, threads=None)):
        return Advice(f"{prose} At {short(change[0])}:", change[1], in_processes)
    return Advice(advise(view.engine, prose, in_processes), remedy=in_processes)
