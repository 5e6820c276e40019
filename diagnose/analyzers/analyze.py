"""From a run to its diagnosis."""

from diagnose.analyzers.attribution import accounts
from diagnose.analyzers.attribution.view import View
from diagnose.analyzers.blind_spots import blind_spots
from diagnose.analyzers.conflicts import reconcile
from diagnose.analyzers.diagnosis import Diagnosis, Finding, Stage
from diagnose.analyzers.findings.catalogue import CATALOGUE, find_all
from diagnose.analyzers.findings.rule_faults import RuleFaults
from diagnose.analyzers.graphs.lines import building_lines
from diagnose.analyzers.line_gains import hot_lines
from diagnose.analyzers.memory import footprint
from diagnose.analyzers.own_cost import own_cost
from diagnose.analyzers.parts import Part, split
from diagnose.analyzers.ranking import rank
from diagnose.analyzers.replay.model import Replay
from diagnose.analyzers.replay.savings import Savings
from diagnose.analyzers.replay.sizing import what_if
from diagnose.analyzers.replay.staged import JobReplay, replay_of_job
from diagnose.analyzers.timeline.stages.cutting import cut
from diagnose.analyzers.verdict import judge_stages, verdict
from diagnose.recording.model import Run


def analyze(run: Run, *, is_strict: bool = True) -> Diagnosis:
    """Unless `is_strict`, a step that fails is left out, and the report says so."""
    faults = RuleFaults(is_strict)
    view = View(run)
    stages = _stages(view, faults)
    findings, replay = _ranked_despite_faults(Part.whole(view, stages), faults)
    judgement, summary = verdict(view, findings, is_complete=not faults.blind_spots)
    judge_stages(stages, findings, judgement)
    diagnosis = Diagnosis(
        run,
        judgement,
        summary,
        cores=view.cores,
        efficiency=accounts.efficiency(view),
        core_utilization=accounts.core_utilization(view),
        workers=accounts.worker_accounts(view),
        others=accounts.other_accounts(view),
        findings=findings,
        stages=stages,
        replay_error=replay.error,
        peak_memory_bytes=footprint.peak(view),
        task_peaks=footprint.task_peaks(run),
        own_cost=own_cost(run),
    )
    with faults.caught("the time with other numbers of workers"):
        if not any(CATALOGUE[finding.id].stops_job for finding in diagnosis.alarms):
            diagnosis.what_if, diagnosis.sizing = what_if(view, replay, needs_other_fix=judgement != "healthy")
    with faults.caught("which lines took the most time"):
        diagnosis.hot_lines, diagnosis.building_lines = hot_lines(view, replay, stages), building_lines(view)
    diagnosis.blind_spots = [*faults.blind_spots, *blind_spots(view)]
    diagnosis.is_complete = not faults.blind_spots
    return diagnosis


def _ranked_despite_faults(whole: Part, faults: RuleFaults) -> tuple[list[Finding], JobReplay]:
    """Findings stand without the replay, and the ledger without findings."""
    with faults.caught("what the fixes would save"):
        return _ranked(whole, Savings(whole), faults)
    with faults.caught("the causes of the lost time"):
        return _ranked(whole, Savings(whole, can_play=False), faults)
    return [], Replay(whole.view, can_play=False)


def _ranked(whole: Part, savings: Savings, faults: RuleFaults) -> tuple[list[Finding], JobReplay]:
    parts = split(whole)
    findings = reconcile(rank(whole, savings, _find(whole, parts, savings, faults)))
    return findings, replay_of_job(whole, parts, savings)


def _find(whole: Part, parts: list[Part], savings: Savings, faults: RuleFaults) -> list[tuple[Part, Finding]]:
    found = [(whole, finding) for finding in find_all(whole.view, faults, per_stage=False)]
    found += [(part, finding) for part in parts for finding in find_all(part.view, faults, per_stage=True)]
    for part, finding in found:
        if (rethink := CATALOGUE[finding.id].if_no_gain) and savings.is_in_vain(part, finding):
            rethink(part.view, finding)
    return [(part, part.adopt(finding)) for part, finding in found]


def _stages(view: View, faults: RuleFaults) -> list[Stage]:
    stages = [Stage("parallel", [(0.0, view.wall_s)])]
    with faults.caught("the job's stages"):
        stages = cut(view)
    for stage, efficiency in zip(stages, accounts.stage_efficiencies(view, stages), strict=True):
        stage.efficiency = efficiency
        stage.is_helped = float(view.losses.driver.helped @ view.within(stage.spans)) > stage.wall_s / 2
    for stage, peak in zip(stages, footprint.stage_peaks(view, stages), strict=True):
        stage.peak_memory_bytes = peak
    return stages
