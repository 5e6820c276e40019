"""An optimization loop whose parameters and loss never change."""

from diagnose.analyzers.attribution.view import View
from diagnose.analyzers.diagnosis import Curve, Finding
from diagnose.analyzers.findings.entry import Entry
from diagnose.analyzers.findings.failures.lossy_serialization import arrival, loss_fix
from diagnose.analyzers.loops import readings
from diagnose.analyzers.loops.readings import loop_name, user_line
from diagnose.analyzers.loops.stillness import Stall, level, stall
from diagnose.analyzers.remedy import Remedy
from diagnose.analyzers.words import counted, quoted_names, seconds
from diagnose.recording.place import Place

ENTRY = Entry(
    id="stalled-progress",
    order=16,
    gist="a loop's loss and parameters never change",
    meaning="The optimizer runs, but its updates have no effect, so the result is the starting point. This is a wrong "
    "result, not a slow one.",
    recognised="The values that a hot loop carries from one round to the next are the same in every reading.",
    fix="Check that the parameters are floats, that the gradient is not zero, and that the update is assigned.",
    kind="wrong-result",
    precedence=2,
    needs=("probe", "loops"),
)

_SHORTEST_S = 0.1  # A shorter loop leaves too few readings to be sure of.
_FIRST_ITERATIONS = 2  # A loop that was first read later than this may have moved before.
_MAX_FINDINGS, _MOST_NAMES = 2, 3  # More would only repeat the point.


def find(view: View) -> list[Finding]:
    facts = view.run.loops
    stalls = [found for loop in facts.loops if (found := stall(loop, facts.losses)) and loop.seconds >= _SHORTEST_S]
    # A loop over batches stalls with the loop over epochs around it.
    outermost = [each for each in stalls if not any(_is_inside(each, other) for other in stalls)]
    return [_finding(view, each) for each in outermost[:_MAX_FINDINGS]]


def _is_inside(inner: Stall, outer: Stall) -> bool:
    places = (inner.loop.place, inner.loop.caller)
    return outer.loop.depth < inner.loop.depth and any(readings.is_within(place, outer.loop) for place in places)


def _finding(view: View, found: Stall) -> Finding:
    loop, first = found.loop, found.parameters[0]
    held_s = readings.held_by_calls(view, loop, sum(call.seconds for call in found.calls))
    longest = max(found.calls, key=lambda call: len(call.times))
    names = quoted_names(each.name for each in found.parameters[:_MOST_NAMES])
    iterations = f" in {counted(longest.limit, 'iteration')}" if longest.limit and not loop.leaves_early else ""
    first_seen = min((call.iterations[0] for call in found.calls if call.iterations), default=0)
    if first_seen > _FIRST_ITERATIONS and not _is_known_from_start(found):
        iterations = f" from iteration {first_seen:,} on, when it was first seen"
    loss = level(longest, found.loss) if found.loss else None
    flat = f", and `{found.loss.name}` stays at {loss:.4g}" if found.loss and loss is not None else ""
    evidence = [f"The {loop_name(loop)} learns nothing: {names} never changed{iterations}{flat}."]
    if len(found.calls) > 1:
        evidence.append(f"That is so in {len(found.calls):,} of the {len(loop.calls):,} calls seen.")
    if first.dtype.startswith(("int", "uint")):
        evidence.append(f"`{first.name}` holds integers ({first.dtype}), so a step smaller than 1 is rounded away.")
    evidence.append(f"The job spends {seconds(held_s)} there for nothing.")
    curves = []
    if found.loss and found.loss.name in longest.traces:
        values = [float(value) for value in longest.traces[found.loss.name].levels if value is not None]
        curves.append(Curve(f"`{found.loss.name}`", values))
    place = user_line(view, loop, first.line)
    remedy, advice = _fix(view, found, place)
    return Finding(
        ENTRY.id,
        "A loop makes no progress",
        evidence,
        advice,
        "critical",
        place,
        remedy=remedy,
        lost_s=held_s,
        chain=_chain(found),
        curves=curves,
        spans=readings.spans(found.calls),
    )


def _is_known_from_start(found: Stall) -> bool:
    return any(trace.as_at_start for call in found.calls for trace in call.traces.values())


def _chain(found: Stall) -> list[str]:
    if found.cause is None:
        return []
    name = found.parameters[0].name
    return [
        arrival(found.cause),
        f"`{name}`, an array of the same shape, goes into the {loop_name(found.loop)}.",
        f"No iteration changes `{name}`, so the result is the starting point.",
    ]


def _fix(view: View, found: Stall, place: Place) -> tuple[Remedy, str]:
    first = found.parameters[0]
    if found.cause:
        return loss_fix(view, found.cause)
    if first.dtype.startswith(("int", "uint")):
        advice = f"Keep `{first.name}` as floats, where it is made and where it is updated."
        return Remedy("use-floats", None, place, setting=first.name), advice
    precision = (
        f" (`{first.name}` is {first.dtype}, which loses a small step)" if first.dtype[-2:] in ("16", "32") else ""
    )
    return Remedy("repair-update", None, place, setting=first.name), (
        f"Print the gradient and the step in the first iteration. Check that neither is zero or too small{precision}, "
        f"and that the new value is stored back in `{first.name}`."
    )
