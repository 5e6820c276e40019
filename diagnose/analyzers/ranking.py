"""Severity, savings and order; and one story where findings share a cause."""

from msgspec import Struct

from diagnose.analyzers.attribution.losses import Cause
from diagnose.analyzers.attribution.startup import repeated_startup
from diagnose.analyzers.attribution.view import View
from diagnose.analyzers.diagnosis import Finding
from diagnose.analyzers.findings.catalogue import CATALOGUE
from diagnose.analyzers.parts import Part
from diagnose.analyzers.remedy import Remedy
from diagnose.analyzers.replay.savings import Fix, Savings
from diagnose.analyzers.timeline.stacks import short
from diagnose.analyzers.timeline.stages.driver_lines import line_of
from diagnose.analyzers.timeline.totals import Totals
from diagnose.analyzers.timeline.windows.spliced import Spliced
from diagnose.analyzers.words import counted, seconds

WARNING_SHARE = 0.2
"""Of a stage, or of the run's time outside the one start-up that every job needs."""
WARNING_SHARE_OF_ALL = 0.12  # A job that is mostly start-up must not turn a small loss into a warning.
STAGE_SHARE_OF_ALL = 0.075  # A stage's fault that costs a tenth of the run may be measured as this little.
SERIAL_SHARE_OF_ALL = 0.1  # Every job does some steps alone, and few of them are worth rewriting.
WARNING_S = 0.35  # Two runs of one job can differ by this much.
CRITICAL_SHARE = 0.4  # The fix would nearly halve the time.
NOT_HEALTHY_SHARE = 0.25  # A job that could be this much faster is not healthy.
NOTE_SHARE, _NOTE_S = 0.05, 0.1  # Less is not worth the reader's time.
_MINOR_NOTE_SHARE = 0.1  # Where the rule itself doubts the remedy, the gain must be larger to be worth a try.
_WELL_OVER = 1.5  # Times the threshold: a loss that stands without the replay's support.
_LOWEST_THRESHOLD = 0.6  # Of the usual one, where several causes share the loss.
_CONFIRMING = 0.5  # Of the threshold: the replay is cautious, so this much saving confirms a loss.
_OWN_CAUSE = 2  # An effect that costs this many times its cause has a cause of its own.
_THE_JOB_SHARE = 0.75  # A stage that holds this much of the work is the job, and no step of it.

_OWN_CAUSES: tuple[Cause, ...] = ("bytes", "dispatch", "driver", "shape", "piled", "memory", "gil", "lock")


class _Candidate(Struct):
    """One cause at one line, in all the parts where it was found."""

    finding: Finding
    is_minor: bool
    """Its own rule made it a note: the remedy would do less than the lost time suggests."""
    fix: Fix = {}
    """Empty if the replay has no model for it. Else its severity follows from the time at stake."""
    share: float = 1.0
    """Of the driver's own work, where several of its lines are findings of their own."""
    threshold: float = 0.0


def warning_threshold(view: View) -> float:
    unavoidable = view.losses.seconds("startup") - float(repeated_startup(view).sum())
    return max(WARNING_SHARE * (view.wall_s - unavoidable), WARNING_SHARE_OF_ALL * view.wall_s, WARNING_S)


def rank(whole: Part, savings: Savings, found: list[tuple[Part, Finding]]) -> list[Finding]:
    view = whole.view
    least_s = max(NOTE_SHARE * view.wall_s, _NOTE_S)
    candidates = _merged(found)
    for each in candidates:
        if each.fix:
            _tell_scope(whole, each)
    _set_thresholds(whole, [each for each in candidates if each.fix])
    candidates = [each for each in candidates if not each.fix or each.finding.lost_s >= min(least_s, each.threshold)]
    replayed = [each for each in candidates if each.fix]
    for each in replayed:
        finding = each.finding
        finding.saving_s = savings.alone(each.fix, each.share)
        is_confirmed = _stake(finding) >= _CONFIRMING * each.threshold or finding.lost_s >= _WELL_OVER * each.threshold
        if _best_estimate(finding) < each.threshold or not is_confirmed:
            finding.severity = "note"
    _settle_large_notes(view, candidates)
    findings = [each.finding for each in candidates]
    _drop_effects(view, findings)
    findings.sort(key=_order)
    for alarm in [finding for finding in findings if finding.is_alarm]:
        CATALOGUE[alarm.id].tell_story(view, alarm, findings)
    by_finding = {id(each.finding): each for each in replayed}
    _share_out_savings(view, savings, [by_finding[id(finding)] for finding in findings if id(finding) in by_finding])
    dull = {id(each.finding) for each in replayed if not _is_worth_telling(whole, each, findings)}
    worth_telling = [finding for finding in findings if id(finding) not in dull]
    return sorted(worth_telling, key=lambda finding: not finding.is_alarm)


