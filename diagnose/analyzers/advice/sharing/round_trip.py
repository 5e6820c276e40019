"""Advice for results that come back from one `map` only to go out with the next."""

from msgspec.structs import replace

from diagnose.analyzers.advice.advice import Advice
from diagnose.analyzers.advice.expressions import origin
from diagnose.analyzers.advice.handout import Handout
from diagnose.analyzers.attribution.view import View
from diagnose.analyzers.remedy import Remedy
from diagnose.analyzers.source import Statement
from diagnose.analyzers.timeline.stacks import short


def in_one_task(view: View, remedy: Remedy, handout: Handout) -> Advice | None:
    """`handout` is either of the two."""
    if not (handout.method.maps and handout.items):
        return None
    statement, pool = handout.statement, handout.call.receiver
    earlier = _map_in(view, origin(statement, handout.items)[0], pool)
    later = (_map_in(view, statement.holding(read), pool) for read in statement.reads_of_target)
    for first, second in ((handout, next(later, None)), (earlier, handout)):
        if first and second and _is_only_passed_on(first, second):
            return _joined(remedy, first, second)
    return None


def _map_in(view: View, statement: Statement, pool: str) -> Handout | None:
    """By its source alone, since the view of one stage does not hold the calls of another."""
    methods = {name: method for api in view.engine.apis.values() for name, method in api.methods.items() if method.maps}
    call = statement.call(*methods) if methods else None
    function = call.argument("func", 0) if call and call.receiver == pool else None
    return Handout(statement, call, methods[call.name], function) if call and function else None


def _is_only_passed_on(first: Handout, second: Handout) -> bool:
    statement, made = first.statement, first.call.text_of(first.call.node)
    is_kept_whole = statement.text in (f"{statement.target} = {made}", f"{statement.target} = list({made})")
    are_plain = all(len(each.iterables) == 1 and not each.method.packs_arguments for each in (first, second))
    is_once = statement.loops == second.statement.loops  # Else the first step would be repeated.
    return is_kept_whole and are_plain and is_once and statement.reads_of_target == [second.items]


def _joined(remedy: Remedy, first: Handout, second: Handout) -> Advice:
    both, text_of = f"{first.task}_and_{second.task}", first.call.text_of
    prose = (
        f"`{first.statement.target}` comes to the main process only to be sent back. Run both steps in one task: drop "
        f"the line {short(first.statement.place)}, and define the new function at the top level of the file:"
    )
    code = [
        f"def {both}(item): return {text_of(second.function)}({text_of(first.function)}(item))",
        second.with_task(both, [text_of(first.items)]),
    ]
    return Advice(prose, code, replace(remedy, action="join-steps", subject=both))
