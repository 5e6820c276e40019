"""Whether a run showed what a rule needs. Finding nothing where we could not look is no pass."""

from diagnose.analyzers.findings.catalogue import FINDING_IDS
from diagnose.gate.runs import Measured
from diagnose.recording.model import State

_IN_LOOPS = ("iteration-cap-hit", "stalled-progress", "subnormal-slowdown")
_NEED_PROBE = (*_IN_LOOPS, "lossy-serialization", "startup-overhead")
_NEED_STATE: dict[str, State] = {
    "communication-overhead": "serialize",
    "gil-contention": "gil_wait",
    "lock-contention": "lock_wait",
    "io-bound": "io",
}
_LOST_DATA = ("spool-deleted", "damaged-records", "cluster-unreached", "scheduler-lost", "suspended")
_UNREAD_SHARE = 0.2


def unseen_findings(run: Measured) -> list[str]:
    """The findings that this run could not have shown."""
    if not run.view.lane_owners:
        return list(FINDING_IDS)
    unseen = {id for id, state in _NEED_STATE.items() if run.share(state) is None}
    if not run.view.uses_threads:
        unseen.discard("gil-contention")
    if not run.is_probed:
        unseen.update(_NEED_PROBE)
    if sum(run.run.loops.unread_s.values()) > _UNREAD_SHARE * run.wall_s * run.view.parallelism:
        unseen.update(_IN_LOOPS)
    return [id for id in FINDING_IDS if id in unseen]


def doubt(run: Measured) -> str | None:
    """Why the run as a whole cannot be trusted to show what is wrong with the job."""
    if run.diagnosis.verdict == "inconclusive":
        return f"The run is inconclusive. {run.diagnosis.summary}"
    return next((f"Not seen: {gap.text}" for gap in run.run.gaps if gap.kind in _LOST_DATA), None)


def not_observed(what: str, run: Measured) -> str:
    spots = run.diagnosis.blind_spots
    return f"This run could not show {what}." + (f" Not seen: {spots[0]}" if spots else "")
