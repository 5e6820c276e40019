"""Advice on threads and processes that a library runs for the user, who has no pool to change."""

import ast

from msgspec.structs import replace

from diagnose.analyzers.advice.advice import Advice
from diagnose.analyzers.advice.expressions import calls_behind, task_in_words
from diagnose.analyzers.advice.handout import start_of, with_layout
from diagnose.analyzers.attribution.view import View
from diagnose.analyzers.engines import library_in
from diagnose.analyzers.engines.calls import Layout
from diagnose.analyzers.lines.elementwise import function_named
from diagnose.analyzers.lines.match import names_in
from diagnose.analyzers.lines.patterns.libraries.numba_compiles import is_compiler, with_option
from diagnose.analyzers.remedy import Remedy
from diagnose.analyzers.source import Statement, statement_at
from diagnose.analyzers.timeline.stacks import seconds_by_stack
from diagnose.analyzers.timeline.totals import Totals
from diagnose.analyzers.words import MAIN_GUARD

_RECYCLING = ("max_tasks", "max_tasks_per_child", "maxtasksperchild", "worker_lifespan")


def avoid_gil(view: View, remedy: Remedy) -> Advice | None:
    statement = statement_at(view.run, remedy.place)
    return (statement and _release_gil(view, statement, remedy)) or _in_library_processes(view, remedy)


def _release_gil(view: View, statement: Statement, remedy: Remedy) -> Advice | None:
    """Compiled code has no frame, so its time is seen at the line that calls it, or that hands it out."""
    if not any("numba" in view.run.processes[worker.process].libraries for worker in view.run.workers):
        return None
    named = {name for node in statement.expressions for name in names_in(node)}
    for name in [*sorted(named), *(group.name for group in view.groups[:1])]:
        function = function_named(statement, name)
        for decorator in function.decorator_list if function else ():
            if code := _with_nogil(statement, decorator):
                prose = (
                    f"Numba keeps the GIL in `{name}` unless it is told not to. Threads will then do, if they change "
                    "no array that they share:"
                )
                place = replace(statement.place, line=decorator.lineno, function=name)
                return Advice(prose, [f"@{code}"], replace(remedy, action="release-gil", place=place, text=code), place)
    return None


def _with_nogil(statement: Statement, decorator: ast.expr) -> str:
    """A ufunc releases the GIL anyway, and code in object mode cannot."""
    text = statement.text_of(decorator)
    can_release = is_compiler(decorator) and "vectorize" not in text and "forceobj" not in text
    return with_option(statement, decorator, "nogil") if can_release else ""


def _in_library_processes(view: View, remedy: Remedy) -> Advice | None:
    handing_out = statement_at(view.run, view.main_place)
    if handing_out and (call := handing_out.call("thread_map")):
        prose = (
            f"Run {task_in_words(remedy.place)} in processes, which each have a GIL of their own. Below {MAIN_GUARD}:"
        )
        lines = [call.replaced_by(f"process_map({', '.join(call.arguments)})")]
        return Advice(prose, ["from tqdm.contrib.concurrent import process_map", *lines])
    library = _library_above_tasks(view)
    if not library or start_of(view, view.main_place) or with_layout(view, Layout(view.peak_lanes, threads=None)):
        return None
    prose = (
        f"`{library}` runs {task_in_words(remedy.place)} in threads of its own. Look in its manual for a way to use "
        f"processes, which each have a GIL of their own. If it has none, run {int(remedy.value or 1)} copies of the "
        "job side by side, each with one thread and a share of the work."
    )
    return Advice(prose, remedy=replace(remedy, action="ask-library-for-processes"))


def _library_above_tasks(view: View) -> str | None:
    """The package that calls the user's code in the threads, unless that is an engine's work."""
    callers: Totals[str | None] = Totals()
    for stack, seconds in seconds_by_stack(view.run.workers, "compute", "gil_wait").items():
        places = view.stack(stack)
        above = places[: next((depth for depth, place in enumerate(places) if place.user), 0)]
        callers[library_in(above[-1:])] += seconds
    return callers.most_common(1)[0][0] if callers and not view.engine.has_graph else None


def keep_workers(view: View, remedy: Remedy) -> Advice | None:
    """A library's pool replaces its workers from inside the call that waits for them."""
    statement = statement_at(view.run, remedy.place)
    if not statement or statement.loops or start_of(view, remedy.place):
        return None
    for made, call in calls_behind(statement):
        for keyword in filter(call.argument, _RECYCLING):
            prose = f"`{keyword}` replaces each worker after a while. Drop it, or raise it if the tasks leak memory:"
            remedy = replace(remedy, action="drop-option", place=made.place, api=call.name, setting=keyword)
            return Advice(prose, [call.without_keyword(keyword)], remedy, made.place)
    return None