def _is_worth_telling(whole: Part, candidate: _Candidate, findings: list[Finding]) -> bool:
    finding = candidate.finding
    if finding.is_alarm:
        return True
    # An alarm that the replay cannot price may do away with most of the stage, and with the note's loss in it.
    unpriced = [each for each in findings if each.is_alarm and each.saving_s is None]
    gone_s = max((each.lost_s for each in unpriced if finding.stages[0] in each.stages), default=0.0)
    left = 1 - gone_s / max(whole.stages[finding.stages[0]].wall_s, gone_s, 1e-9)
    least_share = _MINOR_NOTE_SHARE if candidate.is_minor else NOTE_SHARE
    return _stake(finding) * left >= least_share * whole.view.wall_s


def _replayed(finding: Finding) -> Remedy | None:
    return finding.remedy if finding.remedy and finding.remedy.removes else None


def _stake(finding: Finding) -> float:
    return finding.lost_s if finding.saving_s is None else finding.saving_s


def _best_estimate(finding: Finding) -> float:
    """The ledger and the replay measure one loss in two ways, so a loss at the threshold is settled by both."""
    saving_s = min(finding.saving_s or 0.0, _WELL_OVER * finding.lost_s)
    return max(finding.lost_s, (finding.lost_s + saving_s) / 2)


def _is_drivers_work(finding: Finding) -> bool:
    return finding.remedy is not None and finding.remedy.removes == "driver-work"


def _order(finding: Finding) -> tuple[bool, int, float]:
    return not finding.is_alarm, CATALOGUE[finding.id].precedence, -_stake(finding)


def _merged(found: list[tuple[Part, Finding]]) -> list[_Candidate]:
    """The part that loses the most tells the story."""
    candidates: dict[object, _Candidate] = {}
    for part, finding in sorted(found, key=lambda pair: (not pair[1].is_alarm, -pair[1].lost_s)):
        key = (finding.id, finding.place, finding.title) if CATALOGUE[finding.id].kind == "speed" else id(finding)
        candidate = candidates.setdefault(key, _Candidate(finding, is_minor=not finding.is_alarm))
        first, remedy = candidate.finding, _replayed(finding)
        if first is not finding:
            is_slight = finding.lost_s < NOTE_SHARE * part.view.wall_s or finding.is_alarm != first.is_alarm
            if is_slight:
                continue
            first.lost_s += finding.lost_s
            first.spans = sorted([*first.spans, *finding.spans])
            first.stages = list(dict.fromkeys([*first.stages, *finding.stages]))
        if remedy and _replayed(first):
            candidate.fix.setdefault(part, remedy)
    serial_s = Totals.of((part, finding.lost_s) for part, finding in found if _is_drivers_work(finding))
    for candidate in candidates.values():
        if _is_drivers_work(candidate.finding) and candidate.finding.lost_s:
            candidate.share = min(candidate.finding.lost_s / sum(serial_s[part] for part in candidate.fix), 1.0)
    return list(candidates.values())


def _tell_scope(whole: Part, candidate: _Candidate) -> None:
    """The evidence is of one part, and its figures would be taken for those of the whole job."""
    finding, part = candidate.finding, next(iter(candidate.fix))
    calls = [stage for stage in part.stages.values() if stage.kind == "parallel"]
    if part.working_s > _THE_JOB_SHARE * whole.working_s or len(calls) != 1 or _is_drivers_work(finding):
        sentence = ""
    elif calls[0].place:
        sentence = f"These figures are for the stage at {short(calls[0].place)}."
    else:
        sentence = f"These figures are for the stage of `{calls[0].name}` tasks."
    if len(candidate.fix) > 1:
        sentence += f" The same happens in {counted(len(candidate.fix) - 1, 'more stage')}."
    if sentence:
        finding.evidence.append(sentence.strip())


