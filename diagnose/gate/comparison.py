"""A candidate against its baseline: which rules apply, and where the time went."""

from pathlib import PurePath
from statistics import median

from msgspec.structs import replace

from diagnose.analyzers.attribution.losses import Cause
from diagnose.analyzers.diagnosis import Stage
from diagnose.analyzers.words import counted, percent, seconds
from diagnose.gate.checks.counts import count_changes, count_checks
from diagnose.gate.checks.findings import finding_checks
from diagnose.gate.checks.memory import memory_changes, memory_checks
from diagnose.gate.checks.timing import GROSS_ON_ANOTHER_PROCESSOR, change, timing_checks
from diagnose.gate.pair import Pair
from diagnose.gate.places import at, same_stages, steps
from diagnose.gate.result import Change, Check
from diagnose.gate.runs import Measured, Side

_CAUSES: dict[str, tuple[Cause, ...]] = {
    "serialization and transfer": ("bytes",),
    "scheduling": ("dispatch",),
    "work outside the workers": ("driver", "library"),
    "idle workers": ("shape", "piled"),
    "memory pressure": ("memory",),
    "starting and stopping": ("startup",),
    "waiting for the GIL": ("gil",),
    "waiting for locks": ("lock",),
    "disk, network or sleep": ("io",),
}
_MOST_STAGES = 8  # Rows of the table.
_MOST_TOLD = 3  # Sentences.
_TOLD_SHARE = 0.05  # Of the wall time. A smaller stage is not worth a row.
_SLOWER_STAGE = 1.2  # One run of a stage differs from the next by less.
_AGAIN = "Record it again with --save-baseline."


def baseline_checks(pair: Pair) -> list[Check]:
    if reason := _why_nothing_holds(pair):
        defects = [check for check in finding_checks(pair) if check.result == "failed" and pair.after.last.has_failed]
        return [*defects, Check("baseline", "undecided", reason)]
    checks = list(finding_checks(pair))
    if pair.fixed_defect:
        text = f"The baseline's {pair.fixed_defect} is gone, so its times and counts were not compared. {_AGAIN}"
        return [*checks, Check("baseline", "passed", text, notable=True)]
    checks += [*count_checks(pair), *timing_checks(pair), *memory_checks(pair), *_slower_stages(pair), *_limits(pair)]
    return _with_headline(pair, checks)


def changes(pair: Pair) -> list[Change]:
    wall = Change("wall time", "seconds", pair.before.wall_s, pair.after.wall_s)
    if not (pair.before.last.view.lane_owners and pair.after.last.view.lane_owners):
        return [wall]
    crowded = Change("other programs", "seconds", *pair.both(lambda run: run.crowded_s))
    parts = [p for p in (*_parts(pair), crowded) if p.before > 0.05 * wall.before or p.after > 0.05 * wall.after]
    rows = [wall, *(replace(part, name=f"· {part.name}") for part in parts), *_stage_rows(pair), *count_changes(pair)]
    return [*rows, *memory_changes(pair)]


def _why_nothing_holds(pair: Pair) -> str | None:
    before, after = pair.before.last, pair.after.last
    if before.has_failed:
        return f"The baseline's job did not finish well, so there is nothing to compare with. {_AGAIN}"
    if after.has_failed:
        return "Times and counts were not compared, since the job did not finish well."
    if not before.view.lane_owners or not after.view.lane_owners:
        return f"The inside of the {'job' if before.view.lane_owners else 'baseline'} was not observed."
    if not pair.has_same_cores and not (before.view.task_count and after.view.task_count):
        return f"{_layouts(pair)}, and there are no tasks to count. {_AGAIN}"
    return None


def _layouts(pair: Pair) -> str:
    before, after = (
        f"{counted(lanes, 'worker')} on {counted(cores, 'core')}"
        for lanes, cores in zip(pair.lanes, pair.cores, strict=True)
    )
    return f"The baseline had {before} and this run {after}"


