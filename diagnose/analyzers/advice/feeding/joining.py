"""Advice for a loop that starts a process or thread for each item, and waits for it before the next."""

from diagnose.analyzers.advice.advice import Advice
from diagnose.analyzers.advice.expressions import started_by_hand
from diagnose.analyzers.attribution.view import View
from diagnose.analyzers.remedy import Remedy
from diagnose.analyzers.timeline.stacks import short
from diagnose.analyzers.words import quoted_names


def use_pool(view: View, remedy: Remedy) -> Advice | None:
    kind, found = "Thread" if view.uses_threads else "Process", view.early_join
    started = started_by_hand(found.start, kind) if found else None
    if not (found and started and (template := view.engine.code.get("pool-around-loop"))):
        return None
    (target, call, left_out), repeated = started, found.caller.statement if found.caller else found.wait
    loop = (repeated.loops or [repeated])[0]
    prose = f"If they do not need each other's results, let a pool of {remedy.value} run `{target}`"
    if left_out:
        prose += f". A pool cannot pass on {quoted_names(left_out)}, so let `{target}` return its result"
    if found.caller:
        prose += f". What `{found.caller.call.name}` does after its wait moves below the loop"
    code = template.format(kind=kind, value=remedy.value, call=call, loop=short(loop.place))
    return Advice(f"{prose}:", code.splitlines())