def _set_thresholds(whole: Part, candidates: list[_Candidate]) -> None:
    view = whole.view
    usual = warning_threshold(view)
    for each in candidates:
        each.threshold = min(usual, _stage_threshold(whole, each.finding))
    lowest = usual
    stands_out = any(each.finding.lost_s >= each.threshold and not each.is_minor for each in candidates)
    if not stands_out and view.losses.seconds(*_OWN_CAUSES) >= _WELL_OVER * usual:
        # Much is lost, to several causes: the job is not healthy, and the largest is where to begin.
        lowest = max([_LOWEST_THRESHOLD * usual, WARNING_S, *(each.finding.lost_s for each in candidates)])
    by_id = Totals.of((each.finding.id, each.finding.lost_s) for each in candidates if not each.is_minor)
    for each in sorted(candidates, key=lambda each: -each.finding.lost_s):
        each.threshold = min(each.threshold, lowest)
        finding = each.finding
        if not each.is_minor and (in_all_s := by_id.pop(finding.id, 0.0)) >= usual and finding.lost_s < each.threshold:
            # One fault at many lines adds up, and again the largest is where to begin.
            each.threshold = finding.lost_s
            finding.evidence.append(f"With the same at other lines, {seconds(in_all_s)} are lost in all.")


def _stage_threshold(whole: Part, finding: Finding) -> float:
    """The loss that is a fault of its stages, although the run as a whole could bear it."""
    stages, wall_s = whole.stages, whole.view.wall_s
    hurt_s = sum(stages[index].wall_s for index in finding.stages)
    calls = [index for index, stage in stages.items() if stage.kind == "parallel"]
    worst = _worst_stage(whole, finding)
    # What comes before the first call and after the last is setting up and writing out.
    if not calls or not calls[0] <= worst <= calls[-1]:
        return wall_s
    if hurt_s > _THE_JOB_SHARE * whole.working_s:
        share_of_all = WARNING_SHARE_OF_ALL
    elif worst in calls:
        share_of_all = STAGE_SHARE_OF_ALL
    else:
        share_of_all = SERIAL_SHARE_OF_ALL
    return max(WARNING_SHARE * hurt_s, share_of_all * wall_s, WARNING_S)


def _worst_stage(whole: Part, finding: Finding) -> int:
    """The stage at the finding's own line is listed first, though the call after it may lose more."""
    if not finding.spans:
        return finding.stages[0]
    lost = Spliced(finding.spans)
    return max(finding.stages, key=lambda index: sum(lost.overlap(*span) for span in whole.stages[index].spans))


def _settle_large_notes(view: View, candidates: list[_Candidate]) -> None:
    """Where nothing warns, a large saving is either a warning, or too doubtful to be promised."""
    if any(each.finding.is_alarm for each in candidates):
        return
    for each in candidates:
        saving_s = each.finding.saving_s or 0.0
        if saving_s < NOT_HEALTHY_SHARE * view.wall_s:
            continue
        if each.is_minor or saving_s < WARNING_S or each.finding.lost_s < _LOWEST_THRESHOLD * each.threshold:
            each.finding.saving_s = None
        else:
            each.finding.severity = "warning"


def _drop_effects(view: View, findings: list[Finding]) -> None:
    for cause in [finding for finding in findings if finding.is_alarm]:
        findings[:] = [finding for finding in findings if not _is_effect(view, finding, cause)]


def _is_effect(view: View, finding: Finding, cause: Finding) -> bool:
    entry = CATALOGUE[cause.id]
    if finding.id in entry.effects_at_its_line and finding.place == cause.place:
        return True
    if finding.id in entry.effects_at_its_call and finding.stages[0] in cause.stages:
        # By line, since a comprehension on it is a function of its own.
        calls = {line_of(each) for each in (cause.place, *(call.place for call in view.run.submissions)) if each}
        return finding.lost_s < cause.lost_s and finding.place is not None and line_of(finding.place) in calls
    if finding.id not in entry.effects:
        return False
    # A failure spoils all that comes after it, and a slowdown only its own stages.
    if entry.kind == "speed" and finding.stages[0] not in cause.stages:
        return False
    return entry.hides_larger_effects or finding.lost_s < _OWN_CAUSE * cause.lost_s or not finding.is_alarm


def _share_out_savings(view: View, savings: Savings, ranked: list[_Candidate]) -> None:
    """Each saving is what its fix adds to those above it."""
    for each in ranked:
        finding = each.finding
        if finding.saving_s is not None:
            saving = savings.apply(each.fix, each.share)
            finding.saving_s = saving.seconds
            if saving.seconds < _CONFIRMING * each.threshold and saving.follows_another:
                finding.severity = "note"
            elif saving.seconds < _CONFIRMING * each.threshold and finding.is_alarm:
                finding.saving_s = None  # The loss is plain, and the model does not capture it.
        if finding.is_alarm and _stake(finding) >= CRITICAL_SHARE * view.wall_s:
            finding.severity = "critical"
