"""What each way of wasting memory hands to the finding, and the sentences that they share."""

from msgspec import Struct

from diagnose.analyzers.diagnosis import Curve
from diagnose.analyzers.memory.footprint import held, host_of, limit_of
from diagnose.analyzers.memory.growth import Growth
from diagnose.analyzers.remedy import Remedy
from diagnose.analyzers.timeline.timeline import Timeline
from diagnose.analyzers.words import counted, seconds, size
from diagnose.recording.memory import Holder


class Story(Struct):
    title: str
    evidence: list[str]
    advice: str
    remedy: Remedy
    saving_bytes: float
    is_waste: bool
    """Large and certain enough for a warning."""
    curves: list[Curve] = []
    spans: list[tuple[float, float]] = []


def curve(view: Timeline, growth: Growth, label: str) -> Curve:
    return Curve(f"{label}, in MB", (growth.measured_until(view, growth.end) / 1e6).tolist())


def per_call(growths: list[Growth]) -> float:
    return sum(growth.size for growth in growths) / sum(growth.calls for growth in growths)


def items(holder: Holder) -> str:
    return f"`{holder.item_kind}` objects" if holder.item_kind else "items"


def until_the_limit(view: Timeline, growths: list[Growth]) -> list[str]:
    """When the job would run out of memory, if `growths` went on side by side. Nothing if no limit is known."""
    fastest = growths[0]
    host = host_of(view.run, fastest.process)
    own_limits = [
        worker.memory_limit_bytes
        for worker in view.run.workers
        if worker.memory_limit_bytes and view.run.processes[worker.process] is fastest.process
    ]
    if own_limits:
        room, growing = sum(own_limits) - (fastest.process.peak_rss_bytes or 0), [fastest]
        what = f"a worker would reach its limit of {size(sum(own_limits))}"
    elif host and (limit := limit_of(host)):
        room = limit[0] - int(held(view, host.name).max())
        growing = [growth for growth in growths if growth.process.host == host.name]
        what = f"the job would fill the {size(limit[0])} {limit[1]}"
    else:
        return []
    if room <= 0:
        return []
    room_s = room / sum(growth.size / max(growth.end - growth.start, 1e-9) for growth in growing)
    calls = room_s * sum(growth.calls / max(growth.end - growth.start, 1e-9) for growth in growths)
    return [f"At this rate {what} after about {counted(float(f'{calls:.2g}'), 'more task')} ({seconds(room_s)})."]
