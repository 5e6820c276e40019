"""An engine that was not told how many workers to use, and so runs the tasks itself, one by one."""

from collections.abc import Iterator

from diagnose.analyzers.attribution.view import View
from diagnose.analyzers.engines import all_profiles, runs_job_inline
from diagnose.analyzers.remedy import Remedy
from diagnose.analyzers.slips.slip import Slip
from diagnose.analyzers.source import Call, Statement, statement_at
from diagnose.analyzers.timeline.samples import over_time
from diagnose.analyzers.timeline.series import Array
from diagnose.analyzers.timeline.stacks import own_line
from diagnose.analyzers.words import counted, seconds
from diagnose.recording.place import Place

_START_S = 0.3  # Of the workers, which the job has not needed so far.
_LIBRARY_START_S = 2.0  # Each worker also imports the library.


def left_at_one_lane(view: View) -> Slip | None:
    if view.cores < 2 or view.run.workers:
        return None
    held = _run_inline(view)
    for place in sorted(held, key=lambda place: -float(held[place].sum())):
        statement = statement_at(view.run, place)
        for asking, call, (keyword, value), is_starter in _calls_that_could_ask(statement) if statement else ():
            if call.argument(keyword, 0 if is_starter else None) or any(not each.arg for each in call.node.keywords):
                break
            lost = held[place] * (1 - 1 / view.cores)
            saves_s = max(float(lost.sum()) - (_START_S if is_starter else _LIBRARY_START_S), 0.0)
            if not (saves_s or is_starter):
                break
            evidence = (
                f"Without `{keyword}`, `{call.name}` starts no workers. The calls ran one after another for "
                f"{seconds(float(held[place].sum()))}, on 1 of {counted(view.cores, 'core')}."
            )
            remedy = Remedy("use-all-cores", "driver-work", asking.place, saves_s=saves_s)
            advice = f"Let it use all cores:\n{call.with_keyword(keyword, value)}"
            # A job that never asked for workers may be meant to leave the other cores free.
            return Slip(lost, remedy, "The job runs on one core", [evidence], advice, minor=not is_starter)
    return None


def _calls_that_could_ask(statement: Statement) -> Iterator[tuple[Statement, Call, tuple[str, int], bool]]:
    """The engine's own first; then a library's, here or where the object was made. With whether it is the engine's."""
    for name, starter in (each for profile in all_profiles() for each in profile.starters.items()):
        if starter.all_cores and (call := statement.call(name)):
            yield statement, call, starter.all_cores, True
    known = {name: option for profile in all_profiles() for name, option in profile.can_use_cores.items()}
    made = filter(None, (statement.definition(call.receiver) for call in statement.calls))
    for each in (statement, *made):
        yield from ((each, call, known[call.name], False) for call in each.calls if call.name in known)


def _run_inline(view: View) -> dict[Place, Array]:
    """Seconds in each bucket, by the line that called the engine."""
    found: dict[Place, Array] = {}
    for sample in (each for thread in view.drivers for each in thread.samples if each.state in ("compute", "io")):
        stack = view.stack(sample.stack)
        depth = next((depth for depth, place in enumerate(stack) if runs_job_inline(place)), 0)
        if line := own_line(stack[:depth]):
            found[line] = found.get(line, 0.0) + over_time(view, sample)
    return found
