"""Advice for workers that are asked the same thing again."""

from msgspec.structs import replace

from diagnose.analyzers.advice.advice import Advice, Writer
from diagnose.analyzers.advice.handout import Handout, handout_at
from diagnose.analyzers.attribution.view import View
from diagnose.analyzers.lines.match import free_name, names_in
from diagnose.analyzers.remedy import Remedy
from diagnose.analyzers.timeline.stacks import short


def _cache_results(view: View, remedy: Remedy) -> Advice | None:
    handout = handout_at(view, remedy.place)
    if not handout:
        return None
    remedy, call = replace(remedy, subject=handout.task), handout.call
    if earlier := _same_call_elsewhere(view, handout):
        return _use_earlier(earlier, remedy)
    prose = f"Keep the results of `{handout.task}` in the main process, and hand out only what is new"
    loop = handout.iteration
    same_function = not loop or loop.changing_names.isdisjoint(names_in(handout.function))
    if not (handout.method.maps and same_function and handout.items) or "async" in call.name:
        return Advice(f"{prose}.", remedy=remedy)
    # Results are matched with their items by order. A pickle is a key for any item, hashable or not.
    ordered = call.callee.removesuffix("_unordered")
    code = [
        "import pickle; known = {}   # once, at the top of the file",
        f"asked = [(pickle.dumps(item), item) for item in {call.text_of(handout.items)}]",
        "new = {key: item for key, item in asked if key not in known}",
        f"known.update(zip(new, {ordered}({call.text_of(handout.function)}, new.values())))",
        call.replaced_by("[known[key] for key, _ in asked]"),
    ]
    return Advice(f"{prose}:", code, remedy)


def _use_earlier(earlier: Handout, remedy: Remedy) -> Advice:
    statement, made = earlier.statement, earlier.call.text_of(earlier.call.node)
    prose = f"{short(statement.place)} made the same call."
    kept = f"list({made})" if earlier.method.yields_results else made  # An iterator can be read only once.
    if statement.text in (f"{statement.target} = {kept}", f"{statement.target} = list({made})"):
        return Advice(f"{prose} Use its `{statement.target}` here.", remedy=remedy)
    name = free_name(statement, "results")
    prose += f" Make it once, above that line, and use `{name}` in its place each time:"
    return Advice(prose, [f"{name} = {kept}"], remedy)


def _same_call_elsewhere(view: View, handout: Handout) -> Handout | None:
    """Above it in the same function, and in no loop."""
    here = handout.statement.place
    for entry in view.submissions:
        other = handout_at(view, entry.place)
        if not other or other.iteration or entry.calls > 1:
            continue
        there = other.statement.place
        is_above = (there.file, there.function) == (here.file, here.function) and there.line < here.line
        if is_above and other.call.text_of(other.call.node) == handout.call.text_of(handout.call.node):
            return other
    return None


WRITERS: dict[str, Writer] = {"cache-results": _cache_results}
