"""All findings, by id, in the order of the manual."""

from importlib import import_module

from diagnose.analyzers.advice import tailor
from diagnose.analyzers.attribution.view import View
from diagnose.analyzers.diagnosis import Finding
from diagnose.analyzers.findings import MODULES
from diagnose.analyzers.findings.entry import Entry
from diagnose.analyzers.findings.pipelines import find_in_pipelines

_LOADED = sorted(map(import_module, MODULES.values()), key=lambda module: module.ENTRY.order)
CATALOGUE: dict[str, Entry] = {module.ENTRY.id: module.ENTRY for module in _LOADED}


def find_all(view: View, *, per_stage: bool) -> list[Finding]:
    """Those that are judged in each stage, or the others."""
    modules = [module for module in _LOADED if module.ENTRY.per_stage == per_stage]
    found = [tailor(view, finding) for module in modules for finding in module.find(view)]
    return found if per_stage else [*found, *find_in_pipelines(view)]
