"""A loop that can stop early ran to its limit."""

import math

from msgspec.structs import replace

from diagnose.analyzers.attribution.view import View
from diagnose.analyzers.diagnosis import FEWEST_POINTS, Curve, Finding, Severity
from diagnose.analyzers.findings.entry import Entry
from diagnose.analyzers.lines.profile import in_library
from diagnose.analyzers.loops import readings
from diagnose.analyzers.loops.cap_words import NOT_FINITE, course, loop_fix, solver_fix, solver_limit, warning_fix
from diagnose.analyzers.loops.caps import CapHits, cap_hits
from diagnose.analyzers.loops.readings import line_name, loop_name, user_line, wall_held
from diagnose.analyzers.loops.stillness import level, parameters, settled_at, stall
from diagnose.analyzers.remedy import Remedy
from diagnose.analyzers.words import counted, percent, seconds
from diagnose.recording.loops import Loop, Solver
from diagnose.recording.place import Place

ENTRY = Entry(
    id="iteration-cap-hit",
    order=4,
    gist="a loop that can stop early ran to its limit",
    meaning="A solver repeats until its error is small enough, or until a limit such as `max_iter`. If it reaches the "
    "limit, it has used the most time that it can, and its answer may be poor too.",
    recognised="A loop that holds much of the time has a test to leave early, and ended by its count instead. "
    "Compiled solvers say so themselves, in a warning or in their result.",
    fix="Still converging: raise the limit. On a plateau: loosen the tolerance. Else change the step.",
    precedence=5,
    effects_at_its_line=("starvation",),  # Each needless iteration has its idle moments.
    needs=("probe", "loops"),
    on_any_machine=True,
    count="iterations",
)

TITLE = "A loop runs to its iteration limit"
# Shares of the job's time. If most calls converge, the few that do not must cost more to be worth a warning.
_LARGE_SHARE, _LARGE_SHARE_IF_FEW_CALLS, _CRITICAL_SHARE, _WORTH_A_NOTE = 0.1, 0.35, 0.5, 0.02
_SHORTEST_S = 0.25  # A shorter loop leaves too few readings to be sure of.
_MANY_CALLS = 10  # Per lane: the library then solves once for each item.
_MAX_FINDINGS = 3  # More would only repeat the point.
_MOST = 0.5  # Of the calls, the time or the iterations: the rule then, not the exception.
_SETTLED_SHARE = 0.1  # A fixed count may be meant, so its idle end must cost this much to be told.
_COOLS_DOWN = "networkx/drawing/"  # A layout shrinks its steps so that they end at the limit.
_ON_PURPOSE = None, "None, if the results are good: a loop like this one is often cut short on purpose."


def find(view: View) -> list[Finding]:
    facts = view.run.loops
    loops = [loop for loop in facts.loops if not stall(loop, facts.losses)]
    sampled = [hits for hits in map(cap_hits, loops) if hits]
    findings = [
        _of_solver(view, solvers, next((hits for hits in sampled if _runs_in(hits.loop, solvers[0])), None))
        for solvers in _capped_by_line(view)
    ]
    for hits in sampled:
        # A solver's own signals are exact, so they overrule what sampling saw inside it.
        if not any(_runs_in(hits.loop, solver) for solver in facts.solvers):
            findings.append(_of_loop(view, hits))
    findings = [each for each in findings if each.lost_s >= _WORTH_A_NOTE * view.wall_s]
    findings += [_of_warning(view, solver) for solver in facts.solvers if solver.warned and not solver.capped]
    findings += filter(None, (_of_settled_loop(view, loop) for loop in loops))
    return sorted(findings, key=lambda each: (not each.is_alarm, -each.lost_s))[:_MAX_FINDINGS]


def _place_of(view: View, solver: Solver) -> Place | None:
    return solver.caller or view.submit_place(solver.task)


def _capped_by_line(view: View) -> list[list[Solver]]:
    """A search fits on its workers, and once more in the main process. The longest comes first."""
    by_line: dict[tuple[str, Place | None], list[Solver]] = {}
    for solver in sorted(view.run.loops.solvers, key=lambda solver: -solver.capped_s):
        by_line.setdefault((solver.name, _place_of(view, solver)), []).append(solver)
    return [solvers for solvers in by_line.values() if any(solver.capped for solver in solvers)]


