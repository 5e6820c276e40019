"""Severity, savings and order; and one story where findings share a cause."""

from diagnose.analyzers.attribution.losses import Cause
from diagnose.analyzers.attribution.startup import repeated_startup
from diagnose.analyzers.attribution.view import View
from diagnose.analyzers.diagnosis import Finding
from diagnose.analyzers.findings.catalogue import CATALOGUE
from diagnose.analyzers.remedy import Remedy
from diagnose.analyzers.replay.model import Replay

WARNING_SHARE = 0.2
"""Of the time outside the one start-up that every job needs."""
WARNING_SHARE_OF_ALL = 0.12  # A job that is mostly start-up must not turn a small loss into a warning.
WARNING_S = 0.35  # Two runs of one job can differ by this much.
CRITICAL_SHARE = 0.4  # The fix would nearly halve the time.
NOTE_SHARE, _NOTE_S = 0.05, 0.1  # Less is not worth the reader's time.
_WELL_OVER = 1.5  # Times the threshold: a loss that stands without the replay's support.
_LOWEST_THRESHOLD = 0.6  # Of the usual one, where several causes share the loss.
_CONFIRMING = 0.5  # Of the threshold: the replay is cautious, so this much saving confirms a loss.
_OWN_CAUSE = 2  # An effect that costs this many times its cause has a cause of its own.

_OWN_CAUSES: tuple[Cause, ...] = ("bytes", "dispatch", "driver", "shape", "piled", "memory", "gil", "lock")


def warning_threshold(view: View) -> float:
    unavoidable = view.losses.seconds("startup") - float(repeated_startup(view).sum())
    return max(WARNING_SHARE * (view.wall_s - unavoidable), WARNING_SHARE_OF_ALL * view.wall_s, WARNING_S)


def rank(view: View, replay: Replay, found: list[Finding]) -> list[Finding]:
    threshold = warning_threshold(view)
    findings = [f for f in found if not _replayed(f) or f.lost_s >= max(NOTE_SHARE * view.wall_s, _NOTE_S)]
    largest = max((finding.lost_s for finding in findings if _replayed(finding)), default=0.0)
    if view.losses.seconds(*_OWN_CAUSES) >= _WELL_OVER * threshold and largest < threshold:
        # Much is lost, to several causes: the job is not healthy, and the largest is where to begin.
        threshold = max(largest, _LOWEST_THRESHOLD * threshold, WARNING_S)
    for finding in findings:
        if remedy := _replayed(finding):
            if replay.trusted:
                finding.saving_s = max(view.wall_s - replay.predict([remedy]).wall_s, 0.0)
            unconfirmed = _stake(finding) < _CONFIRMING * threshold and finding.lost_s < _WELL_OVER * threshold
            if finding.lost_s < threshold or unconfirmed:
                finding.severity = "note"
    _drop_effects(findings)
    findings.sort(key=lambda finding: (not finding.is_alarm, CATALOGUE[finding.id].precedence, -_stake(finding)))
    for alarm in [finding for finding in findings if finding.is_alarm]:
        CATALOGUE[alarm.id].tell_story(view, alarm, findings)
    _share_out_savings(view, replay, findings, threshold)
    worth_telling = [f for f in findings if f.is_alarm or not _replayed(f) or _stake(f) >= NOTE_SHARE * view.wall_s]
    return sorted(worth_telling, key=lambda finding: not finding.is_alarm)


def _replayed(finding: Finding) -> Remedy | None:
    """Its remedy, if the replay has a model for it. Then its severity follows from the time at stake."""
    return finding.remedy if finding.remedy and finding.remedy.removes else None


def _stake(finding: Finding) -> float:
    return finding.lost_s if finding.saving_s is None else finding.saving_s


def _drop_effects(findings: list[Finding]) -> None:
    alarms = {finding.id: finding for finding in findings if finding.is_alarm}
    for cause in alarms.values():
        entry = CATALOGUE[cause.id]
        for effect in [finding for finding in findings if finding.id in entry.effects]:
            if entry.hides_larger_effects or effect.lost_s < _OWN_CAUSE * cause.lost_s or not effect.is_alarm:
                findings.remove(effect)


def _share_out_savings(view: View, replay: Replay, findings: list[Finding], threshold: float) -> None:
    """Each saving is what its fix adds to those above it, so no second is promised twice."""
    applied: list[Remedy] = []
    left = view.wall_s
    for finding in findings:
        remedy = _replayed(finding)
        if remedy and finding.saving_s is not None:
            applied.append(remedy)
            after = min(replay.predict(applied).wall_s, left)
            finding.saving_s, left = left - after, after
            if finding.saving_s < _CONFIRMING * threshold and len(applied) > 1:
                finding.severity = "note"
            elif finding.saving_s < _CONFIRMING * threshold and finding.is_alarm:
                finding.saving_s = None  # The loss is plain, and the model does not capture it.
        if remedy and finding.is_alarm and _stake(finding) >= CRITICAL_SHARE * view.wall_s:
            finding.severity = "critical"
