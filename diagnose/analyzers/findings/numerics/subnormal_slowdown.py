"""The same work turns slower because floats have become subnormal."""

from statistics import median

from msgspec import Struct

from diagnose.analyzers.attribution.view import View
from diagnose.analyzers.diagnosis import Curve, Finding
from diagnose.analyzers.findings.entry import Entry
from diagnose.analyzers.loops import readings
from diagnose.analyzers.loops.pace import Stretch, mean_cost, mean_cpu_cost, slowdown_at, stretches
from diagnose.analyzers.loops.readings import loop_name, user_line
from diagnose.analyzers.remedy import Remedy
from diagnose.analyzers.words import percent, seconds, size
from diagnose.recording.loops import Call, Loop, Variable

ENTRY = Entry(
    id="subnormal-slowdown",
    order=18,
    gist="the same work turns slower because floats have become tiny",
    meaning="Floats very close to zero (below about 1e-308, or 1e-38 in float32) are called subnormal. Many Intel "
    "CPUs compute with them many times slower. Weights that decay drift there.",
    recognised="Rounds of a loop become slower, and an array in that loop now holds subnormal values. On a CPU that "
    "does not slow down, it is a note.",
    fix="Set tiny values to zero, `x[abs(x) < 1e-150] = 0` (1e-20 in float32), and stop once the loop has converged.",
    needs=("probe", "loops"),
)

_ONE_PERCENT = 0.01  # A smaller share would read as none.
_UNEXPLAINED_SHARE, _UNEXPLAINED_S = 0.2, 0.5  # A slowdown with no known cause must be large to be worth a note.
# About the square root of the smallest normal float, so that products of two values stay normal too.
_TINY, _TINY_32 = 1e-150, 1e-20
_CPU_PAYS = 1.5  # A measured penalty below this is noise.
# With subnormals in sight a small step is telling; without, a busy machine makes such steps too.
_SLOWER, _SLOWER_FOR_ANOTHER_REASON = 1.3, 2.0
_WORTH_A_WARNING, _CRITICAL = 0.1, 0.4  # Of the job. The loss is measured, so it warns sooner than a replayed one.
_FEWEST_READINGS = 3  # Fewer may have caught a value on its way to zero.
_HOT_SHARE = 0.05  # A loop that holds less cannot slow the job much.
_LESS_CPU = 0.7  # A share of a core wavers by less.
_MORE_MEMORY = 1.3  # An allocator's slack is less.


class _Slowdown(Struct, frozen=True):
    call: Call
    before: list[Stretch]
    after: list[Stretch]

    @property
    def factor(self) -> float:
        return mean_cost(self.after) / mean_cost(self.before)

    @property
    def cpu_factor(self) -> float:
        before = mean_cpu_cost(self.before)
        return mean_cpu_cost(self.after) / before if before > 0 else 1.0

    @property
    def lost_s(self) -> float:
        return max(sum(each.seconds for each in self.after) * (1 - 1 / self.factor), 0.0)


def find(view: View) -> list[Finding]:
    loops = [loop for loop in view.run.loops.loops if loop.seconds >= _HOT_SHARE * view.wall_s]
    findings = [found for loop in loops if (found := _of_subnormals(view, loop))]
    findings = findings or [found for loop in loops if (found := _of_other_slowdown(view, loop))]
    # Nested loops tell the same story.
    return sorted(findings, key=lambda each: (not each.is_alarm, -each.lost_s))[:1]


def _of_subnormals(view: View, loop: Loop) -> Finding | None:
    penalty = view.run.loops.subnormal_penalty
    cpu_pays = penalty is None or penalty >= _CPU_PAYS
    holders = [(each, call) for each in loop.variables for call in loop.calls if _holds_subnormals(call, each)]
    turned = [(each, call) for each, call in holders if not call.traces[each.name].subnormal[0]]
    if not (turned or (holders and penalty is not None and cpu_pays)):
        return None
    array, call = max(turned or holders, key=lambda pair: _prominence(*pair))
    shares = call.traces[array.name].subnormal
    onset = readings.iteration_at(call, next(index for index, share in enumerate(shares) if share))
    since = "" if onset is None or not turned else f" from about iteration {onset:,} on"
    held = (
        f"In the {loop_name(loop)}, up to {percent(max(*shares, _ONE_PERCENT))} of `{array.name}` "
        f"({array.dtype}) is subnormal{since}: numbers so near zero that many CPUs take a slow path for them"
    )
    slowdowns = [found for each in loop.calls if (found := _with_subnormals(each))] if cpu_pays else []
    slowdowns = [each for each in slowdowns if min(each.factor, each.cpu_factor) >= _SLOWER]
    lost_s = readings.held_by_calls(view, loop, sum(each.lost_s for each in slowdowns))
    place = user_line(view, loop, array.line)
    remedy = Remedy("flush-to-zero", None, place, _TINY_32 if array.dtype == "float32" else _TINY, setting=array.name)
    advice = _advice(array, remedy)
    if not slowdowns or lost_s < _WORTH_A_WARNING * view.wall_s:
        effect = "no marked slowdown was measured here"
        if not cpu_pays:
            effect = "harmless on this CPU, but many times slower on many of Intel's"
        evidence = [f"{held}; {effect}."]
        return Finding(ENTRY.id, "An array holds subnormal floats", evidence, advice, "note", place, remedy=remedy)
    worst = max(slowdowns, key=lambda each: each.lost_s)
    slower = (
        f"An iteration took {seconds(mean_cost(worst.before))} without them and {seconds(mean_cost(worst.after))} "
        f"with them: {worst.factor:.1f} times as long."
    )
    measured = [f"This CPU multiplies such numbers {penalty:.0f} times more slowly."] if penalty else []
    return Finding(
        ENTRY.id,
        "Subnormal floats slow a loop down",
        [f"{held}.", slower, *measured],
        advice,
        "critical" if lost_s >= _CRITICAL * view.wall_s else "warning",
        place,
        saving_s=lost_s,
        lost_s=lost_s,
        curves=[
            Curve("seconds per iteration", [each.cost for each in stretches(worst.call)]),
            Curve(f"subnormal share of `{array.name}`", shares),
        ],
        spans=readings.spans(each.call for each in slowdowns),
        remedy=remedy,
    )


