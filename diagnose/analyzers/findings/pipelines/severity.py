"""How much a pipeline's finding matters."""

from diagnose.analyzers.attribution.view import View
from diagnose.analyzers.diagnosis import Finding

# As for findings that the replay prices, but these models are coarser, so they must promise a little more.
_WARNING_SHARE, _WARNING_S = 0.25, 0.4
_CRITICAL_SHARE = 0.4
_NOTE_SHARE = 0.08


def stake_s(finding: Finding) -> float:
    return finding.lost_s if finding.saving_s is None else finding.saving_s


def graded(view: View, findings: list[Finding]) -> list[Finding]:
    """Those worth telling. The same fix for two loaders counts as one."""
    working_s = view.wall_s - view.losses.seconds("startup")
    kept = [finding for finding in findings if stake_s(finding) >= _NOTE_SHARE * working_s]
    for finding in kept:
        together_s = sum(stake_s(other) for other in kept if other.title == finding.title)
        if not finding.is_alarm or together_s < max(_WARNING_SHARE * working_s, _WARNING_S):
            finding.severity = "note"
        elif stake_s(finding) >= _CRITICAL_SHARE * view.wall_s:
            finding.severity = "critical"
    return kept
