"""A plan in which some of the user's lines take less time. Only the tasks that ran them get shorter."""

from collections.abc import Mapping, Sequence

import numpy as np
from msgspec.structs import replace

from diagnose.analyzers.attribution.view import View
from diagnose.analyzers.remedy import Remedy
from diagnose.analyzers.replay.plan import Plan, Round, Serial
from diagnose.analyzers.timeline.own_threads import drivers_threads
from diagnose.analyzers.timeline.samples import IN_TASK, saved_seconds
from diagnose.analyzers.timeline.series import Array
from diagnose.analyzers.timeline.totals import Totals


def saved_shares(remedies: Sequence[Remedy]) -> dict[int, float]:
    """By stack."""
    shares = Totals.of(pair for remedy in remedies for pair in remedy.stacks)
    return {stack: min(share, 1.0) for stack, share in shares.items()}


def with_faster_lines(view: View, plan: Plan, shares: Mapping[int, float]) -> Plan:
    workers = view.run.workers
    saved = np.array([saved_seconds(view, [worker], shares) for worker in workers])
    busy = np.array([view.state_of([worker], *IN_TASK) for worker in workers])
    by_driver = saved_seconds(view, [*drivers_threads(view)], shares)

    def shortened(serial: Serial, start: float, end: float) -> Serial:
        """A line that builds a graph or sends data has its time under those kinds."""
        left_s, parts = float(view.between(by_driver, start, end)), {}
        for kind in ("own", "dispatch", "bytes", "rest"):
            cut_s = min(getattr(serial, kind), left_s)
            parts[kind] = getattr(serial, kind) - cut_s
            left_s -= cut_s
        return replace(serial, **parts)

    def share_saved(owners: list[int], starts: Array, ends: Array) -> Array:
        part, whole = (
            view.between(sum((each[at] for at in owners), np.zeros(view.n)), starts, ends) for each in (saved, busy)
        )
        return np.minimum(part / np.maximum(whole, 1e-9), 1.0)

    steps = [step for each in plan.rounds for step in each.steps]
    starts, ends = np.array([step.span or each.span for each in plan.rounds for step in each.steps]).T
    # A step that stands for many tasks ran on all workers, throughout its round.
    ran_on = np.array([step.worker if step.span else -1 for step in steps])
    gone = np.zeros(len(steps))
    for worker in set(ran_on.tolist()):
        here = ran_on == worker
        gone[here] = share_saved(list(range(len(workers))) if worker < 0 else [worker], starts[here], ends[here])
    kept = iter((1 - gone).tolist())
    rounds, last_end = [], 0.0
    for each in plan.rounds:
        shorter = [
            replace(step, seconds=step.seconds * share, repeated_s=step.repeated_s * share)
            for step, share in zip(each.steps, kept, strict=False)
        ]
        before, beside = shortened(each.before, last_end, each.span[0]), shortened(each.beside, *each.span)
        rounds.append(Round(before, beside, shorter, each.span))
        last_end = each.span[1]
    return replace(plan, rounds=rounds, after=shortened(plan.after, last_end, view.wall_s))
