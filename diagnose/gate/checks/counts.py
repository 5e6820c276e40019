"""Counts that do not depend on the machine's speed. One fails only if its growth costs time."""

from collections.abc import Callable, Iterator
from operator import attrgetter
from statistics import median

from msgspec import Struct

from diagnose.analyzers.attribution.deaths import deaths
from diagnose.analyzers.engines import api_of
from diagnose.analyzers.findings.catalogue import CATALOGUE
from diagnose.analyzers.findings.entry import CountKind
from diagnose.analyzers.loops.readings import user_line, wall_held
from diagnose.analyzers.timeline.totals import Totals
from diagnose.analyzers.words import size
from diagnose.gate.pair import Pair
from diagnose.gate.places import accepted, at, function_key
from diagnose.gate.result import Change, Check
from diagnose.gate.runs import Figure, Measured
from diagnose.recording.loops import Loop
from diagnose.recording.model import Submission
from diagnose.recording.place import Place

GROWTH = 1.5
_COST_SHARE = 0.05
_FEWEST_READINGS = 5
"""Different ones, of one call of a loop: then the last is near its end."""

Culprit = tuple[str, Place | None]
LoopKey = tuple[str, str, str, int]
_kind = attrgetter("kind", "type_name", "task")


class Count(Struct, frozen=True):
    name: str
    value: Figure
    least_growth: float
    cost_s: Figure | None
    """None where any growth is a fault."""
    culprit: Callable[[Pair], Culprit]
    kind: CountKind
    follows_workers: bool = False

    def change(self, pair: Pair) -> Change:
        return Change(self.name, "bytes" if self.kind == "bytes" else "count", *pair.both(self.value))


def count_checks(pair: Pair) -> Iterator[Check]:
    return (_check(pair, count) for count in _counts(pair))


def count_changes(pair: Pair) -> list[Change]:
    changes = [count.change(pair) for count in _counts(pair)]
    return [change for change in changes if change.before or change.after]


def _check(pair: Pair, count: Count) -> Check:
    change = count.change(pair)
    text = f"{count.name[0].upper()}{count.name[1:]}: {change.spell(change.before)} → {change.spell(change.after)}"
    usual = max(pair.before.each(count.value)) * (pair.scale if count.follows_workers else 1.0)
    if change.after < GROWTH * usual or change.after - usual < count.least_growth:
        return Check(count.name, "passed", f"{text}.")
    if count.cost_s and pair.is_faster:
        return Check(count.name, "passed", f"{text}, but the job is clearly faster.", notable=True)
    if count.cost_s and not pair.costs_time(pair.growth(count.cost_s), _COST_SHARE):
        return Check(count.name, "passed", f"{text}, which costs little time.", notable=True)
    for _, finding in pair.after.alarms:
        if CATALOGUE[finding.id].count == count.kind and accepted(finding, pair.rules):
            return Check(count.name, "passed", f"{text}, as part of the accepted {finding.id}.", notable=True)
    story, place = count.culprit(pair)
    return Check(count.name, "failed", f"{text}{story}{at(place)}.", place)


def _counts(pair: Pair) -> list[Count]:
    lost = Count("workers lost", lambda run: len(deaths(run.view)), 1, None, lambda _: ("", None), "deaths")
    if not (pair.before.last.is_probed and pair.after.last.is_probed):
        return [_TASKS, lost]
    return [_BYTES, _TASKS, _CALLS, _POOLS, *_loop_counts(pair), lost]


def _grown_payload(pair: Pair) -> Culprit:
    before = Totals.of((_kind(payload), payload.total_bytes) for payload in pair.before.last.run.payloads)
    payloads = pair.after.last.steady_payloads
    payload = max(payloads, key=lambda each: each.total_bytes - before[_kind(each)], default=None)
    if payload is None:
        return "", None
    sender = f"`{payload.task}`" if payload.task else "each message"
    verb = "returns" if payload.kind == "result" else "carries"
    each = size(payload.total_bytes / max(payload.count, 1))
    place = payload.place or pair.after.last.view.submit_place(payload.task)
    return f"; {sender} now {verb} a {each} `{payload.type_name}`", place


