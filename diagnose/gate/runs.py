"""The runs of one version of a job, and the figures that a gate reads from each."""

from collections.abc import Callable, Sequence
from functools import cached_property
from statistics import median

from diagnose.analyzers.attribution.view import View
from diagnose.analyzers.diagnosis import Diagnosis, Finding
from diagnose.analyzers.findings.catalogue import CATALOGUE
from diagnose.analyzers.timeline.totals import Totals
from diagnose.recording.model import LOST_RECORDS, STATES, Payload, State

_LOST_DATA = (LOST_RECORDS, "spool-deleted", "damaged-records", "cluster-unreached", "scheduler-lost", "suspended")
_UNREAD_SHARE = 0.2  # Of the lanes' time. Loops that held less could not be a warning.


class Measured:
    """One run."""

    def __init__(self, diagnosis: Diagnosis) -> None:
        self.diagnosis, self.run, self.view = diagnosis, diagnosis.run, View(diagnosis.run)
        self.wall_s = self.view.wall_s
        self.alarms = diagnosis.alarms
        self.has_failed = self.run.job.has_failed
        self.task_cpu_s = self.view.total("compute")

    @cached_property
    def crowded_s(self) -> float:
        """Wall time lost because other programs held the cores."""
        # The ledgers miss a wait for a core while workers start, and all waits of the driver.
        unseen = 0.0
        # A brief process can fall between two looks from outside, but its probe has read its lanes' waits.
        queued = ((worker.process, worker.over_time.get("run_queue_s")) for worker in self.run.workers)
        by_probe = Totals.of((process, float(self.view.sum([series]).sum())) for process, series in queued)
        for host in self.run.hosts:
            here = {index: each for index, each in enumerate(self.run.processes) if each.host == host.name}
            others = (host.busy_s or 0.0) - sum(process.cpu_s or 0.0 for process in here.values())
            waited = sum(max(process.run_queue_s or 0.0, by_probe[index]) for index, process in here.items())
            unseen = max(unseen, min(others, waited) / max(host.cores, 1.0))
        return min(max(self.view.losses.seconds("crowded"), unseen), 0.9 * self.wall_s)

    @cached_property
    def used_cores(self) -> float:
        return sum(process.cpu_s or 0.0 for process in self.run.processes) / max(self.wall_s, 1e-9)

    @property
    def cores_left(self) -> float:
        """Those that other programs did not use."""
        busy = sum(host.busy_s or 0.0 for host in self.run.hosts) / max(self.wall_s, 1e-9)
        cores = sum(host.cores for host in self.run.hosts)
        return max(cores - max(busy - self.used_cores, 0.0), self.used_cores, 1e-9)

    @property
    def quiet_wall_s(self) -> float:
        return self.wall_s - self.crowded_s

    @property
    def calibration_s(self) -> float | None:
        hosts = [host for host in self.run.hosts if host.name in self.view.host_cores]
        return hosts[0].yardstick_s or None if len(hosts) == 1 else None

    @cached_property
    def driver_cpu_s(self) -> float:
        """CPU time of the job's own code outside its workers."""
        return float(self.view.losses.driver.own_cpu.sum()) if self.run.workers else 0.0

    @property
    def waste_s(self) -> float:
        return self.quiet_wall_s - self.task_cpu_s / self.view.parallelism

    @cached_property
    def is_probed(self) -> bool:
        owners = self.view.lane_owners
        return bool(owners) and all(self.run.processes[owner.process].probed for owner in owners)

    @property
    def peak_memory(self) -> float | None:
        """The most that all the job's processes held at one time."""
        return self.diagnosis.peak_memory_bytes

    @property
    def serialized(self) -> float | None:
        return sum(payload.total_bytes for payload in self.run.payloads) if self.is_probed else None

    @property
    def steady_payloads(self) -> list[Payload]:
        """What moves between a cluster's workers depends on where the tasks happened to run."""
        return [payload for payload in self.run.payloads if payload.kind != "peer"]

    def share(self, state: State) -> float | None:
        measured = self.diagnosis.lane_time(state)
        return measured[1] if measured else None

    def lost_to(self, finding_id: str) -> float:
        return sum(finding.lost_s for finding in self.diagnosis.findings if finding.id == finding_id)

    @cached_property
    def unseen_findings(self) -> list[str]:
        """Those that it could not have shown. Finding nothing where we could not look is no pass."""
        if not self.view.lane_owners:
            return list(CATALOGUE)
        missing: set[str] = {state for state in STATES if self.share(state) is None}
        if not self.view.uses_threads:
            missing.discard("gil_wait")
        if not self.is_probed:
            missing.add("probe")
        if sum(self.run.loops.unread_s.values()) > _UNREAD_SHARE * self.wall_s * self.view.parallelism:
            missing.add("loops")
        return [entry.id for entry in CATALOGUE.values() if missing.intersection(entry.needs)]

    @property
    def doubt(self) -> str | None:
        """Why the run as a whole cannot be trusted to show what is wrong with the job."""
        if self.diagnosis.verdict == "inconclusive":
            return f"The run is inconclusive. {self.diagnosis.summary}"
        if not self.diagnosis.is_complete:
            return f"Not seen: {self.diagnosis.blind_spots[0]}"
        return next((f"Not seen: {gap.text}" for gap in self.run.gaps if gap.kind in _LOST_DATA), None)


Figure = Callable[[Measured], float]
MaybeFigure = Callable[[Measured], float | None]


class Side:
    def __init__(self, diagnoses: Sequence[Diagnosis]) -> None:
        self.runs = [Measured(diagnosis) for diagnosis in diagnoses]
        self.last = self.runs[-1]
        self.wall_s = self.typical(lambda run: run.wall_s)

    def each(self, figure: Figure) -> list[float]:
        return [float(figure(run)) for run in self.runs]

    def typical(self, figure: Figure) -> float:
        return median(self.each(figure))

    def if_measured(self, figure: MaybeFigure) -> float | None:
        values = [value for run in self.runs if (value := figure(run)) is not None]
        return float(median(values)) if 2 * len(values) > len(self.runs) else None

    def mostly(self, holds: Callable[[Measured], bool]) -> bool:
        return 2 * sum(map(holds, self.runs)) > len(self.runs)

    @cached_property
    def load(self) -> float:
        """The share of the wall time that went to other programs."""
        return self.typical(lambda run: run.crowded_s / max(run.wall_s, 1e-9))

    @cached_property
    def alarms(self) -> list[tuple[Measured, Finding]]:
        """The warnings that most runs agree on, each as the last run to show it has it."""
        latest = {finding.id: run for run in self.runs for finding in run.alarms}
        return [(run, f) for id, run in latest.items() if self._shows(id) for f in run.alarms if f.id == id]

    def _shows(self, finding_id: str) -> bool:
        if CATALOGUE[finding_id].kind != "speed":
            return True
        return self.mostly(lambda run: any(finding.id == finding_id for finding in run.alarms))
