"""Findings that are new since the baseline, or much worse."""

from collections.abc import Iterator

from diagnose.analyzers.diagnosis import Finding
from diagnose.analyzers.findings.catalogue import CATALOGUE
from diagnose.analyzers.words import seconds
from diagnose.gate.checks.budgets import failure
from diagnose.gate.pair import Pair
from diagnose.gate.places import accepted, at, is_same_place
from diagnose.gate.result import Check
from diagnose.gate.runs import Measured

MUCH_WORSE = 1.75


def finding_checks(pair: Pair) -> Iterator[Check]:
    for run, finding in pair.after.alarms:
        yield accepted(finding, pair.rules) or _compare(pair, run, finding)
    if not pair.after.alarms:
        yield Check("findings", "passed", "No finding is new or worse.")


def _compare(pair: Pair, run: Measured, finding: Finding) -> Check:
    name, subject = f"finding {finding.id}", f"{finding.id}{at(finding.place)}"
    is_known = any(
        old.id == finding.id and is_same_place(old.place, before, finding.place, run)
        for before in pair.before.runs
        for old in before.alarms
    )
    entry = CATALOGUE[finding.id]
    if pair.before.last.run.revision < entry.since_revision and not is_known:
        text = f"{subject} is not counted as new: the baseline is of an older release, which could not see it."
        return Check(name, "passed", f"{text} Record it again with --save-baseline.", finding.place, notable=True)
    if finding.id in pair.before.last.unseen_findings:
        return Check(name, "undecided", f"The baseline could not have shown {subject}. Record it again.", finding.place)
    if entry.kind != "speed":
        is_worse = not is_known
    elif pair.has_same_cores or entry.on_any_machine:
        is_worse = _has_grown(pair, finding) and _slows_the_job(pair)
    elif not is_known:
        return Check(name, "undecided", f"{subject} is new, but the other core count may be why.", finding.place)
    else:
        is_worse = False
    if not is_worse:
        text = "was in the baseline too" if is_known else "is new here, but costs no clear time over the baseline"
        return Check(name, "passed", f"{subject} {text}.", finding.place, notable=not is_known)
    if pair.is_faster and entry.kind == "speed":
        return Check(name, "passed", f"{subject} grew, but the job is clearly faster.", finding.place, notable=True)
    before_s, after_s = pair.both(lambda each: each.lost_to(finding.id))
    lead = f"Much worse ({seconds(before_s)} → {seconds(after_s)}): " if is_known else "New: "
    return failure(name, lead + finding.id, finding)


def _has_grown(pair: Pair, finding: Finding) -> bool:
    """Notes count as well, so a finding that only crossed the line to a warning has not grown."""
    before, after = pair.both(lambda run: run.lost_to(finding.id))
    # A slower machine stretches the loss and the work alike.
    work_before, work_after = pair.both(lambda run: run.quiet_wall_s - run.lost_to(finding.id))
    stretch = max(work_after / work_before, 1.0) if work_before > 0.2 * pair.before.wall_s else 1.0
    # Time lost to starting includes its waits for a core, which other programs lengthen.
    stretch = max(stretch, (1 - pair.before.load) / (1 - pair.after.load))
    # The waits of brief processes are not all seen, but fewer cores than the baseline used must slow them down.
    if pair.has_same_cores:
        used, left = pair.before.typical(lambda run: run.used_cores), pair.after.typical(lambda run: run.cores_left)
        stretch = max(stretch, used / left)
    return after >= MUCH_WORSE * before * stretch and pair.costs_time(after * (1 - pair.after.load) - before)


def _slows_the_job(pair: Pair) -> bool:
    """The same lost time can go by another name from one run to the next."""
    if not pair.has_same_cores:
        return pair.costs_time(pair.growth(lambda run: run.task_cpu_s))
    growth = max(pair.growth(lambda run: run.quiet_wall_s), pair.growth(lambda run: run.waste_s))
    return pair.costs_time(growth)
