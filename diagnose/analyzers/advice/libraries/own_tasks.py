"""Advice on tasks that a library makes for the user, who cannot cut or batch them."""

from msgspec.structs import replace

from diagnose.analyzers.advice.advice import Advice
from diagnose.analyzers.advice.expressions import calls_behind
from diagnose.analyzers.advice.handout import handout_at
from diagnose.analyzers.advice.sharing.payloads import payload_at
from diagnose.analyzers.advice.workers import with_one_worker
from diagnose.analyzers.attribution.view import View
from diagnose.analyzers.engines import library_in
from diagnose.analyzers.lines.match import names_in
from diagnose.analyzers.remedy import Remedy
from diagnose.analyzers.source import statement_at
from diagnose.analyzers.timeline.stacks import seconds_by_stack
from diagnose.analyzers.timeline.totals import Totals
from diagnose.analyzers.words import quoted_names
from diagnose.recording.model import State

_FIXED_ARGUMENTS = ("args", "kwargs")
_TAKE_A_POOL = ("pool", "executor")
_WHOLE_RUNS = "If you have several such runs, give each worker a whole one, with no pool inside it."
_BRIEF_TASK_S = 0.01  # A round trip to the workers takes about as long.
_SEARCH_TASK = "_fit_and_score"


def _library_behind(view: View, remedy: Remedy, state: State) -> str | None:
    """The one in which the main process mostly is in that state, at a line whose tasks the user does not hand out."""
    handing_out = any(entry.place == remedy.place for entry in view.submissions)
    if not handing_out or view.engine.has_graph or handout_at(view, remedy.place):
        return None
    inside: Totals[str | None] = Totals()
    for stack, seconds in seconds_by_stack(view.drivers, state).items():
        places = view.stack(stack)
        if remedy.place in places:
            beneath = places[places.index(remedy.place) + 1 :]
            inside[None if any(place.user for place in beneath) else library_in(beneath[:1])] += seconds
    return inside.most_common(1)[0][0] if inside else None


def short_rounds(view: View, remedy: Remedy) -> Advice | None:
    """The library waits for each round of its tasks before it makes the next."""
    library = _library_behind(view, remedy, "queue_wait")
    if not library:
        return None
    prose = f"`{library}` makes these rounds itself, and each has too little work to share out."
    if view.mean_task_s < _BRIEF_TASK_S and (advice := with_one_worker(view, remedy, prose)):
        return advice
    return Advice(f"{prose} {_WHOLE_RUNS}", remedy=replace(remedy, action="run-side-by-side"))


def work_between_tasks(view: View, remedy: Remedy) -> Advice | None:
    """The call that hands out the tasks also computes in the main process, where no line of the user's can move."""
    library = _library_behind(view, remedy, "compute")
    if not library:
        return None
    prose = (
        f"That is `{library}`'s own work, which it does not hand to the workers. Look for a setting that makes it "
        f"smaller. {_WHOLE_RUNS}"
    )
    return Advice(prose, remedy=replace(remedy, action="run-side-by-side"))


def drop_fixed_arguments(view: View, remedy: Remedy) -> Advice | None:
    """Samplers and optimizers send their `args` along with each call of the user's function."""
    statement, payload = statement_at(view.run, remedy.place), payload_at(view, remedy)
    if not (statement and payload and payload.kind == "task" and payload.part in _FIXED_ARGUMENTS):
        return None
    for made, call in calls_behind(statement):
        if names := sorted(names_in(given)) if (given := call.argument(payload.part)) else []:
            listed = quoted_names(names)
            prose = (
                f"`{call.name}` sends `{payload.part}` along with every task. Make {listed} global, at the top level "
                "of the file, and let the function read that in place of its parameter:"
            )
            remedy = replace(remedy, action="use-global", place=made.place, setting=payload.part)
            return Advice(prose, [call.without_keyword(payload.part)], remedy, made.place)
    return None


def drop_pool(view: View, remedy: Remedy) -> Advice | None:
    statement = statement_at(view.run, remedy.place)
    if not statement or handout_at(view, remedy.place):
        return None
    for made, call in calls_behind(statement):
        for keyword in filter(call.argument, _TAKE_A_POOL):
            prose = f"`{call.name}` makes these tasks, and they are too small to share out. Try it without the workers:"
            remedy = replace(remedy, action="drop-option", place=made.place, api=call.name, setting=keyword, value=None)
            return Advice(prose, [call.without_keyword(keyword)], remedy, made.place)
    return None


def drop_slow_setting(view: View, remedy: Remedy) -> Advice | None:
    statement = statement_at(view.run, remedy.place)
    is_search = statement and any(call.name.endswith("SearchCV") for _, call in calls_behind(statement))
    if not (is_search and view.groups and view.groups[0].name == _SEARCH_TASK):
        return None
    prose = (
        'A fit cannot be cut into pieces. `cv_results_["mean_fit_time"]` shows which setting of the search is so slow. '
        "Leave it out if it does not win, or list it first, so that the other fits run beside it."
    )
    return Advice(prose, remedy=replace(remedy, action="drop-slow-setting"))