def _holds_subnormals(call: Call, variable: Variable) -> bool:
    trace = call.traces.get(variable.name)
    return trace is not None and sum(share > 0 for share in trace.subnormal) >= _FEWEST_READINGS


def _prominence(variable: Variable, call: Call) -> tuple[bool, float]:
    """The state comes first, since what is computed from it only inherits its subnormals."""
    return variable.role in ("stepped", "state"), sum(call.traces[variable.name].subnormal)


def _with_subnormals(call: Call) -> _Slowdown | None:
    # An array that held them all along is part of the loop's normal pace.
    columns = [trace.subnormal for trace in call.traces.values() if trace.subnormal and not all(trace.subnormal)]
    affected = {index for shares in columns for index, share in enumerate(shares) if share}
    every = stretches(call)
    before = [each for each in every if each.first not in affected and each.last not in affected]
    after = [each for each in every if each.last in affected]
    return _Slowdown(call, before, after) if before and len(after) >= _FEWEST_READINGS else None


def _advice(array: Variable, remedy: Remedy) -> str:
    """By magnitude: a floor, as `np.maximum` sets it, would also wipe out all negative values."""
    prose = f"Set the tiny values of `{array.name}` to zero in each iteration, or stop the loop once it has converged"
    if not array.shape.startswith("("):
        return f"{prose}."
    return f"{prose}:\n{array.name}[abs({array.name}) < {remedy.value}] = 0"


def _of_other_slowdown(view: View, loop: Loop) -> Finding | None:
    slowdowns = []
    for call in loop.calls if loop.place.user else ():
        every = stretches(call)
        split = slowdown_at(every, _SLOWER_FOR_ANOTHER_REASON)
        if split is not None:
            slowdowns.append(_Slowdown(call, every[:split], every[split:]))
    lost_s = readings.held_by_calls(view, loop, sum(each.lost_s for each in slowdowns))
    if lost_s < max(_UNEXPLAINED_SHARE * view.wall_s, _UNEXPLAINED_S):
        return None
    worst = max(slowdowns, key=lambda each: each.lost_s)
    evidence = (
        f"From about iteration {worst.after[0].iteration:,} on, the {loop_name(loop)} takes {worst.factor:.1f} times "
        f"as long per iteration, with no subnormal floats in sight; {_what_else_changed(view, worst)}."
    )
    advice = "Look at what the loop does differently from that iteration on."
    return Finding(ENTRY.id, "A loop becomes slower part-way", [evidence], advice, "note", loop.place, lost_s=lost_s)


def _what_else_changed(view: View, slowdown: _Slowdown) -> str:
    halves = slowdown.before, slowdown.after
    changes = []
    on_cpu = [max(mean_cpu_cost(half), 0.0) / mean_cost(half) for half in halves]
    if on_cpu[1] < _LESS_CPU * on_cpu[0]:
        changes.append(f"its process went from {percent(on_cpu[0])} to {percent(on_cpu[1])} of a core")
    memory = [_memory(view, slowdown.call, half) for half in halves]
    if memory[0] and memory[1] > _MORE_MEMORY * memory[0]:
        changes.append(f"its memory grew from {size(memory[0])} to {size(memory[1])}")
    return "at the same time " + " and ".join(changes) if changes else "its memory and its share of a core stayed alike"


def _memory(view: View, call: Call, half: list[Stretch]) -> float:
    run = view.run
    if call.process >= len(run.processes):
        return 0.0
    first, last = (int(call.times[index] / run.bucket_s) for index in (half[0].first, half[-1].last))
    levels = view.sum([run.processes[call.process].rss])[first : last + 1]
    return float(median(levels)) / run.bucket_s if len(levels) else 0.0
