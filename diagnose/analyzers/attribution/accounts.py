"""The ledgers as a report shows them, and the two figures that sum them up."""

from statistics import median

import numpy as np
from msgspec.structs import replace

from diagnose.analyzers.attribution.view import View
from diagnose.analyzers.diagnosis import Account, Stage
from diagnose.analyzers.timeline.own_threads import awaited_threads
from diagnose.analyzers.timeline.series import Array, ratio
from diagnose.analyzers.timeline.totals import Totals
from diagnose.recording.model import STATES, Process, State, Thread, Worker

OUTLIER_GAP = 0.25  # In the share of time spent computing; peers differ by less.
MAX_OTHERS = 12  # What fits a screen.
_SENDING: tuple[State, ...] = ("serialize", "transfer")
Times = dict[State, float | None]


def worker_accounts(view: View) -> list[Account]:
    accounts = [_worker_account(view, worker) for worker in view.run.workers]
    busy = [
        (account.time_s["compute"] or 0.0) / max(account.lifetime_s * account.threads, 1e-9) for account in accounts
    ]
    typical = median(busy) if busy else 0.0
    return [replace(a, outlier=abs(share - typical) > OUTLIER_GAP) for a, share in zip(accounts, busy, strict=True)]


def _account(process: Process, name: str, role: str, lifetime_s: float, time_s: Times, cpu_s: float | None) -> Account:
    account = Account(name, role, process.host, process.pid, 1, lifetime_s, time_s, None, cpu_s, process.peak_rss_bytes)
    return replace(account, gc_s=process.gc.seconds if process.gc else None)


def _worker_account(view: View, worker: Worker) -> Account:
    time_s = {state: worker.ledger.totals.get(state) for state in STATES}
    if not worker.is_thread:
        _charge_senders(view, worker, time_s)
    background_s: Times = {state: worker.background_s.get(state) for state in _SENDING}
    if worker.is_thread and not worker.background_s:
        background_s = dict.fromkeys(_SENDING, 0.0)
    process = view.run.processes[worker.process]
    account = _account(process, worker.name, "worker", worker.end - worker.start, time_s, worker.cpu_s)
    return replace(account, threads=worker.threads, tasks=worker.tasks, background_s=background_s)


def _charge_senders(view: View, worker: Worker, time_s: Times) -> None:
    """Waiting for a task that is being pickled or sent is not waiting for work."""
    work, idle = view.losses.driver, view.state_of([worker], "queue_wait")
    busy = np.maximum(work.serialize + work.transfer, view.widths)
    for state, sending in zip(_SENDING, (work.serialize, work.transfer), strict=True):
        own_s, waited_s = time_s[state], time_s["queue_wait"] or 0.0
        moved = min(float(idle @ (sending / busy)), waited_s)
        if moved and own_s is not None:
            time_s[state], time_s["queue_wait"] = own_s + moved, waited_s - moved


def other_accounts(view: View) -> list[Account]:
    """The driver first. Helper threads of one kind, which come and go with each pool, are summed."""
    kinds: dict[tuple[int, str], list[Thread]] = {(thread.process, "driver"): [thread] for thread in view.drivers}
    for thread in view.run.threads:
        owner = view.run.processes[thread.process].role
        if thread.role == "scheduler" or (owner == "driver" and thread.role in ("feeder", "collector", "event-loop")):
            kinds.setdefault((thread.process, thread.role), []).append(thread)
        elif owner == "manager" and thread.role == "other":
            kinds.setdefault((thread.process, "manager"), []).append(thread)
    for thread in awaited_threads(view):
        kinds.setdefault((thread.process, "helper"), []).append(thread)
    accounts = [_thread_account(view.run.processes[index], role, threads) for (index, role), threads in kinds.items()]
    if not view.run.workers and not view.drivers:
        unseen = sorted((p for p in view.run.processes if not p.probed), key=lambda process: -(process.cpu_s or 0.0))
        accounts += [_outside_account(process) for process in unseen]
    return accounts[:MAX_OTHERS]


def _thread_account(process: Process, role: str, threads: list[Thread]) -> Account:
    totals = Totals.of(spent for thread in threads for spent in thread.ledger.totals.items())
    time_s = {state: totals.get(state) for state in STATES}
    lifetime_s = sum(thread.end - thread.start for thread in threads)
    return _account(process, role, role, lifetime_s, time_s, sum(thread.cpu_s or 0.0 for thread in threads))


def _outside_account(process: Process) -> Account:
    lifetime_s = process.end - process.start
    time_s: Times = dict.fromkeys(STATES)
    if process.cpu_s is not None:
        time_s["compute"] = min(process.cpu_s, lifetime_s)
    time_s["other"] = lifetime_s - (time_s["compute"] or 0.0)
    return _account(process, process.name, "process", lifetime_s, time_s, process.cpu_s)


def efficiency(view: View) -> float | None:
    if view.pacing.consumer_waits is not None:
        return _share_fed(view, view.pacing.consumer_waits, np.ones(view.n))
    compute = sum(worker.ledger.totals.get("compute", 0.0) for worker in view.run.workers)
    return _share_used(view, compute + float(_driver_as_lane(view).sum()), float(_slots(view).sum()))


def stage_efficiencies(view: View, stages: list[Stage]) -> list[float | None]:
    if view.pacing.consumer_waits is not None:
        return [_share_fed(view, view.pacing.consumer_waits, view.within(stage.spans)) for stage in stages]
    compute, slots = view.state_of(view.run.workers, "compute") + _driver_as_lane(view), _slots(view)
    shares = (view.within(stage.spans) for stage in stages)
    return [_share_used(view, float(compute @ inside), float(slots @ inside)) for inside in shares]


def _share_fed(view: View, waits: Array, inside: Array) -> float | None:
    """Of the consumer's time, its start aside, in which it did not wait."""
    starting = np.minimum(view.state_of(view.drivers[:1], "startup") + view.without_driver, view.widths)
    working_s = float((view.widths - starting) @ inside)
    return max(1 - float(waits @ inside) / working_s, 0.0) if working_s > 0 else None


def _share_used(view: View, compute_s: float, slot_s: float) -> float | None:
    is_measured = any("compute" in owner.ledger.totals for owner in view.lane_owners)
    return min(compute_s / slot_s, 1.0) if is_measured and slot_s > 0 else None


def _without_workers(view: View) -> Array:
    """The share of each bucket in which no worker lives, so that the driver is the one lane."""
    if not view.drivers:
        return np.zeros(view.n)
    return ratio(view.widths - view.lanes, view.widths)


def _driver_as_lane(view: View) -> Array:
    computed: Array = np.minimum(view.state_of(view.drivers, "compute"), view.widths)
    return _without_workers(view) * computed


def _slots(view: View) -> Array:
    """Seconds for which tasks could have computed."""
    slots = _without_workers(view) * view.widths
    for host, lanes in view.host_lanes.items():
        slots = slots + np.minimum(lanes, view.host_cores.get(host, view.cores) * view.widths)
    return slots


def core_utilization(view: View) -> float | None:
    used = [p.cpu_s for p in view.run.processes if p.cpu_s is not None and p.host in view.host_cores]
    return min(sum(used) / (view.cores * view.wall_s), 1.0) if used and view.wall_s > 0 else None
