"""How much memory the job held, with every page counted once, and how much it was allowed."""

import numpy as np

from diagnose.analyzers.diagnosis import Stage
from diagnose.analyzers.timeline.series import Array
from diagnose.analyzers.timeline.timeline import Timeline
from diagnose.recording.model import Host, Process, Run


def level(view: Timeline, process: Process, name: str) -> Array:
    """One of `Memory.levels`, in bytes; zero where it was not measured."""
    return view.levels(view.sum([process.memory.levels.get(name) if process.memory else None]))


def resident(view: Timeline, process: Process) -> Array:
    return view.levels(view.sum([process.rss]))


def was_followed(process: Process) -> bool:
    """Of a process that lived for milliseconds only the peak is known, and a job may have thousands of them."""
    return bool((process.rss and process.rss.data) or (process.memory and process.memory.levels))


def counts_pages_once(run: Run) -> bool:
    """The first release, and systems without /proc, cannot tell which pages are shared."""
    return any(process.memory and process.memory.levels for process in run.processes)


def held(view: Timeline, host: str | None = None) -> Array:
    """By all the job's processes in each bucket, on one host or on all."""
    hosts = {process.host for process in view.run.processes} if host is None else {host}
    if not counts_pages_once(view.run):
        return view.levels(view.sum(process.rss for process in view.run.processes if process.host in hosts))
    return sum((_held_on(view, name) for name in hosts), np.zeros(view.n))


def _held_on(view: Timeline, host: str) -> Array:
    own, libraries, largest = np.zeros(view.n), np.zeros(view.n), np.zeros(view.n)
    for process in view.run.processes:
        if process.host != host or not was_followed(process):
            continue
        whole, others_share = resident(view, process), level(view, process, "others_share")
        anonymous = level(view, process, "anonymous")
        largest = np.maximum(largest, whole)
        if others_share.any() or process.memory is None:
            own += np.maximum(whole - others_share, 0)
        elif anonymous.any():
            # With no reading of its PSS, its files and what it inherited are taken to be shared.
            own += np.maximum(anonymous - process.memory.inherited_bytes, 0)
            libraries = np.maximum(libraries, (whole - anonymous) * (anonymous > 0))
        elif process.start_method != "fork":
            own += whole
    return np.asarray(np.maximum(own + libraries, largest))


def peak(view: Timeline) -> int | None:
    """A process's own peak is exact, and may be too brief to show over time."""
    peaks = [process.peak_rss_bytes for process in view.run.processes if process.peak_rss_bytes]
    return max(round(held(view).max()), *peaks) if peaks else None


def task_peaks(run: Run) -> dict[str, int]:
    """By task name, the most that one process held while it ran such a task."""
    peaks: dict[str, int] = {}
    for process in run.processes:
        for name, size in process.memory.task_peaks.items() if process.memory else ():
            peaks[name] = max(peaks.get(name, 0), size)
    return peaks


def limit_of(host: Host) -> tuple[int, str] | None:
    """The memory that the job may use there, and a phrase for whose limit that is."""
    if host.memory_limit_bytes:
        return host.memory_limit_bytes, "that its container or batch job allows"
    return (host.memory_bytes, "that the machine has") if host.memory_bytes else None


def host_of(run: Run, process: Process) -> Host | None:
    return next((host for host in run.hosts if host.name == process.host), None)


def stage_peaks(view: Timeline, stages: list[Stage]) -> list[int | None]:
    """A bucket belongs to the stages that fill most of it, or that are too brief to fill any."""
    levels = held(view)
    peaks = []
    for stage in stages:
        inside = sum((view.alive(*span) for span in stage.spans), np.zeros(view.n))
        peaks.append(int(levels[inside >= inside.max() / 2].max()) or None)
    return peaks
