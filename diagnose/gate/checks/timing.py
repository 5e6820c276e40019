"""Time against the baseline. It is noisy, so it needs an effect, a floor, and a test or a gross change."""

from collections.abc import Iterator
from math import comb
from statistics import median

from diagnose.analyzers.timeline.stacks import seconds_by_line
from diagnose.analyzers.timeline.totals import Totals
from diagnose.analyzers.words import counted, percent, seconds
from diagnose.gate.checks.mann_whitney import p_value
from diagnose.gate.pair import Pair
from diagnose.gate.places import at, function_key
from diagnose.gate.result import Check
from diagnose.gate.rules import RUNS_NEEDED
from diagnose.gate.runs import Figure, Measured, Side
from diagnose.recording.place import Place

ALPHA = 0.02
GROSS = 0.75
GROSS_ON_ANOTHER_PROCESSOR = 1.0
FLOOR_S, GROSS_FLOOR_S = 0.1, 0.4
FLOOR_SHARE = 0.03
CALIBRATION_NOISE = 0.1


def timing_checks(pair: Pair) -> Iterator[Check]:
    if pair.has_same_layout:
        yield _wall(pair)
    elif pair.has_same_cores and _takes_longer(pair):
        text = f"Wall time {change(pair.before.wall_s, pair.after.wall_s)}, but the other worker count may be why."
        yield Check("wall time", "undecided", text)
    if all(side.last.share("compute") is not None for side in (pair.before, pair.after)):
        yield _task_code(pair)
    if not _can_test(pair):
        runs = f"{counted(len(pair.before.runs), 'run')} in the baseline and {len(pair.after.runs)} now"
        text = (
            f"With {runs}, only a slowdown above {percent(_gross(pair))} fails. "
            f"To catch {percent(pair.rules.max_slowdown)}, record {RUNS_NEEDED} runs per side: "
            f"--repeat {RUNS_NEEDED}."
        )
        yield Check("runs", "passed", text, notable=True)


def change(before: float, after: float) -> str:
    times = f"{seconds(before)} → {seconds(after)}"
    return f"{after / before - 1:+.0%} ({times})" if before > 0.01 * after else times


def _can_test(pair: Pair) -> bool:
    """Whether the test could reach ALPHA at all."""
    before, after = len(pair.before.runs), len(pair.after.runs)
    return min(before, after) >= 3 and comb(before + after, before) * ALPHA >= 1


def _gross(pair: Pair) -> float:
    return max(GROSS if pair.has_same_processor else GROSS_ON_ANOTHER_PROCESSOR, pair.rules.max_slowdown)


def _is_slower(pair: Pair, figure: Figure, on_cpu: Figure, allowed: float = 1.0) -> bool:
    """`figure` is a wall time, and `on_cpu` the share of it that follows the machine's speed."""

    def at_usual_speed(run: Measured) -> float:
        return figure(run) * (1 - on_cpu(run) * (1 - 1 / pair.slowness(run)))

    before, after = [time * allowed for time in pair.before.each(at_usual_speed)], pair.after.each(at_usual_speed)
    usual = median(before)
    # The calibration is unlike some jobs' work, so it may excuse a slowdown but never make one.
    growth = min(median(after) - usual, pair.after.typical(figure) - allowed * pair.before.typical(figure))

    def exceeds(effect: float, floor_s: float) -> bool:
        return growth >= max(effect * usual, floor_s, FLOOR_SHARE * pair.before.wall_s)

    slack = _slack(pair)
    if exceeds(_gross(pair) + slack, GROSS_FLOOR_S) and min(after) > usual:
        return True
    is_testable = _can_test(pair) and pair.has_same_processor and pair.has_same_layout
    return is_testable and exceeds(pair.rules.max_slowdown + slack, FLOOR_S) and p_value(before, after) <= ALPHA


