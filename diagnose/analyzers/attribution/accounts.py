"""The ledgers as a report shows them, and the two figures that sum them up."""

from dataclasses import replace

import numpy as np

from diagnose.analyzers.diagnosis import Account
from diagnose.analyzers.attribution.view import View
from diagnose.recording.model import STATES, Process, State, Thread, Worker

OUTLIER_GAP = 0.25
MAX_OTHERS = 12


def worker_accounts(view: View) -> list[Account]:
    accounts = [_worker_account(view, worker) for worker in view.run.workers]
    busy = [
        (account.time_s["compute"] or 0.0) / max(account.lifetime_s * account.threads, 1e-9) for account in accounts
    ]
    typical = float(np.median(busy)) if busy else 0.0
    return [replace(a, outlier=abs(share - typical) > OUTLIER_GAP) for a, share in zip(accounts, busy, strict=True)]


def _worker_account(view: View, worker: Worker) -> Account:
    process = view.run.processes[worker.process]
    time_s = {state: worker.ledger.totals.get(state) for state in STATES}
    if not worker.is_thread:
        # Waiting for a task that is being pickled or sent is not waiting for work.
        work, idle = view.losses.driver, view.state_of([worker], "queue_wait")
        busy = np.maximum(work.serialize + work.transfer, view.widths)
        senders: dict[State, float] = {
            "serialize": float(idle @ (work.serialize / busy)),
            "transfer": float(idle @ (work.transfer / busy)),
        }
        for state, seconds in senders.items():
            moved = min(seconds, time_s["queue_wait"] or 0.0)
            if moved and time_s[state] is not None:
                time_s[state] = (time_s[state] or 0.0) + moved
                time_s["queue_wait"] = (time_s["queue_wait"] or 0.0) - moved
    return Account(
        name=worker.name,
        role="worker",
        host=process.host,
        pid=process.pid,
        threads=worker.threads,
        lifetime_s=worker.end - worker.start,
        time_s=time_s,
        tasks=worker.tasks,
        cpu_s=worker.cpu_s,
        peak_rss_bytes=process.peak_rss_bytes,
        background_s={
            "serialize": worker.background_s.get("serialize"),
            "transfer": worker.background_s.get("transfer"),
        }
        if not worker.is_thread or worker.background_s
        else {"serialize": 0.0, "transfer": 0.0},
    )


def other_accounts(view: View) -> list[Account]:
    """The driver first. Helper threads of one kind, which come and go with each pool, are summed."""
    kinds: dict[tuple[int, str], list[Thread]] = {(thread.process, "driver"): [thread] for thread in view.drivers}
    for thread in view.run.threads:
        owner = view.run.processes[thread.process].role
        if thread.role == "scheduler" or (owner == "driver" and thread.role in ("feeder", "collector", "event-loop")):
            kinds.setdefault((thread.process, thread.role), []).append(thread)
        elif owner == "manager" and thread.role == "other":
            kinds.setdefault((thread.process, "manager"), []).append(thread)
    accounts = [_thread_account(view.run.processes[index], role, threads) for (index, role), threads in kinds.items()]
    if not view.run.workers and not view.drivers:
        unseen = sorted((p for p in view.run.processes if not p.probed), key=lambda process: -(process.cpu_s or 0.0))
        accounts += [_outside_account(process) for process in unseen]
    return accounts[:MAX_OTHERS]


def _thread_account(process: Process, role: str, threads: list[Thread]) -> Account:
    return Account(
        name=role,
        role=role,
        host=process.host,
        pid=process.pid,
        threads=1,
        lifetime_s=sum(thread.end - thread.start for thread in threads),
        time_s={
            state: sum(thread.ledger.totals.get(state, 0.0) for thread in threads)
            if any(state in thread.ledger.totals for thread in threads)
            else None
            for state in STATES
        },
        cpu_s=sum(thread.cpu_s or 0.0 for thread in threads),
        peak_rss_bytes=process.peak_rss_bytes,
    )


def _outside_account(process: Process) -> Account:
    lifetime = process.end - process.start
    time_s: dict[State, float | None] = dict.fromkeys(STATES)
    time_s["compute"] = None if process.cpu_s is None else min(process.cpu_s, lifetime)
    time_s["other"] = lifetime - (time_s["compute"] or 0.0)
    return Account(
        process.name,
        "process",
        process.host,
        process.pid,
        1,
        lifetime,
        time_s,
        None,
        process.cpu_s,
        process.peak_rss_bytes,
    )


def efficiency(view: View) -> float | None:
    if not view.lane_owners or not any("compute" in owner.ledger.totals for owner in view.lane_owners):
        return None
    slots = sum(
        float(np.minimum(lanes, view.host_cores.get(host, view.cores) * view.widths).sum())
        for host, lanes in view.host_lanes.items()
    )
    compute = sum(worker.ledger.totals.get("compute", 0.0) for worker in view.run.workers)
    if view.drivers:
        alone = 1 - np.minimum(view.lanes / view.widths, 1)
        slots += float(alone @ view.widths)
        compute += float(alone @ np.minimum(view.state_of(view.drivers, "compute"), view.widths))
    return min(compute / slots, 1.0) if slots > 0 else None


def core_utilization(view: View) -> float | None:
    used = [p.cpu_s for p in view.run.processes if p.cpu_s is not None and p.host in view.host_cores]
    return min(sum(used) / (view.cores * view.wall_s), 1.0) if used and view.wall_s > 0 else None
