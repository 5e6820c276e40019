"""The rules that need no baseline: findings that must not appear, and budgets."""

from collections.abc import Callable, Iterator
from functools import partial

from diagnose.analyzers.diagnosis import Finding
from diagnose.analyzers.words import seconds, size
from diagnose.gate.places import accepted, at
from diagnose.gate.result import Check
from diagnose.gate.rules import ANY, Rules
from diagnose.gate.runs import MaybeFigure, Measured, Side


def absolute_checks(side: Side, rules: Rules) -> Iterator[Check]:
    if rules.fail_on:
        yield from _forbidden_findings(side, rules)
    if rules.min_efficiency is not None:
        yield _efficiency(side, rules.min_efficiency)
    if rules.max_wall is not None:
        yield _budget(side, "max-wall", "wall time", lambda run: run.wall_s, rules.max_wall, seconds)
    if rules.max_memory is not None:
        yield _budget(side, "max-memory", "peak memory", lambda run: run.peak_memory, rules.max_memory, size)
    if rules.max_serialized is not None:
        yield _budget(side, "max-serialized", "serialized data", lambda run: run.serialized, rules.max_serialized, size)
    for state, limit in rules.max_share.items():
        share = partial(Measured.share, state=state)
        yield _budget(side, f"max-share {state}", f"share of `{state}`", share, limit, _percent)


def failure(name: str, lead: str, finding: Finding) -> Check:
    text = " ".join([f"{lead}{at(finding.place)}.", *finding.evidence[:1]])
    return Check(name, "failed", text, finding.place, finding.advice)


def _forbidden_findings(side: Side, rules: Rules) -> Iterator[Check]:
    def is_asked(finding_id: str) -> bool:
        return ANY in rules.fail_on or finding_id in rules.fail_on

    checks = [
        accepted(finding, rules) or failure(f"fail-on {finding.id}", f"Found {finding.id}", finding)
        for _, finding in side.alarms
        if is_asked(finding.id)
    ]
    yield from checks
    if unseen := [finding_id for finding_id in side.last.unseen_findings if is_asked(finding_id)]:
        yield _not_observed(side, "fail-on", ", ".join(unseen[:6]))
    elif not checks:
        asked = "warning" if ANY in rules.fail_on else " or ".join(rules.fail_on)
        yield Check("fail-on", "passed", f"No {asked} was found.")


def _efficiency(side: Side, least: float) -> Check:
    name, value = "min-efficiency", side.if_measured(lambda run: run.diagnosis.efficiency)
    if value is None:
        return _not_observed(side, name, "the efficiency")
    if value >= least:
        return Check(name, "passed", f"The efficiency is {_percent(value)}; the minimum is {_percent(least)}.")
    text = f"The efficiency is {_percent(value)}, below the minimum of {_percent(least)}."
    if value >= least * (1 - side.load):
        return Check(name, "undecided", f"{text} Other programs held the cores; run it again on a quieter machine.")
    return _with_cause(side, name, text)


def _budget(
    side: Side, name: str, what: str, figure: MaybeFigure, limit: float, spell: Callable[[float], str]
) -> Check:
    value = side.if_measured(figure)
    if value is None:
        return _not_observed(side, name, f"the {what}")
    if value <= limit:
        return Check(name, "passed", f"The {what} is {spell(value)}, within the budget of {spell(limit)}.")
    text = f"The {what} is {spell(value)}, over the budget of {spell(limit)}."
    if name == "max-serialized":
        largest = max(side.last.run.payloads, key=lambda payload: payload.total_bytes, default=None)
        if largest:
            text += f" The largest part is {size(largest.total_bytes)} of `{largest.type_name}`{at(largest.place)}."
            return Check(name, "failed", text, largest.place)
    return Check(name, "failed", text) if name == "max-memory" else _with_cause(side, name, text)


def _not_observed(side: Side, name: str, what: str) -> Check:
    why = [f"Not seen: {spot}" for spot in side.last.diagnosis.blind_spots[:1]]
    return Check(name, "undecided", " ".join([f"This run could not show {what}.", *why]))


def _with_cause(side: Side, name: str, text: str) -> Check:
    if not side.alarms:
        return Check(name, "failed", text)
    _, finding = side.alarms[0]
    return Check(name, "failed", f"{text} The main finding is {finding.id}{at(finding.place)}.", finding.place)


def _percent(share: float) -> str:
    """Fine enough that a near miss does not read as equal to its limit."""
    return f"{share:.1%}".replace(".0%", "%")