def _runs_in(loop: Loop, solver: Solver) -> bool:
    # The other libraries leave some of their fits to SciPy.
    return loop.caller == solver.caller and readings.package(loop) in (solver.library, "scipy")


def _severity(view: View, held_s: float, most_calls: bool, on_purpose: bool) -> Severity:
    # Slow imports must not hide a solver that holds most of the work.
    startup_s = max(
        (each.ledger.totals.get("startup", 0.0) for each in view.run.threads if each.role == "main"), default=0
    )
    share = held_s / max(view.wall_s - startup_s, _MOST * view.wall_s, 1e-9)
    if on_purpose or held_s < _SHORTEST_S or share < (_LARGE_SHARE if most_calls else _LARGE_SHARE_IF_FEW_CALLS):
        return "note"
    return "critical" if share >= _CRITICAL_SHARE else "warning"


def _holds(view: View, held_s: float, cost: float | None) -> str:
    each = f", at {seconds(cost)} per iteration" if cost else ""
    return f"That holds {seconds(held_s)} of the job's {seconds(view.wall_s)}{each}."


def _limit(name: str, limit: int) -> str:
    return f"its limit of {counted(limit, 'iteration')}" + (f" (`{name}`)" if name else "")


def _of_loop(view: View, hits: CapHits) -> Finding:
    loop = hits.loop
    held_s = wall_held(view, hits.share * loop.seconds, loop.lanes)
    capped = round(len(hits.calls) * loop.calls_read / len(loop.calls))
    if not hits.calls:
        how_often = f"in calls that hold about {percent(round(hits.share, 1) or hits.share)} of its time"
    else:
        how_often = f"in {capped:,} of the {loop.calls_read:,} calls seen" if loop.calls_read > 1 else ""
    first = f"The {loop_name(loop)} ran to {_limit(loop.limit_name, hits.limit)} without converging {how_often}"
    evidence = [first.rstrip() + ".", course(hits), _holds(view, held_s, readings.iteration_cost(hits.calls))]
    if loop.place.user and loop.caller:
        evidence.append(f"It was called from {line_name(loop.caller)}.")
    on_purpose = _serves_outer_solver(view, loop) or _is_a_librarys_detail(view, hits)
    place = user_line(view, loop)
    remedy, advice = _ON_PURPOSE if on_purpose else loop_fix(hits, place)
    severity = _severity(view, held_s, hits.share >= _MOST, on_purpose)
    finding = Finding(ENTRY.id, TITLE, evidence, advice, severity, place, lost_s=held_s, remedy=remedy)
    finding.curves, finding.spans = _curves(hits), readings.spans(hits.calls)
    return finding


def _serves_outer_solver(view: View, inner: Loop) -> bool:
    """An inner solve may be cut short on purpose: the loop around it decides on convergence."""
    for outer in view.run.loops.loops:
        if outer.depth < inner.depth and any(test.fed_back for test in readings.settling_tests(outer)):
            inside = (inner.place, inner.caller)
            in_library = not outer.place.user and not inner.place.user and outer.caller == inner.caller
            if in_library or any(readings.is_within(place, outer) for place in inside):
                return True
    return False


def _is_a_librarys_detail(view: View, hits: CapHits) -> bool:
    """A limit that the user cannot set, or that of a small solve which the library repeats for each item."""
    inner = hits.loop
    if inner.place.user or not inner.limit_name:
        return not inner.place.user
    if in_library(inner.place, _COOLS_DOWN):
        return True
    outer = (loop for loop in view.run.loops.loops if loop.depth < inner.depth and loop.caller == inner.caller)
    is_repeated = not hits.calls or inner.calls_read >= _MANY_CALLS * inner.lanes
    return is_repeated and any(readings.package(loop) == readings.package(inner) for loop in outer)


def _curves(hits: CapHits | None) -> list[Curve]:
    if hits is None or len(hits.residual.series) < FEWEST_POINTS:
        return []
    residual = hits.residual
    values = [abs(value) for _, value in residual.series]
    if residual.is_stand_in:
        measure = "change" if residual.test.compares_steps else "size"
        return [Curve(f"{measure} of `{residual.test.subject}`", values, log_scale=True)]
    return [Curve(f"`{residual.test.residual}`", values, residual.tolerance, log_scale=True)]