def _slack(pair: Pair) -> float:
    """What a disturbed machine adds to the growth that counts."""
    # Beside other programs even CPU time grows, since they share caches and hyperthreads.
    load = max(pair.after.load - pair.before.load, 0.0)
    # A calibration that got faster shows cores of unequal speed, and the job may have had the slow one.
    return load + max(1 / pair.after.typical(pair.slowness) - 1 - CALIBRATION_NOISE, 0.0)


def _takes_longer(pair: Pair) -> bool:
    """Load beyond the baseline's usual one is taken off each run."""
    usual_s = pair.before.typical(lambda run: run.crowded_s)
    return _is_slower(
        pair,
        lambda run: run.wall_s - max(run.crowded_s - usual_s, 0.0),
        lambda run: min(float(run.view.cpu.sum()) / max(run.quiet_wall_s, 1e-9), 1.0),
    )


def _wall(pair: Pair) -> Check:
    text = f"Wall time {change(pair.before.wall_s, pair.after.wall_s)}"
    if _takes_longer(pair):
        return Check("wall time", "failed", f"{text}.")
    if pair.after.wall_s < pair.before.wall_s * (1 + pair.rules.max_slowdown):
        return Check("wall time", "passed", f"{text}.", notable=True)
    text += ": no proof of a slowdown."
    crowded_s, slowness = pair.growth(lambda run: run.crowded_s), pair.after.typical(pair.slowness)
    if crowded_s > 0.3 * (pair.after.wall_s - pair.before.wall_s):
        text += f" About {seconds(crowded_s)} more went to other programs."
    if slowness > 1.05:
        text += f" The machine itself was {percent(slowness - 1)} slower."
    return Check("wall time", "passed", text, notable=True)


def _task_code(pair: Pair) -> Check:
    """Slower task code raises the efficiency and shows in no finding, so it has a rule of its own."""
    text = f"CPU time of task code {change(*pair.both(lambda run: run.task_cpu_s))}"
    width = pair.after.last.view.parallelism
    # Work that has only moved from the driver into tasks is no slowdown.
    moved_s = max(-pair.growth(lambda run: run.driver_cpu_s), 0.0)

    def wall_held(run: Measured) -> float:
        return (run.task_cpu_s - moved_s * (run in pair.after.runs)) / width

    if pair.is_faster or not _is_slower(pair, wall_held, on_cpu=lambda _: 1.0, allowed=pair.scale):
        return Check("task code", "passed", f"{text}.")
    story, place = _slower_function(pair)
    return Check("task code", "failed", f"{text}{story}{at(place)}.", place)


def _lines(side: Side) -> Totals[Place]:
    """Mean CPU time in each of the user's lines, the library calls that it makes included."""
    by_run = [seconds_by_line(run.view, run.view.lane_owners, "compute") for run in side.runs]
    return Totals.of((place, spent / len(by_run)) for lines in by_run for place, spent in lines.items())


def _functions(lines: Totals[Place]) -> Totals[tuple[str, str]]:
    return Totals.of((function_key(place), spent) for place, spent in lines.items())


def _slower_function(pair: Pair) -> tuple[str, Place | None]:
    lines = _lines(pair.after)
    before, after = _functions(_lines(pair.before)), _functions(lines)
    key = max(after, key=lambda each: after[each] - before[each], default=None)
    if key is None or after[key] - before[key] < 0.2 * pair.growth(lambda run: run.task_cpu_s):
        return _slower_group(pair)
    place = max((place for place in lines if function_key(place) == key), key=lambda each: lines[each])
    return f"; `{key[1]}` went from {seconds(before[key])} to {seconds(after[key])}", place


def _slower_group(pair: Pair) -> tuple[str, Place | None]:
    """For tasks that run a library's code alone."""
    before = {group.name: group.total_s for group in pair.before.last.view.groups}
    group = max(pair.after.last.view.groups, key=lambda each: each.total_s - before.get(each.name, 0.0), default=None)
    if group is None:
        return "", None
    return f"; `{group.name}` went from {seconds(before.get(group.name, 0.0))} to {seconds(group.total_s)}", group.place
