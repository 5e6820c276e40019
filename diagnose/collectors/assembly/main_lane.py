"""Windows for the time of a child's main lane that its sampler never reported."""

from diagnose.collectors.assembly.totals.tasks import sums_of
from diagnose.collectors.probe import wire
from diagnose.collectors.probe.accounting.accounts import WAIT


def unsampled_lane(number: int, engine: str | None, wall: list[float], cpu_s: float) -> wire.ThreadWindow:
    """Its CPU time is spread evenly over the phases in which it was busy."""
    busy_s = sum(wall) - wall[WAIT]
    rate = min(cpu_s / busy_s, 1.0) if busy_s > 0 else 0.0
    cpu = [seconds * rate for seconds in wall]
    cpu[WAIT] = 0.0
    return wire.ThreadWindow(number, "MainThread", wall, cpu, role="main", engine=engine)


def window_of_brief_life(life: wire.BriefLife, role: wire.Role, born: float) -> wire.Window:
    name, task_s = role.task or "task", max(life.end - life.task_start, 0.0)
    lane = unsampled_lane(1, role.engine, life.wall, life.cpu_s)
    lane.run_queue = life.run_queue_s
    lane.groups = [sums_of(name, 1, 1, task_s, task_s)]
    lane.tasks = [(name, life.task_start, life.end, None)]
    return wire.Window(start=born, end=life.end, cpu=life.process_cpu_s, threads=[lane])
