"""From the runs of a job, and those of its baseline, to a gate's result."""

from collections.abc import Iterator, Sequence

from diagnose.analyzers.diagnosis import Diagnosis
from diagnose.gate.checks.budgets import absolute_checks
from diagnose.gate.comparison import baseline_checks, changes
from diagnose.gate.pair import Pair
from diagnose.gate.result import Check, Gate, Outcome
from diagnose.gate.rules import Rules
from diagnose.gate.runs import Side

_WORST_FIRST: tuple[Outcome, ...] = ("failed", "undecided", "passed")


def judge(runs: Sequence[Diagnosis], rules: Rules, baseline: Sequence[Diagnosis] = ()) -> Gate:
    side = Side(runs)
    pair = Pair(Side(baseline), side, rules) if baseline else None
    checks = [*(baseline_checks(pair) if pair else ()), *absolute_checks(side, rules)]
    checks += _doubts(side, needs_insight=bool(pair or rules.fail_on or rules.min_efficiency or rules.max_share))
    results = {check.result for check in checks} or {"undecided"}
    result = next(outcome for outcome in _WORST_FIRST if outcome in results)
    return Gate(result, _reasons(checks, result, is_comparison=bool(pair)), checks, changes(pair) if pair else [])


def _doubts(side: Side, needs_insight: bool) -> Iterator[Check]:
    job = side.last.run.job
    if side.last.has_failed:
        how = "was ended by --timeout" if job.ended_by == "timeout" else f"ended with status {job.exit_code}"
        yield Check("job", "undecided", f"The job {how}, so this is not a whole run.")
    elif needs_insight and side.mostly(lambda run: run.doubt is not None):
        yield Check("verdict", "undecided", next(run.doubt for run in side.runs if run.doubt))


def _reasons(checks: list[Check], result: Outcome, is_comparison: bool) -> list[str]:
    if result == "passed":
        told = [check for check in checks if check.notable or not is_comparison]
    else:
        headline = [check for check in checks[:1] if check.name == "wall time"]
        stages = [check for check in checks if check.name == "stage"]
        faults = [check for outcome in _WORST_FIRST[:2] for check in checks if check.result == outcome]
        told = [*headline, *stages, *faults, *(check for check in checks if check.name == "scope")]
    return list(dict.fromkeys(check.text for check in told))
