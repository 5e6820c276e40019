"""All findings, by id, in the order of the manual."""

from importlib import import_module

from diagnose.analyzers.advice import tailor
from diagnose.analyzers.attribution.view import View
from diagnose.analyzers.diagnosis import Finding
from diagnose.analyzers.findings import MODULES
from diagnose.analyzers.findings.entry import Entry
from diagnose.analyzers.findings.pipelines import find_in_pipelines
from diagnose.analyzers.findings.rule_faults import RuleFaults

_LOADED = sorted(map(import_module, MODULES.values()), key=lambda module: module.ENTRY.order)
CATALOGUE: dict[str, Entry] = {module.ENTRY.id: module.ENTRY for module in _LOADED}


def find_all(view: View, faults: RuleFaults, *, per_stage: bool) -> list[Finding]:
    """Those that are judged in each stage, or the others."""
    found: list[Finding] = []
    for module in _LOADED:
        if module.ENTRY.per_stage == per_stage:
            with faults.caught(f"whether the job has the cause `{module.ENTRY.id}`"):
                found += module.find(view)
    for finding in found:
        with faults.caught(f"how the advice for `{finding.id}` applies to your code"):
            tailor(view, finding)
    if not per_stage:
        with faults.caught("the job's queues, data loaders and event loops"):
            found += find_in_pipelines(view)
    return found