def _calls(solver: Solver) -> str:
    return counted(solver.calls, "call" if solver.library == "scipy" else "fit")


def _of_warning(view: View, solver: Solver) -> Finding:
    told = f"`{solver.name}` gave a `ConvergenceWarning` in {solver.warned:,} of {_calls(solver)}"
    evidence = [f"{told}, though its last solve stayed within `{solver.limit_name}`.", *_quoted(solver)]
    place = _place_of(view, solver)
    remedy, advice = warning_fix(solver, place)
    return Finding(ENTRY.id, "A solver did not always converge", evidence, advice, "note", place, remedy=remedy)


def _of_solver(view: View, solvers: list[Solver], hits: CapHits | None) -> Finding:
    held_s = min(sum(wall_held(view, each.capped_s, each.lanes) for each in solvers), view.wall_s)
    solver = replace(solvers[0], calls=sum(each.calls for each in solvers), capped=sum(each.capped for each in solvers))
    how_often = f" in {solver.capped:,} of {_calls(solver)}" if solver.calls > 1 else ""
    evidence = [f"`{solver.name}` ran to {solver_limit(solver)} without converging{how_often}."]
    if hits and hits.residual.series:
        evidence.append(course(hits))
    else:
        evidence += _quoted(solver)
    cost = solver.capped_s / solver.capped_iterations if solver.capped_iterations else None
    evidence.append(_holds(view, held_s, (hits and readings.iteration_cost(hits.calls)) or cost))
    outer = [loop for loop in view.run.loops.loops if any(test.fed_back for test in readings.settling_tests(loop))]
    is_inner = any(
        readings.is_within(solver.caller, loop) or (solver.by_library and loop.caller == solver.caller)
        for loop in outer
        if not _runs_in(loop, solver)
    )
    on_purpose = is_inner or (solver.by_library and not solver.caller)
    place = _place_of(view, solver)
    remedy, advice = _ON_PURPOSE if is_inner else solver_fix(solver, place, hits)
    severity = _severity(view, held_s, solver.capped >= _MOST * solver.calls, on_purpose)
    finding = Finding(ENTRY.id, TITLE, evidence, advice, severity, place, lost_s=held_s, remedy=remedy)
    finding.curves = _curves(hits)
    return finding


def _quoted(solver: Solver) -> list[str]:
    message = solver.message.strip().rstrip(".:")
    return [f'It says: "{message}".'] if message else []


def _of_lost_loop(loop: Loop, name: str, at: int, held_s: float) -> Finding:
    evidence = (
        f"In the {loop_name(loop)}, `{name}` had become NaN or infinite by iteration {at:,}. The iterations after "
        f"that hold {seconds(held_s)}, and change nothing."
    )
    remedy = Remedy("smaller-steps", None, loop.place)
    title = "A loop goes on with values that are not numbers"
    return Finding(ENTRY.id, title, [evidence], NOT_FINITE, "warning", loop.place, lost_s=held_s, remedy=remedy)


def _of_settled_loop(view: View, loop: Loop) -> Finding | None:
    if loop.leaves_early or not loop.place.user:
        return None
    found = ((call, settled_at(loop, call)) for call in loop.calls)
    early = [(call, at, call.limit) for call, at in found if at is not None and call.limit and at <= _MOST * call.limit]
    idle_s = sum(call.seconds * (1 - at / limit) for call, at, limit in early)
    held_s = readings.held_by_calls(view, loop, idle_s)
    if held_s < max(_SHORTEST_S, _SETTLED_SHARE * view.wall_s):
        return None
    call, at, limit = max(early, key=lambda each: each[1])
    moving = parameters(loop)[0]
    if not math.isfinite(level(call, moving) or 0.0):
        return _of_lost_loop(loop, moving.name, at, held_s)
    evidence = (
        f"The {loop_name(loop)} makes {counted(limit, 'iteration')}, but `{moving.name}` "
        f"had stopped changing by iteration {at:,}: the rest holds {seconds(held_s)}."
    )
    advice = "Leave the loop with `break` once an iteration changes next to nothing."
    title, remedy = "A loop goes on after it has settled", Remedy("stop-early", None, loop.place, at)
    return Finding(ENTRY.id, title, [evidence], advice, "note", loop.place, lost_s=held_s, remedy=remedy)