def _limits(pair: Pair) -> list[Check]:
    """What was left out of the comparison."""
    texts = []
    if not pair.has_same_layout:
        texts.append(f"{_layouts(pair)}, so only findings, counts and gross changes in CPU time were compared.")
    elif not pair.has_same_processor:
        gross = percent(GROSS_ON_ANOTHER_PROCESSOR)
        texts.append(f"The baseline is from another kind of processor, so only a slowdown above {gross} fails.")
    scripts = [_script(side.last) for side in pair.sides]
    if all(scripts) and scripts[0] != scripts[1]:
        texts.append(f"The baseline is of `{scripts[0]}`, and this run of `{scripts[1]}`.")
    checks = [Check("scope", "passed", text, notable=True) for text in texts]
    if pair.before.last.is_probed and not pair.after.last.is_probed:
        checks.append(Check("counts", "undecided", "Unlike the baseline, this run did not show bytes, calls or loops."))
    return checks


def _script(run: Measured) -> str:
    words = " ".join(run.run.job.command).split()  # The script may stand inside the text of `sh -c`.
    return next((PurePath(word).name for word in words if word.endswith(".py")), "")


def _parts(pair: Pair) -> list[Change]:
    """The wall time, by what it went to."""
    parts = [Change("task code", "seconds", *pair.both(lambda run: run.task_cpu_s / run.view.parallelism))]
    for name, causes in _CAUSES.items():
        before, after = (median(run.view.losses.seconds(*causes) for run in side.runs) for side in pair.sides)
        parts.append(Change(name, "seconds", before, after))
    return parts


def _stage_times(pair: Pair) -> list[tuple[Stage, float, float]]:
    """Each of the candidate's stages, with its typical wall time before and after. One stage alone is the job."""
    latest = pair.after.last
    stages = steps(latest)
    if len(stages) < 2 or not all(steps(run) for run in pair.before.runs):
        return []

    def typical(side: Side) -> list[float]:
        matches = [same_stages(latest, run) for run in side.runs]
        return [median(each[n].wall_s if n in each else 0.0 for each in matches) for n in range(len(stages))]

    return list(zip(stages, typical(pair.before), typical(pair.after), strict=True))


def _stage_name(stage: Stage) -> str:
    return f"stage{at(stage.place)}" if stage.place else f"stage of `{stage.name}` tasks"


def _stage_rows(pair: Pair) -> list[Change]:
    rows = [Change(_stage_name(stage), "seconds", before, after) for stage, before, after in _stage_times(pair)]
    large = [row for row in rows if max(row.before, row.after) > _TOLD_SHARE * pair.before.wall_s]
    most_changed = sorted(large, key=lambda row: -abs(row.after - row.before))[:_MOST_STAGES]
    return [row for row in large if row in most_changed]


def _slower_stages(pair: Pair) -> list[Check]:
    """Where the time went. The rules for the whole run decide whether that fails."""
    if not pair.has_same_layout:
        return []
    checks = []
    for stage, before, after in sorted(_stage_times(pair), key=lambda times: times[1] - times[2])[:_MOST_TOLD]:
        if after > _SLOWER_STAGE * before and pair.costs_time(after - before):
            code = pair.after.last.view.source(stage.place)
            name = f"The {_stage_name(stage)} (`{code}`)" if code else f"The {_stage_name(stage)}"
            how = f"got slower: {change(before, after)}" if before else f"is new, and takes {seconds(after)}"
            checks.append(Check("stage", "passed", f"{name} {how}.", stage.place, notable=True))
    return checks


def _with_headline(pair: Pair, checks: list[Check]) -> list[Check]:
    """A failure opens with the wall time and the part of it that grew the most."""
    if all(check.result != "failed" for check in checks) or not pair.has_same_layout:
        return checks
    wall = next(check for check in checks if check.name == "wall time")
    text = f"Wall time {change(pair.before.wall_s, pair.after.wall_s)}"
    part = max(_parts(pair), key=lambda each: each.after - each.before)
    if pair.costs_time(part.after - part.before, 0.05):
        text += f": {part.name} {seconds(round(part.before, 2))} → {seconds(part.after)}"
    return [replace(wall, text=f"{text}."), *(check for check in checks if check is not wall)]
