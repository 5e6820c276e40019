"""Advice on a library's one lock for the whole process, which no object of each thread's own would avoid."""

from msgspec.structs import replace

from diagnose.analyzers.advice.advice import Advice
from diagnose.analyzers.advice.expressions import task_in_words
from diagnose.analyzers.advice.handout import with_layout
from diagnose.analyzers.attribution.locks import library_under_lock
from diagnose.analyzers.attribution.view import View
from diagnose.analyzers.engines import advise
from diagnose.analyzers.engines.calls import Layout
from diagnose.analyzers.remedy import Remedy
from diagnose.analyzers.timeline.stacks import short

_HOLDS_OPEN_FILES = "h5py"
_OPENS_IN_EACH_PROCESS = "xarray"
_GUARD = '`if __name__ == "__main__":`'


def avoid_lock(view: View, remedy: Remedy) -> Advice | None:
    library = library_under_lock(view)
    if library not in (_HOLDS_OPEN_FILES, _OPENS_IN_EACH_PROCESS):
        return None
    processes = max(round(view.parallelism), 1)
    prose = f"`{library}` lets one thread of a process read or write at a time, even with a file for each. "
    prose += f"Use processes, and start them below {_GUARD}."
    if library == _HOLDS_OPEN_FILES:
        prose += f" An open file cannot be sent to them: let {task_in_words(remedy.place)} open it, and read its part."
    in_processes = replace(remedy, action="use-processes", value=processes)
    if change := with_layout(view, Layout(processes, threads=None)):
        return Advice(f"{prose} At {short(change[0])}:", change[1], in_processes)
    return Advice(advise(view.engine, prose, in_processes), remedy=in_processes)
