"""Calls that overlap, and whose tasks take turns: each gets the share of the time that its tasks hold."""

from itertools import groupby

import numpy as np

from diagnose.analyzers.timeline.series import Array, Span
from diagnose.analyzers.timeline.timeline import Timeline

_MIXED_SHARE = 0.2  # Of the tasks' time. Calls that run one after the other mix only where they meet.


def shared_out(view: Timeline, spans: list[Span], names: list[set[str]]) -> list[tuple[int, Span]]:
    """`spans` and `names` are those of each call and its tasks. Returns which call gets which stretch."""
    held = _seconds_by_call(view, spans, names)
    in_own_span = sum(float(view.between(seconds, *span)) for seconds, span in zip(held, spans, strict=True))
    if in_own_span >= (1 - _MIXED_SHARE) * held.sum():
        return list(enumerate(spans))
    start, end = spans[0][0], spans[-1][1]
    owed = np.zeros(len(spans))
    owners: list[tuple[int, int]] = []
    for bucket in np.flatnonzero(view.alive(start, end)).tolist():
        owner = owners[-1][0] if owners else 0
        if (busy_s := held[:, bucket].sum()) > 0:
            # A call that never leads a bucket still gets its share of them.
            owed += held[:, bucket] / busy_s
            owner = int(owed.argmax())
            owed[owner] -= 1
        owners.append((owner, bucket))
    found = []
    for owner, row in groupby(owners, key=lambda pair: pair[0]):
        *_, (_, last) = row
        found.append((owner, (start, min(float(view.edges[last + 1]), end))))
        start = found[-1][1][1]
    return found


def _seconds_by_call(view: Timeline, spans: list[Span], names: list[set[str]]) -> Array:
    """A task whose name does not tell counts for the call in whose span it runs."""
    held = np.zeros((len(spans), view.n))
    inside = np.array([view.within([span]) for span in spans])
    for index, tasks in view.tasks_by_group.items():
        tasks = [task for task in tasks if task.end > spans[0][0] and task.start < spans[-1][1]]
        seconds = sum((view.alive(task.start, task.end) * task.weight for task in tasks), np.zeros(view.n))
        senders = [call for call, own in enumerate(names) if view.run.groups[index].name in own]
        if len(senders) == 1:
            held[senders[0]] += seconds * inside.sum(axis=0)
        else:
            held += seconds * inside
    return held
