"""Whether a run showed what a rule needs. Finding nothing where we could not look is no pass."""

from diagnose.analyzers.findings.catalogue import CATALOGUE
from diagnose.gate.runs import Measured
from diagnose.recording.model import STATES

_LOST_DATA = ("spool-deleted", "damaged-records", "cluster-unreached", "scheduler-lost", "suspended")
_UNREAD_SHARE = 0.2


def unseen_findings(run: Measured) -> list[str]:
    """The findings that this run could not have shown."""
    if not run.view.lane_owners:
        return list(CATALOGUE)
    missing: set[str] = {state for state in STATES if run.share(state) is None}
    if not run.view.uses_threads:
        missing.discard("gil_wait")
    if not run.is_probed:
        missing.add("probe")
    if sum(run.run.loops.unread_s.values()) > _UNREAD_SHARE * run.wall_s * run.view.parallelism:
        missing.add("loops")
    return [entry.id for entry in CATALOGUE.values() if missing.intersection(entry.needs)]


def doubt(run: Measured) -> str | None:
    """Why the run as a whole cannot be trusted to show what is wrong with the job."""
    if run.diagnosis.verdict == "inconclusive":
        return f"The run is inconclusive. {run.diagnosis.summary}"
    return next((f"Not seen: {gap.text}" for gap in run.run.gaps if gap.kind in _LOST_DATA), None)


def not_observed(what: str, run: Measured) -> str:
    spots = run.diagnosis.blind_spots
    return f"This run could not show {what}." + (f" Not seen: {spots[0]}" if spots else "")
