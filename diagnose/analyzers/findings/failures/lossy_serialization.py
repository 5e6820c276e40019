"""An object arrives in another process as another class, or without its attributes."""

from __future__ import annotations

from typing import TYPE_CHECKING

from diagnose.analyzers.diagnosis import Finding
from diagnose.analyzers.loops.loss_words import arrival, loss_advice, reason
from diagnose.recording.loops import Loss

if TYPE_CHECKING:
    from diagnose.analyzers.attribution.view import View

_MAX_FINDINGS = 3


def find(view: View) -> list[Finding]:
    by_type: dict[str, Loss] = {}
    for loss in sorted(view.run.loops.losses, key=lambda each: each.time):
        by_type.setdefault(loss.sent_type, loss)
    findings = [_finding(view, loss) for loss in by_type.values()]
    return sorted(findings, key=lambda finding: finding.severity == "note")[:_MAX_FINDINGS]


def _finding(view: View, loss: Loss) -> Finding:
    evidence = [arrival(loss), reason(loss)]
    if loss.task and not loss.place:
        evidence.insert(1, f"It is the result of the task `{loss.task}`.")
    # NumPy's own subclasses hold nothing but the array; and what starts with an underscore is mostly a cache.
    only_private = loss.arrives_as == loss.sent_type and all(name.startswith("_") for name in loss.attributes)
    is_slight = loss.sent_type.startswith("numpy.") or only_private
    return Finding(
        "lossy-serialization",
        "An object changes on its way to another process",
        evidence,
        loss_advice(loss),
        "note" if is_slight else "critical",
        loss.place or (view.submit_place(loss.task) if loss.task else None),
    )