def _grown_group(pair: Pair) -> Culprit:
    before = {group.name: group.count for group in pair.before.last.view.groups}
    group = max(pair.after.last.view.groups, key=lambda each: each.count - before.get(each.name, 0), default=None)
    return (f"; {group.count:,} of them are `{group.name}`", group.place) if group else ("", None)


def _computes(run: Measured) -> list[Submission]:
    return [entry for entry in run.run.submissions if api_of(entry.api).computes_graph]


def _pools(run: Measured) -> list[Submission]:
    return [entry for entry in run.run.submissions if entry.starts_workers]


def _busiest(entries: list[Submission]) -> Culprit:
    entry = max(entries, key=lambda each: each.calls, default=None)
    return (f"; {entry.calls:,} of them", entry.place) if entry and entry.place else ("", None)


_BYTES = Count(
    "bytes serialized",
    lambda run: sum(payload.total_bytes for payload in run.steady_payloads),
    1e6,
    lambda run: run.view.losses.seconds("bytes", "dispatch"),
    _grown_payload,
    "bytes",
    follows_workers=True,
)
_TASKS = Count(
    "tasks",
    lambda run: run.view.task_count,
    10,
    lambda run: run.view.losses.seconds("bytes", "dispatch") + run.task_cpu_s / run.view.parallelism,
    _grown_group,
    "tasks",
    follows_workers=True,
)
_CALLS = Count(
    "calls of compute() or submit()",
    lambda run: sum(entry.calls for entry in _computes(run)),
    2,
    lambda run: run.quiet_wall_s,
    lambda pair: _busiest(_computes(pair.after.last)),
    "calls",
)
_POOLS = Count(
    "pools started",
    lambda run: sum(entry.calls for entry in _pools(run)),
    2,
    lambda run: run.view.losses.seconds("startup"),
    lambda pair: _busiest(_pools(pair.after.last)),
    "pools",
    follows_workers=True,
)


def _loop_kind(run: Measured, loop: Loop) -> tuple[str, str, str]:
    """Its function, and `for epoch` or `while`. The rest of its line may hold the very limit that was raised."""
    head = run.view.source(loop.place).strip()
    return *function_key(loop.place), head.partition(" in " if head.startswith("for ") else " ")[0]


def _loops(run: Measured) -> dict[LoopKey, Loop]:
    """Loops of one kind are told apart by their order, which edits elsewhere do not change."""
    kinds = [(_loop_kind(run, loop), loop) for loop in sorted(run.run.loops.loops, key=lambda loop: loop.seconds)]
    starts = {(kind, loop.place.line) for kind, loop in kinds}
    return {
        (*kind, sum(its == kind and line < loop.place.line for its, line in starts)): loop
        for kind, loop in kinds
        if _iterations(loop)
    }


def _iterations(loop: Loop) -> float:
    ends = [call.iterations[-1] + 1 for call in loop.calls if len(set(call.iterations)) >= _FEWEST_READINGS]
    return median(ends) if ends else 0


def _loop_counts(pair: Pair) -> list[Count]:
    loops = {run: _loops(run) for run in (*pair.before.runs, *pair.after.runs)}

    def count(key: LoopKey) -> Count:
        last = loops[pair.after.last][key]
        return Count(
            f"iterations of the loop in `{key[1]}`" + (f" ({key[2]})" if key[2].startswith("for ") else ""),
            lambda run: _iterations(loops[run][key]),
            5,
            lambda run: (
                wall_held(run.view, loops[run][key].seconds, loops[run][key].lanes) * run.quiet_wall_s / run.wall_s
            ),
            lambda _: ("", user_line(pair.after.last.view, last)),
            "iterations",
        )

    return [count(key) for key in loops[pair.after.last] if all(key in seen for seen in loops.values())]
