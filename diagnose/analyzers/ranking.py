"""Severity, savings and order; and one story where findings share a cause."""

from diagnose.analyzers.diagnosis import Finding, Remedy
from diagnose.analyzers.findings.scheduling.startup_overhead import repeated_startup
from diagnose.analyzers.findings.failures.worker_death import deaths
from diagnose.analyzers.attribution.losses import Cause
from diagnose.analyzers.replay.model import Replay
from diagnose.analyzers.attribution.view import View
from diagnose.analyzers.words import counted

WARNING_SHARE = 0.2
"""Of the time outside the one start-up that every job needs."""
WARNING_SHARE_OF_ALL = 0.12
WARNING_S = 0.35
CRITICAL_SHARE = 0.4
NOTE_SHARE = 0.05

_OWN_CAUSES: tuple[Cause, ...] = ("bytes", "dispatch", "driver", "shape", "piled", "memory", "gil", "lock")
# Wrong results come first, then what stops the job or makes its work pointless; savings order the rest.
_PRECEDENCE = ("lossy-serialization", "stalled-progress", "worker-death", "hang", "iteration-cap-hit")
# A finding, and those that it brings about: they are told with it, and promise no time of their own.
_EFFECTS = {
    "worker-death": ("repeated-work", "startup-overhead", "starvation", "straggler", "memory-pressure"),
    "hang": ("starvation", "straggler", "lock-contention", "io-bound", "communication-overhead"),
    "memory-pressure": ("io-bound",),
    "oversubscription": ("gil-contention", "scheduler-overhead"),
}


def warning_threshold(view: View) -> float:
    unavoidable = view.losses.seconds("startup") - float(repeated_startup(view).sum())
    return max(WARNING_SHARE * (view.wall_s - unavoidable), WARNING_SHARE_OF_ALL * view.wall_s, WARNING_S)


def rank(view: View, replay: Replay, found: list[Finding]) -> list[Finding]:
    threshold = warning_threshold(view)
    findings = [f for f in found if f.remedy is None or f.lost_s >= max(NOTE_SHARE * view.wall_s, 0.1)]
    largest = max((finding.lost_s for finding in findings if finding.remedy), default=0.0)
    if view.losses.seconds(*_OWN_CAUSES) >= 1.5 * threshold > 1.5 * largest:
        # Much is lost, to several causes: the job is not healthy, and the largest is where to begin.
        threshold = max(largest, 0.6 * threshold, WARNING_S)
    for finding in findings:
        if finding.remedy and replay.trusted:
            finding.saving_s = max(view.wall_s - replay.predict({finding.remedy}).wall_s, 0.0)
        unconfirmed = _stake(finding) < threshold / 2 and finding.lost_s < 1.5 * threshold
        if finding.remedy and (finding.lost_s < threshold or unconfirmed):
            finding.severity = "note"
    _demote_effects(findings)
    findings.sort(key=_order)
    _tell_pile_up_story(view, findings)
    _share_out_savings(view, replay, findings, threshold)
    return sorted(findings, key=lambda finding: finding.severity == "note")


def _stake(finding: Finding) -> float:
    return finding.lost_s if finding.saving_s is None else finding.saving_s


def _order(finding: Finding) -> tuple[bool, int, float]:
    precedence = _PRECEDENCE.index(finding.id) if finding.id in _PRECEDENCE else len(_PRECEDENCE)
    return finding.severity == "note", precedence, -_stake(finding)


def _demote_effects(findings: list[Finding]) -> None:
    alarms = {finding.id: finding for finding in findings if finding.severity != "note"}
    for cause in (finding for finding in alarms.values() if finding.id in _EFFECTS):
        for effect in (finding for finding in findings[:] if finding.id in _EFFECTS[cause.id]):
            if cause.id == "hang" or effect.lost_s < 2 * cause.lost_s or effect.severity == "note":
                findings.remove(effect)
    if "worker-death" in alarms and "hang" in alarms:
        alarms["worker-death"].chain = ["a worker died", "its result never came", "the job waits for it forever"]
        alarms["hang"].advice = "Prevent the death. `ProcessPoolExecutor` would raise an error where `Pool` waits."


def _tell_pile_up_story(view: View, findings: list[Finding]) -> None:
    by_id = {finding.id: finding for finding in findings}
    hotspot, death = by_id.get("single-worker-hotspot"), by_id.get("worker-death")
    pressure = by_id.get("memory-pressure")
    if hotspot is None or hotspot.severity == "note":
        return
    name = view.run.workers[hotspot.workers[0]].name
    killed = (
        [d for d in deaths(view) if d.worker is not None and view.run.workers[d.worker].name == name] if death else []
    )
    steps = [f"all tasks went to {name}"]
    if any(each.of_memory for each in killed) or (pressure and pressure.severity != "note"):
        steps.append("it ran out of memory")
    if killed:
        steps.append(f"it was killed {counted(len(killed), 'time')}")
    if len(steps) > 1:
        hotspot.chain = steps
        findings.remove(hotspot)
        findings.insert(min(findings.index(f) for f in (death, pressure) if f), hotspot)


def _share_out_savings(view: View, replay: Replay, findings: list[Finding], threshold: float) -> None:
    """Each saving is what its fix adds to those above it, so no second is promised twice."""
    mended: set[Remedy] = set()
    left = view.wall_s
    for finding in findings:
        if finding.remedy and finding.saving_s is not None:
            mended.add(finding.remedy)
            after = min(replay.predict(mended).wall_s, left)
            finding.saving_s, left = left - after, after
            if finding.saving_s < threshold / 2 and len(mended) > 1:
                finding.severity = "note"
            elif finding.saving_s < threshold / 2 and finding.severity != "note":
                finding.saving_s = None  # The loss is plain, and the model does not capture it.
        if finding.remedy and finding.severity == "warning" and _stake(finding) >= CRITICAL_SHARE * view.wall_s:
            finding.severity = "critical"
    findings[:] = [
        f for f in findings if not (f.remedy and f.severity == "note" and _stake(f) < NOTE_SHARE * view.wall_s)
    ]
